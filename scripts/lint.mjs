// `npm run lint` checks all code, and `npm run format` rewrites it. Either takes files or folders
// to limit its work.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { checkFolders } from "./lib/folders.mjs";
import { installEnvironment, installNodeModules } from "./lib/install.mjs";
import { checkLayers } from "./lib/layers.mjs";
import { root } from "./lib/paths.mjs";
import { capture, main, run, runAll } from "./lib/process.mjs";
import { tidy } from "./lib/tidy.mjs";
import { setUp } from "./lib/toolchain.mjs";

// Newer than the compiler: from version 22, clang-tidy spends no time matching in system headers.
const LINTERS = ["clang-tools=22.1.0", "clang-22=22.1.0", "ruff=0.16"];

/**
 * The files that git does not ignore.
 * @param {string[]} paths files or folders; none means all
 */
function listFiles(paths) {
  const flags = ["-z", "--cached", "--others", "--exclude-standard", "--error-unmatch"];
  const listed = capture("git", ["ls-files", ...flags, "--", ...paths]).split("\0");
  return listed.filter((file) => file && existsSync(join(root, file)));
}

await main(async (args) => {
  const fix = args.includes("--fix");
  const files = listFiles(args.filter((arg) => arg !== "--fix"));
  const toolchain = setUp();
  const { env } = toolchain;
  const linters = installEnvironment("linters", LINTERS);
  const ruff = join(linters, "bin/ruff");

  /** @type {Record<string, () => unknown>} */
  const steps = {};
  /**
   * Adds a step, if there are files for it.
   * @param {string} title
   * @param {RegExp} pattern
   * @param {(files: string[]) => unknown} action
   */
  function add(title, pattern, action) {
    const matching = files.filter((file) => pattern.test(file));
    if (matching.length > 0) steps[title] = () => action(matching);
  }

  add("clang-format", /\.(cpp|h)$/, (files) =>
    run(join(linters, "bin/clang-format"), [
      ...(fix ? ["-i"] : ["--dry-run", "--Werror"]),
      ...files,
    ]),
  );
  add("Biome", /(?<!-lock)\.(m?js|tsx?|json|css|html)$/, (files) =>
    run("biome", ["check", fix ? "--write" : "--error-on-warnings", ...files], { env }),
  );
  add("ruff format", /\.py$/, (files) =>
    run(ruff, ["format", ...(fix ? [] : ["--diff"]), ...files]),
  );
  add("ruff check", /\.py$/, (files) => run(ruff, ["check", ...(fix ? ["--fix"] : []), ...files]));
  if (!fix) {
    add("tsc on the package", /^bindings\/js\//, () =>
      run("tsc", ["--project", "bindings/js", "--noEmit"], { env }),
    );
    add("tsc on scripts and examples", /^(scripts|examples)\//, () => {
      // The script that runs the benchmark imports it, and so the types of its peers.
      installNodeModules(join(root, "bench"));
      run("tsc", ["--project", "."], { env });
    });
    add("tsc on the benchmark", /^bench\//, () => {
      installNodeModules(join(root, "bench"));
      run("tsc", ["--project", "bench"], { env });
    });
    add("tsc on the site", /^web\//, () => {
      installNodeModules(join(root, "web"));
      run("tsc", ["--project", "web"], { env });
    });
    add("Include direction", /^src\/.*\.(cpp|h)$/, checkLayers);
    add("Folder sizes", /^(src|bindings|tests)\/.*\.(cpp|h|inc|wgsl|m?js|ts|py)$/, checkFolders);
    add("clang-tidy", /\.cpp$/, (files) => tidy(toolchain, linters, files));
  }
  await runAll(steps);
});
