// Heddle's `Decoder`, and a session with the caches as state, which any release has.

import { mapValues } from "../../tests/models/compare.mjs";
import { greedyTokens, timeTokens } from "./loop.mjs";

/** @param {string} entry */
async function start(entry) {
  /** @type {typeof import("heddle")} */
  const heddle = await import(entry);
  await heddle.init({ threads: 1 });
  /** @param {Record<string, import("./loop.mjs").Plain>} plain */
  const tensors = (plain) =>
    mapValues(plain, ({ data, shape, dtype }) =>
      heddle.tensor(data, shape, /** @type {import("heddle").DType} */ (dtype)),
    );
  return { heddle, tensors, heapBytes: () => heddle.memory().heapBytes };
}

/**
 * The URL of another of the package's entry points.
 * @param {string} entry
 * @param {string} name
 */
export const entryOf = (entry, name) => entry.replace(/[^/]+$/, `${name}/$&`);

/** @type {import("./tasks.mjs").Open} */
export async function openDecoder({ entry, files, file, recording }) {
  const { tensors, heapBytes } = await start(entry);
  /** @type {typeof import("heddle/generate")} */
  const { Decoder } = await import(entryOf(entry, "generate"));
  const encode = recording.encoder && tensors(recording.encoder.feeds);
  const encoder = encode && files.locate("encoder_model.onnx");
  const decoder = await Decoder.create(files.locate(file), { encoder });
  return {
    heapBytes,
    async time(prompt, expected) {
      // It would reuse the prompt. An encoder's result may stay, as only tokens are timed there.
      if (!encode) await decoder.reset();
      return timeTokens(decoder.generate(prompt, { encode, maxTokens: expected.length }), expected);
    },
  };
}

/** @type {import("./tasks.mjs").Open} */
export async function openSession({ entry, files, file, recording }) {
  const { heddle, tensors, heapBytes } = await start(entry);
  const session = await heddle.Session.create(files.locate(file), { state: recording.state });
  /** @param {Record<string, import("./loop.mjs").Plain>} feeds */
  const step = async (feeds) =>
    /** @type {import("heddle").Tensor} */ ((await session.run(tensors(feeds))).logits);
  return {
    heapBytes,
    async time(prompt, expected) {
      await session.reset(tensors(recording.emptyCache));
      return timeTokens(greedyTokens(prompt, recording, step), expected);
    },
  };
}
