// Starts the engine on a given number of threads, and makes sure that the workers take part.

import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { init, shutdown } from "heddle";
import { initOptions } from "./helpers.mjs";
import { workerTiles } from "./worker-tiles.mjs";

export async function restartOn(threads) {
  await shutdown();
  assert.equal((await init({ ...initOptions, threads })).threads, threads);
}

/** Repeats a run until a worker has had a part in it, and gives that run's result. */
export async function runShared(run) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await setImmediate()) {
    const before = workerTiles();
    const result = await run();
    if (workerTiles() !== before) return result;
  }
  assert.fail("no worker took part");
}
