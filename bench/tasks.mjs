// What a process or a page can be asked to do. Each holds at most one engine, and takes and gives
// only JSON, so the same code serves both.

import { countGpuCalls as countCalls } from "../tests/node/support/gpu-calls.mjs";
import { countMultiplyAdds } from "./arithmetic.mjs";
import { startEngine } from "./engines/index.mjs";
import { openModel } from "./files.mjs";
import { median, sum } from "./statistics.mjs";
import { sweep } from "./sweep/sweep.mjs";
import { Player } from "./workload.mjs";

export { describeAdapter } from "./adapter.mjs";
export {
  generatorHeapBytes,
  openGenerator,
  surveyDecoder,
  timeGeneration,
} from "./generation/tasks.mjs";
export * from "./memory.mjs";
export * from "./operators/tasks.mjs";
export { measureDotPeak, measurePeak, measureReading } from "./peak.mjs";
export * from "./training/tasks.mjs";

/** @typedef {import("./engines/index.mjs").Settings} Settings */

/** @type {import("./engines/index.mjs").Engine} */
let engine;
/** @type {Player} */
let player;

/**
 * @param {Settings} settings
 * @returns {Promise<number>} the threads in use
 */
export async function start(settings) {
  engine = await startEngine(settings);
  return engine.threads;
}

/**
 * @param {string} modelsFolder
 * @param {string} model
 */
export async function load(modelsFolder, model) {
  const { workload, files } = await openModel(modelsFolder, model);
  player = new Player(workload, await engine.load(workload, files));
}

/** @param {number} ms */
export const warmUp = (ms) => player.warmUp(ms);

/**
 * A step's usual time. The median of brief steps would be a whole number of the clock's ticks.
 * @param {number} ms
 */
export async function takeTurn(ms) {
  const times = await player.time(ms);
  return player.workload.isBrief ? sum(times) / times.length : median(times);
}

/** The time of a run inside the engine, without the copies of its inputs and outputs. */
export async function timeInside() {
  const profile = await player.runner.profile?.(0);
  return sum(profile?.steps.map(({ ms }) => ms) ?? [Number.NaN]);
}

/** What one timed step asks of WebGPU. */
export async function countGpuCalls() {
  while (player.position < player.workload.leadIn) await player.check();
  return countCalls(() => player.check());
}

/** @param {string} entry */
export const sweepVariants = async (entry) => sweep(await import(entry));

export async function unload() {
  await player.runner.dispose();
}

/**
 * The time from importing an engine to a model's first result. It has to be the first task.
 * @param {Settings} settings
 * @param {string} modelsFolder
 * @param {string} model
 */
export async function timeFirstResult(settings, modelsFolder, model) {
  const { workload, files } = await openModel(modelsFolder, model);
  const began = performance.now();
  const threads = await start(settings);
  player = new Player(workload, await engine.load(workload, files));
  const loading = performance.now() - began;
  const { ms } = await player.check();
  return { threads, ms: loading + ms, heapBytes: engine.heapBytes?.() };
}

/**
 * The microseconds of Heddle's `runSync` on a graph of one small node.
 * @param {string} entry
 * @param {number} threads
 */
export async function timeOneNode(entry, threads) {
  const [batches, runs] = [501, 200];
  /** @type {typeof import("heddle")} */
  const heddle = await import(entry);
  await heddle.init({ threads });
  const b = new heddle.GraphBuilder();
  const y = b.relu(b.input("x", { dtype: "float32", shape: [4] }));
  const session = await heddle.Session.create(b.build({ y }));
  const feeds = { x: heddle.tensor([-1, 2, -3, 4]) };

  const times = Array.from({ length: batches }, () => {
    const began = performance.now();
    for (let run = 0; run < runs; run++) session.runSync(feeds);
    return (1000 * (performance.now() - began)) / runs;
  });
  const result = String(session.runSync(feeds).y?.data);
  if (result !== "0,2,0,4") throw new Error(`the one-node graph gives ${result}`);
  return median(times);
}

/**
 * @param {string} entry
 * @param {string} modelsFolder
 * @param {string} model
 */
export async function count(entry, modelsFolder, model) {
  const { workload, files } = await openModel(modelsFolder, model);
  return countMultiplyAdds(await import(entry), workload, files);
}
