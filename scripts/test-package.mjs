// `npm run test:package -- [suites] [--dist]` packs the package, installs the tarball in fresh
// projects, and runs a model in each. `--dist` packs dist/ as it is, without building it first.

import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { lavapipe } from "./lib/adapters.mjs";
import { findChromium, findFirefox, findWebKit } from "./lib/chromium.mjs";
import { buildDist } from "./lib/dist.mjs";
import { fingerprint, installNodeModules } from "./lib/install.mjs";
import { cache, root } from "./lib/paths.mjs";
import { capture, choose, main, run } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

const SUITES = ["browsers", "next", "publishing", "runtimes"];
/** This builds everything again, so it runs only when it is named. */
const FROM_GIT = "git";

/** Installs the bundlers and runtimes in the cache. A project below that folder finds them. */
function installTools() {
  const source = join(root, "tests/package/tools");
  const pins = fingerprint(readFileSync(join(source, "package-lock.json")));
  const folder = join(cache, `package-tools-${pins}`);
  mkdirSync(folder, { recursive: true });
  for (const name of ["package.json", "package-lock.json"]) {
    copyFileSync(join(source, name), join(folder, name));
  }
  installNodeModules(folder);
  return folder;
}

await main((args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { dist: { type: "boolean" } },
  });
  const suites =
    positionals.length > 0 ? choose("suite", positionals, [...SUITES, FROM_GIT]) : SUITES;
  const toolchain = setUp();
  if (!values.dist) buildDist(toolchain, "release");
  const tools = installTools();
  const hosts = {
    chromium: findChromium(),
    firefox: findFirefox(),
    webkit: findWebKit(),
    lavapipe: lavapipe(),
  };

  const workspace = mkdtempSync(join(tools, "projects-"));
  try {
    const packing = ["pack", "--silent", "--ignore-scripts", "--pack-destination", workspace];
    const tarball = join(workspace, capture("npm", packing));
    const settings = { tools, workspace, tarball, userNode: process.execPath, ...hosts };
    const files = suites.map((suite) => `tests/package/${suite}.test.mjs`);
    run(toolchain.node, ["--test", "--test-reporter=spec", "--test-concurrency=2", ...files], {
      env: { ...process.env, HEDDLE_PACKAGE: JSON.stringify(settings) },
    });
  } finally {
    rmSync(workspace, { recursive: true });
  }
});
