// The section on generating: a prompt and a token of a language model, beside the machine's limits
// and the peers, Whisper's tokens, float16 weights, and the heap of a long prompt.

import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { modelsFolder } from "../../scripts/lib/models.mjs";
import { step } from "../../scripts/lib/process.mjs";
import { ENGINES } from "../engines/index.mjs";
import { enter, raceDecoders } from "../generation/race.mjs";
import { NEW_TOKENS } from "../generation/tasks.mjs";
import { inFreshSandbox } from "../hosts/host.mjs";
import { median, medianRatio, sum } from "../statistics.mjs";
import { formatNumber, formatRatio, formatShare, formatTable } from "../table.mjs";

/**
 * @typedef {import("../run.mjs").Context} Context
 * @typedef {import("../generation/race.mjs").Entrant} Entrant
 * @typedef {import("../generation/race.mjs").Result} Result
 * @typedef {"promptMs" | "tokenMs"} Phase
 * @typedef {Awaited<ReturnType<typeof import("../generation/tasks.mjs").surveyDecoder>>} Work
 */

export const DECODERS = {
  int4: "smollm2_genai",
  float16: "smollm2_fp16_genai",
  float32: "smollm2_fp32_genai",
  whisper: "whisper_merged_int8",
};

const [SHORT, LONG, LONGEST] = [64, 1024, 4096];
const AIMS = { prompt: 1.5, token: 1.35, whisper: 3, float16: 1.4, heap: 1.3, ort: 1.25, mb: 150 };
const GAUGE_MS = 200;

/** @type {[Phase, number][]} */
const COLUMNS = [
  ["promptMs", SHORT],
  ["promptMs", LONG],
  ["tokenMs", SHORT],
  ["tokenMs", LONG],
];

/**
 * @param {string} model
 * @returns {Entrant}
 */
const decoderOf = (model) => ({ title: "Decoder", way: "decoder", model });

/**
 * Those of some peers that were asked for, and that run in this host.
 * @param {Context} context
 * @param {string} model
 * @param {Entrant["way"][]} ways
 * @returns {Entrant[]}
 */
const peersOf = ({ host, options }, model, ways) =>
  ways
    .filter((way) => options.peers.includes(way) && ENGINES[way]?.hosts.includes(host.name))
    .map((way) => ({ title: ENGINES[way]?.title ?? way, way, model }));

/**
 * How many times as long one entrant takes as another. NaN if either did not take part.
 * @param {Result | undefined} one
 * @param {Result | undefined} other
 * @param {Phase} phase
 * @param {number} length
 */
const timesAsLong = (one, other, phase, length) =>
  medianRatio(one?.times[length]?.[phase] ?? [], other?.times[length]?.[phase] ?? []);

/** @param {string} model */
function fileBytesOf(model) {
  const files = ["model.onnx", "model.onnx.data"].map((file) => join(modelsFolder, model, file));
  return sum(files.filter((file) => existsSync(file)).map((file) => statSync(file).size));
}

/**
 * The least milliseconds that a prompt or a later token could take.
 * @param {Work} work
 * @param {{ dots: number, flops: number, bytes: number }} limits in billions a second
 * @param {Phase} phase
 * @param {number} length
 */
function leastMs(work, { dots, flops, bytes }, phase, length) {
  if (phase === "tokenMs") {
    return (work.weightBytes + (length + NEW_TOKENS / 2) * work.cacheBytesPerToken) / bytes / 1e6;
  }
  const pairs = (length * (length + 1)) / 2;
  const products = length * work.perToken + work.forLogits;
  return (products / dots + (2 * pairs * work.perPair) / flops) / 1e6;
}

/**
 * @param {Context} context
 * @param {Work} work
 */
async function measureQuantized(context, work) {
  const { host, reference } = context;
  const model = DECODERS.int4;
  const earlier = host.earlier;
  /** @type {Entrant[]} */
  const entrants = [
    decoderOf(model),
    { title: "heddle/ort", way: "heddle/ort", model },
    ...peersOf(context, model, ["wllama", "onnxruntime-node"]),
  ];
  if (earlier) {
    const title = `Heddle ${earlier.version} with state`;
    entrants.push({ title, way: "session", model, entry: earlier.entry });
  }
  /** @type {Record<"dots" | "flops" | "bytes", number[]>} */
  const gauged = { dots: [], flops: [], bytes: [] };
  const results = await inFreshSandbox(reference, ({ call }) =>
    raceDecoders(context, entrants, [SHORT, LONG], async () => {
      gauged.dots.push(await call("measureDotPeak", GAUGE_MS));
      gauged.flops.push(await call("measurePeak", GAUGE_MS));
      gauged.bytes.push(await call("measureReading", GAUGE_MS, work.weightBytes));
    }),
  );
  const limits = {
    dots: median(gauged.dots),
    flops: median(gauged.flops),
    bytes: median(gauged.bytes),
  };

  const [decoder, ort] = results;
  const rows = results.map((result) => {
    const cells = COLUMNS.map(([phase, length]) => {
      const ms = median(result.times[length]?.[phase] ?? []);
      const speed = formatRatio(timesAsLong(result, decoder, phase, length));
      const share = formatShare(leastMs(work, limits, phase, length) / ms);
      return `${formatNumber(ms)} (${result === decoder ? share : speed})`;
    });
    return [result.title, ...cells];
  });
  const header = COLUMNS.map(
    ([phase, length]) => `${phase === "promptMs" ? "Prompt of" : "Token after"} ${length}`,
  );
  const text =
    "SmolLM2-135M in 4 bits on one thread, in ms. In brackets are Decoder's share of the limit, " +
    `and each other time over Decoder's. The limits are ${formatNumber(limits.dots)} billion ` +
    `8-bit multiply-adds a second, ${formatNumber(limits.flops)} GFLOP/s, and reading ` +
    `${formatNumber(limits.bytes)} GB/s.\n\n${formatTable(["Engine", ...header], rows)}`;

  const before = results.find(({ entry }) => entry);
  /** @param {Phase} phase */
  const gain = (phase) => sum([SHORT, LONG].map((n) => timesAsLong(before, decoder, phase, n))) / 2;
  const goals = [
    {
      title: `A prompt's speed over ${before?.title}`,
      value: gain("promptMs"),
      least: AIMS.prompt,
    },
    { title: `A token's speed over ${before?.title}`, value: gain("tokenMs"), least: AIMS.token },
    {
      title: `A token's time after ${LONG} through heddle/ort, over Decoder's`,
      value: timesAsLong(ort, decoder, "tokenMs", LONG),
      most: AIMS.ort,
    },
  ];
  return { data: { results, work, gauged }, text, goals };
}

/**
 * @param {string} caption
 * @param {Result[]} results
 */
function tabulateTokens(caption, results) {
  const rows = results.map(({ title, times, heapBytes }) => [
    title,
    formatNumber(median(times[SHORT]?.tokenMs ?? [])),
    formatNumber(heapBytes / 1e6),
  ]);
  return `${caption}:\n\n${formatTable(["", "A token, ms", "Heap, MB"], rows)}`;
}

/** @param {Context} context */
async function measureWhisper(context) {
  const model = DECODERS.whisper;
  /** @type {Entrant[]} */
  const entrants = [
    decoderOf(model),
    { title: "Session with state", way: "session", model },
    ...peersOf(context, model, ["onnxruntime-web"]),
  ];
  const results = await raceDecoders(context, entrants, [SHORT]);
  const title = "A token's speed for Whisper int8, over onnxruntime-web";
  const value = timesAsLong(results[2], results[0], "tokenMs", SHORT);
  return {
    data: results,
    text: tabulateTokens("Whisper tiny's merged int8 decoder, on one thread", results),
    goals: [{ title, value, least: AIMS.whisper }],
  };
}

/** @param {Context} context */
async function measureFloat16(context) {
  const entrants = [
    { ...decoderOf(DECODERS.float16), title: "Float16" },
    { ...decoderOf(DECODERS.float32), title: "Float32" },
  ];
  const results = await raceDecoders(context, entrants, [SHORT]);
  const [half, full] = results;
  const speed = timesAsLong(full, half, "tokenMs", SHORT);
  const heap = Number(half?.heapBytes) / fileBytesOf(DECODERS.float16);
  return {
    data: results,
    text: tabulateTokens(`SmolLM2-135M in Decoder after ${SHORT} tokens, on one thread`, results),
    goals: [
      { title: "A float16 token's speed over float32", value: speed, least: AIMS.float16 },
      { title: "The float16 decoder's heap over its file", value: heap, most: AIMS.heap },
    ],
  };
}

/**
 * @param {Context} context
 * @param {Work} work
 */
async function measureLongPrompt({ host }, work) {
  step(`${host.title}: a prompt of ${LONGEST} tokens`);
  const heapBytes = await inFreshSandbox(host, async (sandbox) => {
    const takeTurn = await enter(host, sandbox, decoderOf(DECODERS.int4));
    await takeTurn(LONGEST);
    return sandbox.call("generatorHeapBytes");
  });
  const [file, cache] = [fileBytesOf(DECODERS.int4), LONGEST * work.cacheBytesPerToken];
  const [heapMb, fileMb, cacheMb] = [heapBytes, file, cache].map((n) => formatNumber(n / 1e6));
  const title = `Heap beyond weights and cache after a prompt of ${LONGEST}, MB`;
  return {
    data: { heapBytes, file, cache },
    text: `A prompt of ${LONGEST} tokens takes a heap of ${heapMb} MB, with a file of ${fileMb} MB and a cache of ${cacheMb} MB.\n`,
    goals: [{ title, value: (heapBytes - file - cache) / 1e6, most: AIMS.mb }],
  };
}

/** @type {import("../run.mjs").Section} */
export async function measureGeneration(context) {
  const { reference } = context;
  const work = await inFreshSandbox(reference, ({ call }) =>
    call("surveyDecoder", reference.entry, `${reference.modelsFolder}/${DECODERS.int4}`),
  );
  const parts = Object.entries({
    quantized: await measureQuantized(context, work),
    whisper: await measureWhisper(context),
    float16: await measureFloat16(context),
    longPrompt: await measureLongPrompt(context, work),
  });
  return {
    data: Object.fromEntries(parts.map(([name, { data }]) => [name, data])),
    text: parts.map(([, { text }]) => text).join("\n"),
    goals: parts.flatMap(([, { goals }]) => /** @type {import("../run.mjs").Goal[]} */ (goals)),
  };
}
