// For tests that wear out engines: starts a new one quickly, from a binary that is compiled once.

import { readFileSync } from "node:fs";
import { test } from "node:test";
import { init, shutdown } from "heddle";
import { initOptions } from "./helpers.mjs";

const binaries = new Map();

function wasm(name) {
  const file = new URL(`../../../dist/${name}`, import.meta.url);
  if (!binaries.has(name)) binaries.set(name, new WebAssembly.Module(readFileSync(file)));
  return binaries.get(name);
}

export async function restart(threads = 1) {
  await shutdown();
  await init({ ...initOptions, threads, wasm });
}

/** A slow test of what is the same in every build, which the run on the baseline build leaves out. */
export const testOnce = initOptions.simd === "baseline" ? test.skip : test;
