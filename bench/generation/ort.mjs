// The engines that have ONNX Runtime's API. As transformers.js does, the caller feeds each present
// back as past, and never reads it.

import { mapValues } from "../../tests/models/compare.mjs";
import { entryOf } from "./heddle.mjs";
import { greedyTokens, timeTokens } from "./loop.mjs";

/** @typedef {import("onnxruntime-web").Tensor} Tensor */

/**
 * @param {typeof import("onnxruntime-web")} ort
 * @param {import("./tasks.mjs").Model} model
 * @param {boolean} readsFiles whether it opens a path or a URL, with the weights beside it
 * @returns {Promise<import("./tasks.mjs").Generator>}
 */
async function open(ort, { files, file, recording }, readsFiles) {
  if (ort.env.wasm) ort.env.wasm.numThreads = 1;
  ort.env.logLevel = "error";
  const options = { intraOpNumThreads: 1 };
  const session = await (readsFiles
    ? ort.InferenceSession.create(files.locate(file), options)
    : ort.InferenceSession.create(/** @type {Uint8Array} */ (await files.read(file)), options));
  /** @param {Record<string, import("./loop.mjs").Plain>} plain */
  const tensors = (plain) =>
    mapValues(plain, ({ dtype, data, shape }) => {
      return new ort.Tensor(/** @type {Tensor["type"]} */ (dtype), data, shape);
    });

  return {
    time(prompt, expected) {
      const caches = tensors(recording.emptyCache);
      /** @param {Record<string, import("./loop.mjs").Plain>} feeds */
      async function step(feeds) {
        const outputs = await session.run({ ...tensors(feeds), ...caches });
        for (const [past, present] of Object.entries(recording.state)) {
          const next = /** @type {Tensor} */ (outputs[present]);
          // A merged decoder gives its cross-attention caches only once.
          if (next.size > 0) caches[past] = next;
        }
        const { type, dims, data } = /** @type {Tensor} */ (outputs.logits);
        return { dtype: type, shape: dims, data };
      }
      return timeTokens(greedyTokens(prompt, recording, step), expected);
    },
  };
}

/** @type {import("./tasks.mjs").Open} */
export const openHeddleOrt = async (model) =>
  open(await import(entryOf(model.entry, "ort")), model, true);

/** @type {import("./tasks.mjs").Open} */
export const openWeb = async (model) => open(await import("onnxruntime-web"), model, false);

/** @type {import("./tasks.mjs").Open} */
export const openNative = async (model) => open(await import("onnxruntime-node"), model, true);
