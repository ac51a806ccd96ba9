// Counts the tiles that the pool's workers compute. It sees the workers that start after its import.

import { syncBuiltinESMExports } from "node:module";
import threads from "node:worker_threads";
import { watchTiles } from "./watch-tiles.mjs";

const counter = new Int32Array(new SharedArrayBuffer(4));
const poolScript = new URL("node-worker.js", import.meta.resolve("heddle"));
const preload = `
  import { workerData } from "node:worker_threads";
  (${watchTiles})(() => Atomics.add(workerData, 0, 1));`;
const watching = {
  execArgv: ["--import", `data:text/javascript,${encodeURIComponent(preload)}`],
  workerData: counter,
};

threads.Worker = class extends threads.Worker {
  constructor(script, options) {
    super(script, String(script) === poolScript.href ? { ...options, ...watching } : options);
  }
};
syncBuiltinESMExports();

/** A number that changes whenever a worker computes a tile. */
export const workerTiles = () => Atomics.load(counter, 0);
