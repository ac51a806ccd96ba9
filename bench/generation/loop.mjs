// The greedy loop that a caller of a session writes, and the timing of any loop.

import { numbersOf } from "../../tests/models/compare.mjs";
import { median } from "../statistics.mjs";

/**
 * @typedef {{ dtype: string, shape: readonly number[], data: any }} Plain
 * @typedef {import("./tasks.mjs").Timing} Timing
 */

/** @param {number[]} values */
const row = (values) => ({
  dtype: "int64",
  shape: [1, values.length],
  data: BigInt64Array.from(values, BigInt),
});

/** @param {Plain} logits */
function likeliest({ dtype, shape, data }) {
  const last = numbersOf({ dtype, data: data.subarray(-Number(shape.at(-1))) });
  let best = 0;
  for (let id = 1; id < last.length; id++) if (Number(last[id]) > Number(last[best])) best = id;
  return best;
}

/**
 * @param {number[]} prompt
 * @param {import("../workload.mjs").Recording} recording
 * @param {(feeds: Record<string, Plain>) => Promise<Plain>} step gives the logits, and carries the
 *   caches
 */
export async function* greedyTokens(prompt, { encoder }, step) {
  const ids = [...prompt];
  for (let seen = 0; ; seen = ids.length - 1) {
    /** @type {Record<string, Plain>} */
    const others = encoder
      ? {
          encoder_hidden_states: /** @type {Plain} */ (encoder.outputs.last_hidden_state),
          use_cache_branch: { dtype: "bool", shape: [1], data: Uint8Array.of(Number(seen > 0)) },
        }
      : { attention_mask: row(ids.map(() => 1)) };
    const token = likeliest(await step({ input_ids: row(ids.slice(seen)), ...others }));
    ids.push(token);
    yield token;
  }
}

/**
 * Takes as many tokens as are expected, and fails unless they are those.
 * @param {AsyncIterable<number>} tokens
 * @param {number[]} expected
 * @returns {Promise<Timing>}
 */
export async function timeTokens(tokens, expected) {
  const [found, times] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
  let last = performance.now();
  for await (const token of tokens) {
    const now = performance.now();
    times.push(now - last);
    last = now;
    if (found.push(token) === expected.length) break;
  }
  if (`${found}` !== `${expected}`) throw new Error(`the tokens are ${found}, not ${expected}`);
  return { promptMs: Number(times[0]), tokenMs: median(times.slice(1)) };
}
