// The section on models: their times, the ratios to each peer, and their shares of the FMA peak.

import { countThreads, EARLIER, titleOf } from "../contenders.mjs";
import { MODELS } from "../models.mjs";
import { raceModels } from "../race.mjs";
import { cappedMean, median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatRatio, formatShare, formatTable } from "../table.mjs";

/**
 * @typedef {import("../race.mjs").Race} Race
 * @typedef {import("../contenders.mjs").Contender} Contender
 */

const AIMS = {
  median: { relaxed: 2, baseline: 1.3 },
  mean: 2.6,
  lowest: 1.5,
  speech: 2.8,
  earlier: 1,
  litert: 1.15,
  matmulShare: 0.85,
  twoThreads: 1.7,
};

const heddle = (/** @type {number} */ threads, build = "relaxed") => ({
  engine: "heddle",
  build,
  threads,
});

/**
 * @param {Race | undefined} race
 * @param {Contender} contender
 */
function entryOf(race, { engine, build, threads }) {
  const matches = (/** @type {Contender} */ entry) =>
    entry.engine === engine && entry.build === build && entry.threads === threads;
  return race?.entries.find(matches);
}

/**
 * Each round's time. A contender that was not in the race has none, which makes its figures NaN.
 * @param {Race | undefined} race
 * @param {Contender} contender
 */
const timesOf = (race, contender) => entryOf(race, contender)?.ms ?? [];

/**
 * How many times faster a contender is than a peer with as many threads.
 * @param {Race} race
 * @param {Contender} own
 * @param {string} engine
 */
function speedOver(race, own, engine) {
  return medianRatio(timesOf(race, { engine, threads: own.threads }), timesOf(race, own));
}

/**
 * @param {Race} race
 * @param {number} ms
 */
const gigaflopsOf = (race, ms) => (2 * race.multiplyAdds) / ms / 1e6;

/**
 * @param {Race} race
 * @param {Contender} contender
 */
function shareOfPeak(race, contender) {
  const speeds = timesOf(race, contender).map((ms) => gigaflopsOf(race, ms));
  return medianRatio(speeds, race.peaks[contender.threads] ?? []);
}

/**
 * @param {Race} race
 * @param {Contender} contender
 */
function shareOfPeakInside(race, contender) {
  const runs = entryOf(race, contender)?.inside ?? [];
  return median(runs.map(({ ms, peak }) => gigaflopsOf(race, ms) / peak));
}

/**
 * A row for each model and peer. The ratios and shares are those of Heddle's builds.
 * @param {Race[]} races
 * @param {number} threads
 * @param {string[]} builds
 */
function tabulate(races, threads, builds) {
  const own = builds.map((build) => heddle(threads, build));
  const header = [
    ...["Model", "Peer", "Peer's ms"],
    ...own.flatMap((contender) => [`${titleOf(contender)} ms`, "Speed", "Of peak"]),
  ];
  const rows = races.flatMap((race) => {
    const peers = race.entries.filter((e) => e.engine !== "heddle" && e.threads === threads);
    return (peers.length > 0 ? peers : [undefined]).map((peer) => [
      MODELS[race.model]?.title ?? race.model,
      peer ? titleOf(peer) : "",
      formatNumber(median(peer?.ms ?? [])),
      ...own.flatMap((contender) => [
        formatNumber(median(timesOf(race, contender))),
        formatRatio(speedOver(race, contender, peer?.engine ?? "")),
        formatShare(shareOfPeak(race, contender)),
      ]),
    ]);
  });
  const peak = formatNumber(median(races.flatMap((race) => race.peaks[threads] ?? [])));
  return `On ${countThreads(threads)}, where the FMA peak is ${peak} GFLOP/s:\n\n${formatTable(header, rows)}`;
}

/**
 * @param {Race[]} races
 * @param {number} threads
 * @returns {import("../run.mjs").Goal[]}
 */
function goalsOn(races, threads) {
  const on = countThreads(threads);
  const suite = races.filter(({ model }) => MODELS[model]?.group === "suite");
  const speeds = (/** @type {string} */ build) =>
    suite.map((race) => speedOver(race, heddle(threads, build), "onnxruntime-web"));
  const lowest = Math.min(...speeds("relaxed"));
  const slowest = suite[speeds("relaxed").indexOf(lowest)]?.model;
  const gains = races.map((race) => speedOver(race, heddle(threads), EARLIER));
  const leastGain = Math.min(...gains);
  const speech = races.filter(({ model }) => ["piper", "kokoro"].includes(model));
  const matmul = races.filter(({ model }) => model === "matmul");
  return [
    ...Object.entries(AIMS.median).map(([build, least]) => ({
      title: `Against onnxruntime-web, median of ${suite.length}, ${build}, ${on}`,
      value: median(speeds(build)),
      least,
    })),
    {
      title: `Against onnxruntime-web, mean of ${suite.length}, ${on}`,
      value: cappedMean(speeds("relaxed")),
      least: AIMS.mean,
    },
    ...speech.map((race) => ({
      title: `Against onnxruntime-web, ${race.model}, ${on}`,
      value: speedOver(race, heddle(threads), "onnxruntime-web"),
      least: AIMS.speech,
    })),
    {
      title: `Against the earlier release, lowest (${races[gains.indexOf(leastGain)]?.model}), ${on}`,
      value: leastGain,
      least: AIMS.earlier,
    },
    {
      title: `Against onnxruntime-web, lowest (${slowest}), ${on}`,
      value: lowest,
      least: AIMS.lowest,
    },
    ...races.map((race) => ({
      title: `Against LiteRT.js, ${race.model}, ${on}`,
      value: speedOver(race, heddle(threads), "litert"),
      least: AIMS.litert,
    })),
    ...matmul.map((race) => ({
      title: `1024² matrix product, inside the engine, over the FMA peak, ${on}`,
      value: shareOfPeakInside(race, heddle(threads)),
      least: AIMS.matmulShare,
    })),
  ];
}

/** @type {import("../run.mjs").Section} */
export async function measureModels(context) {
  const { threads, builds } = context.options;
  const races = await raceModels(context, [EARLIER]);
  const resnet = races.find(({ model }) => model === "resnet50");
  const scaling = {
    title: "Two threads against one, resnet50",
    value: medianRatio(timesOf(resnet, heddle(1)), timesOf(resnet, heddle(2))),
    least: AIMS.twoThreads,
  };
  return {
    data: races,
    text: threads.map((count) => tabulate(races, count, builds)).join("\n"),
    goals: [...threads.flatMap((count) => goalsOn(races, count)), scaling],
  };
}
