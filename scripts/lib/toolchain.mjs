// The pinned compilers and tools, and the environment that they run in.

import { delimiter, join } from "node:path";
import { installEnvironment, installNodeModules } from "./install.mjs";
import { cache, root } from "./paths.mjs";

const TOOLCHAIN = [
  "emscripten=4.0.9",
  "clangxx=21",
  "compiler-rt=21",
  "cmake=4",
  "ninja=1",
  "ccache=4",
  "nodejs=24",
  "xtensor=0.27",
  "catch2=3",
  "python=3.11",
  "onnx=1.22",
];

// The Emscripten package pins Binaryen 117, which lacks an option that Emscripten passes at -O3.
const BINARYEN = ["binaryen=121"];

/**
 * @typedef {object} Toolchain
 * @property {string} prefix the conda environment
 * @property {string} node the pinned Node, which has relaxed SIMD
 * @property {string} wasmOpt the optimiser of the pinned Binaryen
 * @property {NodeJS.ProcessEnv} env for child processes; puts the tools first on PATH
 */

/**
 * Installs whatever is missing of the npm dependencies and the toolchain.
 * @returns {Toolchain}
 */
export function setUp() {
  const prefix = installEnvironment("toolchain", TOOLCHAIN);
  const binaryen = installEnvironment("binaryen", BINARYEN);
  installNodeModules(root);

  // An activated emsdk or conda compiler would redirect parts of the pinned toolchain.
  const foreign = /^(EM_|EMSDK|EMCC_CFLAGS$|(C|CXX|CPP|LD)FLAGS$|LLVM$|NODE_JS$)/;
  const inherited = Object.entries(process.env).filter(([name]) => !foreign.test(name));
  const path = [join(prefix, "bin"), join(root, "node_modules/.bin"), process.env.PATH];
  return {
    prefix,
    node: join(prefix, "bin/node"),
    wasmOpt: join(binaryen, "bin/wasm-opt"),
    env: {
      ...Object.fromEntries(inherited),
      PATH: path.join(delimiter),
      EM_BINARYEN_ROOT: binaryen,
      HEDDLE_PYTHON: join(prefix, "bin/python"),
      // Paths are hashed relative to the checkout, so that all checkouts share objects.
      CCACHE_DIR: join(cache, "ccache"),
      CCACHE_BASEDIR: root,
      CCACHE_NOHASHDIR: "1",
      CCACHE_COMPILERTYPE: "clang",
      CCACHE_DEPEND: "1",
    },
  };
}
