// Assembles dist/, the contents of the npm package: WebAssembly, its glue and compiled TypeScript.

import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "./cmake.mjs";
import { orderedBinary } from "./function-order.mjs";
import { checkNativeTypes } from "./native-types.mjs";
import { root } from "./paths.mjs";
import { Failure, run, step } from "./process.mjs";
import { bundleShaders } from "./shaders.mjs";
import { threadedBinary } from "./threaded.mjs";

/** The folder that the package publishes. */
export const dist = join(root, "dist");

/**
 * Before version 8, Vite's development server copies a dependency's scripts away from its binaries
 * and workers, unless the entry point has an extension such as this. package.json offers these
 * files, which only pass on the exports, to browsers in development.
 */
function writeDevelopmentEntries() {
  const all = 'export * from "./index.js";\n';
  writeFileSync(join(dist, "index.jsx"), all);
  writeFileSync(join(dist, "generate/index.jsx"), all);
  writeFileSync(join(dist, "media/index.jsx"), all);
  writeFileSync(join(dist, "nn/index.jsx"), all);
  writeFileSync(join(dist, "ort/index.jsx"), `${all}export { default } from "./index.js";\n`);
}

/**
 * Builds dist/. A "release" has all four binaries, optimised, and bundled JavaScript. "dev" has
 * only the two with relaxed SIMD, linked quickly and with function names, and a module per source.
 * @param {import("./toolchain.mjs").Toolchain} toolchain
 * @param {"release" | "dev"} flavor
 */
export function buildDist(toolchain, flavor) {
  const builds = flavor === "dev" ? ["relaxed"] : ["baseline", "relaxed"];
  const targets = builds.map((simd) => `heddle_${flavor}_${simd}`);
  const linked = join(build(toolchain, flavor === "dev" ? "wasm" : "release", targets), flavor);

  step("Checking native.ts against the binary");
  checkNativeTypes(toolchain, join(linked, "heddle-relaxed.d.ts"));

  step("Assembling dist/");
  rmSync(dist, { recursive: true, force: true });
  mkdirSync(dist);
  for (const simd of builds) {
    const file = join(linked, `heddle-${simd}.wasm`);
    const binary = flavor === "dev" ? readFileSync(file) : orderedBinary(toolchain, file);
    writeFileSync(join(dist, `heddle-${simd}.wasm`), binary);
    writeFileSync(join(dist, `heddle-${simd}-threads.wasm`), threadedBinary(binary));
  }
  // The binaries differ only inside their microkernels, so one glue file serves them all.
  const glue = (/** @type {string} */ simd) =>
    readFileSync(join(linked, `heddle-${simd}.js`), "utf8").replaceAll(
      `heddle-${simd}.wasm`,
      "heddle-relaxed.wasm",
    );
  if (builds.some((simd) => glue(simd) !== glue("relaxed"))) {
    throw new Failure(`The glue files in ${linked} differ, so the binaries cannot share one.`);
  }
  writeFileSync(join(dist, "glue.js"), glue("relaxed"));
  run("tsc", ["--project", "bindings/js"], { env: toolchain.env });
  writeFileSync(join(dist, "webgpu/wgsl.js"), bundleShaders());
  writeDevelopmentEntries();
  if (flavor === "release") run(toolchain.node, ["scripts/bundle.mjs"]);
}
