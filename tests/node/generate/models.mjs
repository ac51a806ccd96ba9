// Small decoders from real exporters, with what ONNX Runtime gives for them; see fixtures/record.mjs.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { floats, graphOf } from "../support/helpers.mjs";
import { assertClose } from "../support/numbers.mjs";

const read = (name) => readFileSync(new URL(`fixtures/${name}`, import.meta.url));

export const numbers = (text) => text.split(" ").map(Number);
export const fileOf = (name) => gunzipSync(read(`${name}.onnx.gz`));
export const { sampling: SAMPLING, ...RECORDED } = JSON.parse(read("expected.json"));

// As in fixtures/recording.py.
export const POSITIONS = 320;
export const PROMPT = [1, 17, 23, 40, 9, 5, 42, 25, 31, 7, 18, 12, 8];
export const LONG_PROMPT = Array.from({ length: 300 }, (_, i) => (i * i + 3 * i) % 47);

/** `Array.fromAsync`, which Node 20 lacks. */
export async function collect(tokens) {
  const all = [];
  for await (const token of tokens) all.push(token);
  return all;
}

export function encoderFeeds(name) {
  const feeds = Object.entries(RECORDED[name].encode).map(([input, { dtype, shape, data }]) => [
    input,
    tensor(numbers(data), numbers(shape), dtype),
  ]);
  return Object.fromEntries(feeds);
}

/** A decoder that lasts as long as the test, with its greedy tokens and any feeds for its encoder. */
export async function open(t, name, options = {}) {
  const recorded = RECORDED[name];
  const encoder = recorded.encode && fileOf(`${name}-encoder`);
  const decoder = await Decoder.create(fileOf(name), { encoder, ...options });
  t.after(() => decoder.dispose());
  const encode = encoder && encoderFeeds(name);
  return {
    decoder,
    encode,
    tokens: numbers(recorded.tokens),
    generate: (ids, more) => collect(decoder.generate(ids, { maxTokens: 16, encode, ...more })),
  };
}

/** Fails unless the logits are within a fraction of the largest expected one. */
export function assertLogits({ data }, expected, fraction = 1e-3) {
  const wanted = typeof expected === "string" ? numbers(expected) : [...expected.data];
  assertClose(data, wanted, fraction * Math.max(...wanted.map(Math.abs)), "the logits");
}

/** A decoder whose logits are always these. */
export async function constantDecoder(t, logits, options) {
  const graph = graphOf({ input_ids: { ...floats(1, "length"), dtype: "int64" } }, (b, inputs) => {
    const row = b.constant(tensor(logits, [1, logits.length], "float32"));
    return { logits: b.gather(row, b.sub(inputs.input_ids, inputs.input_ids)) };
  });
  const decoder = await Decoder.create(graph, options);
  graph.dispose();
  t.after(() => decoder.dispose());
  return decoder;
}
