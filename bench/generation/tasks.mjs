// What a process or a page does for the section on generation. Each holds one engine and one model.

import { readRecording } from "../files.mjs";
import { sum } from "../statistics.mjs";
import { openDecoder, openSession } from "./heddle.mjs";
import { openHeddleOrt, openNative, openWeb } from "./ort.mjs";
import { openWllama } from "./wllama.mjs";

/**
 * @typedef {import("../workload.mjs").Recording} Recording
 *
 * @typedef {object} Model
 * @property {string} entry the URL of Heddle's package
 * @property {import("../engines/index.mjs").Files} files
 * @property {string} file the decoder's
 * @property {Recording} recording
 *
 * @typedef {{ promptMs: number, tokenMs: number }} Timing For the first token, and for a later one.
 *
 * @typedef {object} Generator
 * @property {(prompt: number[], expected: number[]) => Promise<Timing>} time reads the prompt anew,
 *   and fails unless its greedy tokens are the expected ones
 * @property {() => number} [heapBytes]
 *
 * @typedef {(model: Model) => Promise<Generator>} Open
 */

/** The tokens that follow a prompt of a given length. */
export const NEW_TOKENS = 16;

/** @satisfies {Record<string, Open>} */
const OPENERS = {
  decoder: openDecoder,
  session: openSession,
  "heddle/ort": openHeddleOrt,
  "onnxruntime-web": openWeb,
  "onnxruntime-node": openNative,
  wllama: openWllama,
};

/** @typedef {keyof typeof OPENERS} Way */

/** @type {Generator} */
let generator;
/** @type {Recording} */
let recording;

/**
 * @param {Way} way
 * @param {string} entry
 * @param {string} folder
 */
export async function openGenerator(way, entry, folder) {
  const opened = await readRecording(folder);
  recording = opened.recording;
  const file = recording.encoder ? "decoder_model_merged.onnx" : "model.onnx";
  generator = await OPENERS[way]({ entry, file, ...opened });
}

/**
 * A language model reads its recorded sentence again and again, up to `context` tokens, and has to
 * go on with it. That continuation is so likely that no engine's rounding changes it. A model with
 * an encoder has to give its recorded transcript.
 * @param {number} context
 */
export function timeGeneration(context) {
  if (recording.encoder) return generator.time(recording.prompt, recording.tokens);
  const sentence = recording.runs.flatMap(({ feeds }) =>
    Array.from(/** @type {BigInt64Array} */ (feeds.input_ids?.data), Number),
  );
  const ids = Array.from({ length: context + NEW_TOKENS }, (_, i) =>
    Number(sentence[i % sentence.length]),
  );
  return generator.time(ids.slice(0, context), ids.slice(context));
}

export const generatorHeapBytes = () => generator.heapBytes?.() ?? Number.NaN;

/**
 * The work that a quantised model from onnxruntime-genai's builder cannot avoid.
 * @param {string} entry
 * @param {string} folder
 */
export async function surveyDecoder(entry, folder) {
  /** @type {typeof import("heddle")} */
  const heddle = await import(entry);
  const { files } = await readRecording(folder);
  const config = JSON.parse(new TextDecoder().decode(await files.read("genai_config.json"))).model;
  const { num_hidden_layers: layers, head_size: size, ...heads } = config.decoder;
  const graph = await heddle.loadOnnx(files.locate("model.onnx"));
  const products = graph.nodes
    .filter(({ op }) => op === "com.microsoft.MatMulNBits")
    .map(({ attributes }) => {
      const { K, N, bits, block_size } = attributes;
      const weights = Number(K) * Number(N);
      // Each block has a float32 scale.
      const bytes = weights * (Number(bits) / 8 + 4 / Number(block_size));
      return { weights, bytes, givesLogits: Number(N) === config.vocab_size };
    });
  graph.dispose();
  /** @param {boolean} logits */
  const weightsOf = (logits) =>
    sum(products.filter((each) => each.givesLogits === logits).map((each) => each.weights));
  return {
    /** Multiply-adds: for each token, for the last one's logits, and for a query and a key. */
    perToken: weightsOf(false),
    forLogits: weightsOf(true),
    perPair: 2 * layers * heads.num_attention_heads * size,
    weightBytes: sum(products.map(({ bytes }) => bytes)),
    cacheBytesPerToken: 2 * layers * heads.num_key_value_heads * size * 4,
  };
}
