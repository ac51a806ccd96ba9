// What a sandbox does for the section on operators. It holds both engines: on one thread neither
// has workers that could slow the other, and their results can be compared where they lie.

import { compareOutputs, mapValues } from "../../tests/models/compare.mjs";
import { startEngine } from "../engines/index.mjs";
import { median, quartileRatio } from "../statistics.mjs";
import { CASES } from "./cases/index.mjs";
import { Sketch } from "./sketch.mjs";

/** Enough for V8 to have optimised the one loop that a case spends its time in. */
const WARM_UP_MS = 40;
const TURN_MS = 10;
const FEWEST_ROUNDS = 7;
/**
 * A large result takes several times as long if its array is memory that the process has not used
 * before, which depends on the garbage collector. So the rounds go on while an engine's turns disagree.
 */
const MOST_ROUNDS = 63;
const STEADY_QUARTILES = 1.15;
/** A page's clock ticks every 5 µs, so shorter runs are timed together. */
const SHORTEST_SAMPLE_MS = 0.1;

/**
 * @typedef {import("../engines/index.mjs").Engine} Engine
 * @typedef {import("../engines/index.mjs").Runner} Runner
 * @typedef {import("../../tests/models/compare.mjs").Recorded} Recorded
 */

/** @type {{ heddle: typeof import("heddle"), own: Engine, peer: Engine }} */
let engines;

/**
 * @param {string} entry
 * @param {string} [build]
 */
export async function startOperators(entry, build) {
  engines = {
    heddle: await import(entry),
    own: await startEngine({ engine: "heddle", entry, build, threads: 1 }),
    peer: await startEngine({ engine: "onnxruntime-web", threads: 1 }),
  };
}

/**
 * Writes a case as an ONNX file, and gives a function that loads it into an engine.
 * @param {string} name
 * @param {number} seed
 * @param {number} tenths
 */
async function prepare(name, seed, tenths) {
  const sketch = new Sketch(engines.heddle, `${seed} ${name}`, tenths);
  const results = [CASES[name]?.(sketch) ?? []].flat();
  const outputs = Object.fromEntries(results.map((value, i) => [`y${i}`, value]));
  const graph = sketch.b.build(outputs);
  const file = await graph.toOnnx();
  graph.dispose();
  sketch.b.dispose();
  const workload = { file: "case", steps: [{ feeds: sketch.feeds, outputs }], state: {} };
  const files = {
    locate: () => file,
    read: async (/** @type {string} */ part) => (part === workload.file ? file : undefined),
  };
  const load = (/** @type {Engine} */ engine) =>
    engine.load(/** @type {never} */ (workload), /** @type {never} */ (files));
  return { load, sketch };
}

/**
 * Integers and bools must be the same, and floats within the tolerance of the model tests.
 * @param {Runner} own
 * @param {Runner} peer
 * @param {number} [tolerance]
 */
async function check(own, peer, tolerance) {
  const actual = await own.run(0);
  mapValues(await peer.run(0), (expected, name) => {
    const usual = expected.dtype.startsWith("float") ? undefined : 0;
    compareOutputs(actual, { [name]: /** @type {Recorded} */ (expected) }, tolerance ?? usual);
  });
}

/**
 * The milliseconds of the runs that fit in `ms`.
 * @param {Runner} runner
 * @param {number} ms
 */
async function time(runner, ms) {
  const times = [];
  for (let now = performance.now(), end = now + ms; now < end; ) {
    const began = now;
    let runs = 0;
    for (; now - began < SHORTEST_SAMPLE_MS; now = performance.now(), runs++) await runner.run(0);
    times.push((now - began) / runs);
  }
  return times;
}

/**
 * The median milliseconds of each round, for Heddle and for the peer, and Heddle's growth. That
 * compares the fastest runs, since the others may wait for the system to map the pages of an output.
 * @param {string} name
 * @param {number} seed
 */
export async function timeOperator(name, seed) {
  const [full, tenth] = [await prepare(name, seed, 10), await prepare(name, seed, 1)];
  const lane = (/** @type {Runner} */ runner) => ({
    runner,
    turns: /** @type {number[][]} */ ([]),
  });
  const own = lane(await full.load(engines.own));
  const peer = lane(await full.load(engines.peer));
  const small = lane(await tenth.load(engines.own));
  const lanes = [own, peer, small];
  for (const { runner } of [peer, own]) await time(runner, WARM_UP_MS);
  await check(own.runner, peer.runner, full.sketch.tolerance);
  const isSteady = () =>
    [own, peer].every(({ turns }) => quartileRatio(turns.map(median)) < STEADY_QUARTILES);
  for (let round = 0; round < FEWEST_ROUNDS || (round < MOST_ROUNDS && !isSteady()); round++) {
    for (const { runner, turns } of round % 2 === 0 ? lanes : lanes.toReversed()) {
      turns.push(await time(runner, runner === small.runner ? TURN_MS / 4 : TURN_MS));
    }
  }
  for (const { runner } of lanes) await runner.dispose();
  const feeds = Object.values(full.sketch.feeds).map(({ shape }) => `[${shape.join(", ")}]`);
  const growth = Math.min(...own.turns.flat()) / Math.min(...small.turns.flat());
  return {
    name,
    shape: feeds[0] ?? "",
    own: own.turns.map(median),
    peer: peer.turns.map(median),
    growth,
  };
}
