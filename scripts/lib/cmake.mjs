// Configures and builds the CMake trees: build/release, build/wasm for development, and build/native.

import { existsSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fingerprint } from "./install.mjs";
import { root } from "./paths.mjs";
import { run, step } from "./process.mjs";

/** @typedef {import("./toolchain.mjs").Toolchain} Toolchain */

const EMSCRIPTEN = ["emcmake", "cmake", "-DCMAKE_BUILD_TYPE=Release", "-DHEDDLE_EMIT_TSD=ON"];

const TREES = {
  release: [...EMSCRIPTEN, "-DHEDDLE_LTO=ON"],
  wasm: EMSCRIPTEN,
  native: [
    "cmake",
    "-DCMAKE_BUILD_TYPE=Debug",
    "-DCMAKE_CXX_COMPILER=clang++",
    "-DCMAKE_CXX_FLAGS_DEBUG=-gline-tables-only",
    "-DCMAKE_LINKER_TYPE=LLD",
    "-DHEDDLE_SANITIZE=ON",
    "-DHEDDLE_TESTS=ON",
  ],
};

/**
 * Configures a tree, afresh if its settings or the toolchain have changed.
 * @param {Toolchain} toolchain
 * @param {keyof typeof TREES} tree
 * @returns {string} the tree's folder
 */
export function configure({ prefix, env }, tree) {
  const folder = join(root, "build", tree);
  const command = [
    ...TREES[tree],
    ...["-S", root, "-B", folder, "-G", "Ninja", "--log-level=WARNING"],
    `-DCMAKE_PREFIX_PATH=${prefix}`,
    "-DCMAKE_CXX_COMPILER_LAUNCHER=ccache",
    "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON",
    "-DHEDDLE_WERROR=ON",
  ];
  const stamp = join(folder, `.configured-${fingerprint(command.join(" "))}`);
  if (!existsSync(stamp)) {
    step(`Configuring build/${tree}`);
    rmSync(folder, { recursive: true, force: true });
    run("env", command, { env, stdio: ["ignore", "ignore", "inherit"] });
    writeFileSync(stamp, "");
  }
  return folder;
}

/**
 * Builds targets of a tree.
 * @param {Toolchain} toolchain
 * @param {keyof typeof TREES} tree
 * @param {string[]} targets
 * @returns {string} the tree's folder
 */
export function build(toolchain, tree, targets) {
  const folder = configure(toolchain, tree);
  step(`Building ${targets.join(" and ")}`);
  const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL ?? String(availableParallelism());
  // Going on after an error reports several broken files at once.
  run("ninja", ["-C", folder, "-j", jobs, "-k", "5", ...targets], {
    env: toolchain.env,
    stdio: ["ignore", process.stderr, "inherit"],
  });
  return folder;
}
