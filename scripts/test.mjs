// `npm test` runs every suite. `npm run test:cpp -- <Catch2 arguments>`, `test:node -- <files>` and
// `test:browser -- <files>` run one, building no more than it needs.

import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { adapterEnv, lavapipe } from "./lib/adapters.mjs";
import { findChromium } from "./lib/chromium.mjs";
import { build } from "./lib/cmake.mjs";
import { buildDist } from "./lib/dist.mjs";
import { fuzzBriefly } from "./lib/fuzzers.mjs";
import { root } from "./lib/paths.mjs";
import { Failure, main, run, runAll } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

/** @typedef {import("./lib/toolchain.mjs").Toolchain} Toolchain */

/**
 * Runs node:test on the files named in `args`, or else on a whole folder.
 * @param {string} node
 * @param {string} folder
 * @param {string[]} args files, and options for Node in the form --name=value
 * @param {NodeJS.ProcessEnv} env
 */
function runNodeTests(node, folder, args, env) {
  const options = args.filter((arg) => arg.startsWith("-"));
  const named = args.filter((arg) => !arg.startsWith("-"));
  const files =
    named.length > 0
      ? named
      : readdirSync(join(root, folder), { recursive: true, encoding: "utf8" })
          .filter((name) => name.endsWith(".test.mjs"))
          .map((name) => join(folder, name));
  // By default Node leaves a core idle, which on two cores doubles the time.
  const concurrency = `--test-concurrency=${availableParallelism()}`;
  run(node, ["--test", "--test-reporter=spec", concurrency, ...options, ...files], { env });
}

/**
 * @param {Toolchain} toolchain
 * @param {string[]} args for Catch2
 */
function testNative(toolchain, args) {
  const folder = build(toolchain, "native", ["heddle_tests"]);
  const env = { UBSAN_OPTIONS: "print_stacktrace=1", ...toolchain.env };
  run(join(folder, "tests/cpp/heddle_tests"), args, { env });
}

/**
 * @param {Toolchain} toolchain
 * @param {string[]} args for Catch2
 */
function testThreads(toolchain, args) {
  const folder = build(toolchain, "native", ["heddle_thread_tests"]);
  run(join(folder, "tests/cpp/heddle_thread_tests"), args, { env: toolchain.env });
}

/**
 * @param {Toolchain} toolchain
 * @param {string[]} args
 */
function testRelaxed({ node, env }, args) {
  runNodeTests(node, "tests/node", args, { ...env, ...adapterEnv(), HEDDLE_SIMD: "relaxed" });
}

/**
 * The default adapter lacks `shader-f16` and subgroup matrices.
 * @param {Toolchain} toolchain
 */
function testHalves({ node, env }) {
  const files = ["float16", "variants"].map((name) => `tests/node/webgpu/${name}.test.mjs`);
  runNodeTests(node, "tests/node", files, { ...env, ...lavapipe(), HEDDLE_SIMD: "relaxed" });
}

/**
 * Uses the Node that started this script, which may well be older than the toolchain's.
 * @param {Toolchain} toolchain
 */
function testBaseline({ env }) {
  runNodeTests(process.execPath, "tests/node", [], { ...env, HEDDLE_SIMD: "baseline" });
}

/**
 * @param {Toolchain} toolchain
 * @param {string[]} args
 */
function testBrowser({ node, env }, args) {
  const chromium = findChromium();
  if (chromium) runNodeTests(node, "tests/browser", args, { ...env, HEDDLE_CHROMIUM: chromium });
}

await main(async ([suite, ...args]) => {
  const toolchain = setUp();
  switch (suite) {
    case "cpp":
      return testNative(toolchain, args);
    case "threads":
      return testThreads(toolchain, args);
    case "node":
      buildDist(toolchain, "dev");
      return testRelaxed(toolchain, args);
    case "browser":
      buildDist(toolchain, "release");
      return testBrowser(toolchain, args);
    case undefined:
      buildDist(toolchain, "release");
      return runAll({
        "C++ tests under ASan and UBSan": () => testNative(toolchain, []),
        "The thread pool under TSan": () => testThreads(toolchain, []),
        "The fuzzers, briefly": () => fuzzBriefly(toolchain),
        "Node tests on the relaxed build": () => testRelaxed(toolchain, []),
        "WebGPU with shader-f16 and subgroup matrices": () => testHalves(toolchain),
        [`Node tests on the baseline build (Node ${process.version})`]: () =>
          testBaseline(toolchain),
        "Browser tests": () => testBrowser(toolchain, []),
      });
    default:
      throw new Failure(`There is no suite "${suite}". Choose cpp, threads, node or browser.`);
  }
});
