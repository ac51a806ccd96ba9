// The last step of a release build: replaces the modules in dist/ with a few minified ones and
// their source maps. Entry points keep their paths and exports, and share chunks, so a program has one engine whichever it
// imports. What is loaded with `import()` stays apart.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, join, relative } from "node:path";
import { build } from "rolldown";
import { dist } from "./lib/dist.mjs";
import { scriptSizes, scriptSizesFile } from "./lib/folder-sizes.mjs";
import { root } from "./lib/paths.mjs";
import { main } from "./lib/process.mjs";
import { withCompilerMaps, writeScript } from "./lib/source-maps.mjs";

/** The scripts that workers start from. Each gets a single file, which works wherever it is copied. */
const WORKERS = ["pool-worker.js", "node-worker.js", "session-worker.js", "node-session-worker.js"];

/**
 * Leaves the code for `worker: true` out of the workers, which never use it. An application's
 * bundler would otherwise find a worker script that starts itself.
 * @type {import("rolldown").Plugin}
 */
const withoutNestedSessions = {
  name: "without-nested-sessions",
  load: (path) => (path === join(dist, "worker/create.js") ? "" : null),
};

/** Class names are kept, because error messages quote them. */
const KEPT = { keepNames: { class: true, function: false } };
const MINIFY = { mangle: KEPT, compress: { ...KEPT, target: "es2022" } };

/** @type {(targets: string | object) => string[]} */
const leavesOf = (targets) =>
  typeof targets === "string" ? [targets] : Object.values(targets).flatMap(leavesOf);

/** The modules that package.json offers, by their paths in dist/ without the extension. */
function entryPoints() {
  const { exports, bin = {} } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const paths = leavesOf([exports, bin])
    .filter((path) => path.endsWith(".js"))
    .map((path) => join(root, path));
  return Object.fromEntries(paths.map((path) => [relative(dist, path).slice(0, -3), path]));
}

/**
 * @param {import("rolldown").InputOptions} input
 * @param {import("rolldown").OutputOptions} output
 */
async function bundle(input, output) {
  const result = await build({
    external: /^node:/,
    platform: "neutral",
    preserveEntrySignatures: "strict",
    onLog: (level, log, report) => report(level === "warn" ? "error" : level, log),
    write: false,
    ...input,
    plugins: [input.plugins, withCompilerMaps],
    output: { dir: dist, minify: MINIFY, comments: false, sourcemap: "hidden", ...output },
  });
  return result.output.filter((file) => file.type === "chunk");
}

await main(async () => {
  const bundles = await Promise.all([
    bundle(
      { input: entryPoints() },
      {
        // Chunks lie at the top of dist/, as they find binaries and workers beside themselves. The
        // one whose import has an effect keeps the name under which package.json says so.
        chunkFileNames: ({ moduleIds }) =>
          moduleIds.some((id) => basename(id) === "node-host.js")
            ? "node-host.js"
            : `${moduleIds.some((id) => basename(id) === "wgsl.js") ? "webgpu" : "chunk"}-[hash].js`,
      },
    ),
    ...WORKERS.map((name) =>
      bundle(
        { input: join(dist, name), plugins: [withoutNestedSessions] },
        { codeSplitting: false },
      ),
    ),
  ]);
  for (const path of readdirSync(dist, { recursive: true, encoding: "utf8" })) {
    if (/\.js(\.map)?$/.test(path)) rmSync(join(dist, path));
  }
  for (const chunk of bundles.flat()) writeScript(chunk);
  const sizes = bundles.flat().map((chunk) => [chunk.fileName, scriptSizes(chunk)]);
  writeFileSync(scriptSizesFile, JSON.stringify(Object.fromEntries(sizes)));
});
