// Times the engines on each model. They take short turns, round after round, so that a change in
// the machine's speed affects them alike. The FMA peak takes a turn in each round too.

import { step } from "../scripts/lib/process.mjs";
import { checkThreads, EARLIER, listContenders, onBehalfOf } from "./contenders.mjs";
import { untilIdle } from "./hosts/host.mjs";
import { modelNamed } from "./models.mjs";
import { sum } from "./statistics.mjs";

/** Enough for V8 to have optimised the hot functions. */
const WARM_UP_MS = 400;
/** Several runs of a small model, whose median is of one with warm caches and workers awake. */
const TURN_MS = 60;
/** In each round, the runs of a lone kernel that are timed inside the engine. */
const INSIDE_RUNS = 3;
const FEWEST_ROUNDS = 3;

/**
 * @typedef {import("./hosts/host.mjs").Sandbox} Sandbox
 * @typedef {import("./contenders.mjs").Contender} Contender
 * @typedef {{ contender: Contender, sandbox: Sandbox }} Lane
 *
 * @typedef {Contender & { error: number, ms: number[], inside: { ms: number, peak: number }[] }} Entry
 *   The largest error, as a fraction of the largest output, and each round's time for one step. For
 *   a lone kernel of Heddle's, also times inside the engine, each with the peak just after it.
 *
 * @typedef {object} Race
 * @property {string} model
 * @property {number} multiplyAdds
 * @property {Record<number, number[]>} peaks by thread count, each round's GFLOP/s
 * @property {Entry[]} entries
 */

/**
 * @param {Sandbox[]} sandboxes one for each thread
 * @param {number} ms
 */
async function peakOf(sandboxes, ms) {
  return sum(await Promise.all(sandboxes.map((sandbox) => sandbox.call("measurePeak", ms))));
}

/**
 * @param {import("./run.mjs").Context} context
 * @param {string} model
 * @param {Lane[]} lanes
 * @param {Sandbox[]} gauges where the peak is measured
 */
async function race({ host, options }, model, lanes, gauges) {
  /**
   * @template T
   * @param {Lane} lane
   * @param {(sandbox: Sandbox) => Promise<T>} action
   */
  const turn = ({ contender, sandbox }, action) =>
    onBehalfOf(contender, model, async () => {
      const result = await action(sandbox);
      await untilIdle(sandbox);
      return result;
    });

  await Promise.all(
    lanes.map((lane) => turn(lane, (sandbox) => sandbox.call("load", host.modelsFolder, model))),
  );
  const runners = [];
  for (const lane of lanes) {
    const error = await turn(lane, (sandbox) => sandbox.call("warmUp", WARM_UP_MS));
    const entry = /** @type {Entry} */ ({ ...lane.contender, error, ms: [], inside: [] });
    runners.push({ lane, entry });
  }

  /** @type {Race["peaks"]} */
  const peaks = Object.fromEntries(options.threads.map((threads) => [threads, []]));
  const end = performance.now() + 1000 * options.seconds;
  for (let round = 0; round < FEWEST_ROUNDS || performance.now() < end; round++) {
    for (const threads of options.threads) {
      peaks[threads]?.push(await peakOf(gauges.slice(0, threads), TURN_MS));
    }
    // Back and forth, so that no engine always follows the same one.
    for (const { lane, entry } of round % 2 === 0 ? runners : runners.toReversed()) {
      entry.ms.push(await turn(lane, (sandbox) => sandbox.call("takeTurn", TURN_MS)));
      if (entry.engine !== "heddle" || modelNamed(model).group !== "kernel") continue;
      // The machine's speed changes within a round, so each run gets a peak of its own length.
      for (let run = 0; run < INSIDE_RUNS; run++) {
        const ms = await turn(lane, (sandbox) => sandbox.call("timeInside"));
        entry.inside.push({ ms, peak: await peakOf(gauges.slice(0, entry.threads), ms) });
      }
    }
  }

  for (const lane of lanes) await turn(lane, (sandbox) => sandbox.call("unload"));
  return { peaks, entries: runners.map(({ entry }) => entry) };
}

/**
 * @param {import("./run.mjs").Context} context
 * @param {string[]} [others] who takes part besides each model's own peers
 * @returns {Promise<Race[]>}
 */
export async function raceModels(context, others = []) {
  const { host, reference, options, multiplyAdds } = context;
  const peersOf = (/** @type {string} */ model) => [...modelNamed(model).peers, ...others];
  /** @type {Lane[]} */
  const lanes = [];
  /** @type {Sandbox[]} */
  const gauges = [];
  try {
    for (const contender of listContenders(host, options, options.models.flatMap(peersOf))) {
      const sandbox = await host.open();
      lanes.push({ contender, sandbox });
      await onBehalfOf(contender, "start-up", async () => {
        const origin =
          contender.engine === EARLIER
            ? { engine: "heddle", entry: host.earlier?.entry }
            : { entry: host.entry };
        checkThreads(contender, await sandbox.call("start", { ...contender, ...origin }));
      });
    }
    while (gauges.length < Math.max(...options.threads)) gauges.push(await reference.open());
    await peakOf(gauges, WARM_UP_MS / 4);

    const races = [];
    for (const model of options.models) {
      step(`${host.title}: ${model}`);
      const engines = ["heddle", ...peersOf(model)];
      const entered = lanes.filter(({ contender }) => engines.includes(contender.engine));
      const timings = await race(context, model, entered, gauges);
      races.push({ model, multiplyAdds: Number(multiplyAdds[model]), ...timings });
    }
    return races;
  } finally {
    for (const sandbox of [...lanes.map((lane) => lane.sandbox), ...gauges]) await sandbox.close();
  }
}
