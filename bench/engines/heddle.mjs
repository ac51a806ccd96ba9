// Heddle, with a model's state kept inside the engine.

import { mapValues } from "../../tests/models/compare.mjs";

/** @param {import("./index.mjs").Settings} settings */
export async function start({ entry = "heddle", threads, build, device }) {
  /** @type {typeof import("heddle")} */
  const heddle = await import(entry);
  const started = await heddle.init({ threads, simd: build === "baseline" ? build : "auto" });
  if (build && started.simd !== build) {
    throw new Error(`the ${build} build is not in use: ${started.notes.join("; ")}`);
  }

  /** @param {import("../workload.mjs").Tensors} recorded */
  const tensors = (recorded) =>
    mapValues(recorded, ({ dtype, data, shape }) =>
      heddle.tensor(data, shape, /** @type {import("heddle").DType} */ (dtype)),
    );

  return {
    ...started,
    heapBytes: () => heddle.memory().heapBytes,
    /**
     * @param {import("../workload.mjs").Workload} workload
     * @param {import("./index.mjs").Files} files
     */
    async load({ file, steps, state, initial }, files) {
      const session = await heddle.Session.create(files.locate(file), { state, device });
      const feeds = steps.map((step) => tensors(step.feeds));
      return {
        run: (/** @type {number} */ step) => session.run(feeds[step] ?? {}),
        profile: (/** @type {number} */ step) => session.profile(feeds[step] ?? {}),
        restart: () => session.reset(tensors(initial)),
        dispose: () => session.dispose(),
      };
    },
  };
}
