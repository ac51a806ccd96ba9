// Runs clang-tidy on each folder as one translation unit, as the build compiles it. Tests are read
// as native code, and the rest as WebAssembly, so that both forms of the SIMD header are checked.

import { execFile } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { configure } from "./cmake.mjs";
import { root } from "./paths.mjs";
import { capture, Failure } from "./process.mjs";

/** @typedef {import("./toolchain.mjs").Toolchain} Toolchain */

/** The microkernels and the fuzzers are compiled file by file, so their names may collide. */
const SEPARATE = /^(src\/cpu\/micro|tests\/fuzz)\//;

/**
 * The flags that select the standard library of each CMake tree.
 * @type {Record<"release" | "native", (toolchain: Toolchain) => string[]>}
 */
const PLATFORMS = {
  release({ env }) {
    const sysroot = join(capture("em-config", ["CACHE"], { env }), "sysroot");
    const library = [`--sysroot=${sysroot}`, `-isystem${sysroot}/include/compat`];
    return ["--target=wasm32-unknown-emscripten", "-mrelaxed-simd", "-msimd128", ...library];
  },
  native({ prefix, env }) {
    const triple = capture("clang++", ["-dumpmachine"], { env });
    const config = join(prefix, "bin", `${triple}-clang++.cfg`);
    return ["-ccc-install-dir", join(prefix, "bin"), `--config=${config}`];
  },
};

/**
 * The compiler flags for a tree's files.
 * @param {Toolchain} toolchain
 * @param {keyof typeof PLATFORMS} tree
 */
function flagsFor(toolchain, tree) {
  const resources = capture("clang++", ["-print-resource-dir"], { env: toolchain.env });
  return [
    ...PLATFORMS[tree](toolchain),
    ...["-std=c++20", "--no-default-config", `-resource-dir=${resources}`],
    ...["-I.", "-Isrc", "-Itests/cpp", `-isystem${configure(toolchain, tree)}/include`],
  ];
}

/**
 * Writes a file that includes each folder's sources.
 * @param {string[]} sources
 * @returns {Map<string, string>} the file to check, by the folder or source that it stands for
 */
function translationUnits(sources) {
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const source of sources) {
    const group = SEPARATE.test(source) ? source : dirname(source);
    groups.set(group, [...(groups.get(group) ?? []), source]);
  }
  mkdirSync(join(root, "build/tidy"), { recursive: true });
  const largestFirst = [...groups].sort(([, a], [, b]) => b.length - a.length);
  return new Map(
    largestFirst.map(([group, members]) => {
      const unit = `build/tidy/${group.replaceAll("/", "-")}.cpp`;
      writeFileSync(join(root, unit), members.map((file) => `#include "${file}"\n`).join(""));
      return [group, unit];
    }),
  );
}

/**
 * @param {Toolchain} toolchain
 * @param {string} linters the prefix of clang-tidy
 * @param {string[]} sources C++ source files, relative to the root
 */
export async function tidy(toolchain, linters, sources) {
  /** @type {Record<string, string[]>} */
  const flags = {};
  /** @type {string[]} */
  const failed = [];

  /** @param {[string, string]} entry */
  function check([group, unit]) {
    const tree = /^(tests|examples)\//.test(group) ? "native" : "release";
    flags[tree] ??= flagsFor(toolchain, tree);
    const args = ["--quiet", unit, "--", ...flags[tree]];
    return new Promise((resolve) => {
      execFile(join(linters, "bin/clang-tidy"), args, { cwd: root }, (error, output) => {
        if (error) {
          console.error(output || error.message);
          failed.push(group);
        }
        resolve(undefined);
      });
    });
  }

  const queue = translationUnits(sources).entries();
  const workers = Array.from({ length: availableParallelism() }, async () => {
    for (const entry of queue) await check(entry);
  });
  await Promise.all(workers);
  if (failed.length > 0) throw new Failure(`clang-tidy objects to ${failed.join(", ")}`);
}
