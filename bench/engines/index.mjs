// Heddle and its peers behind one interface. Each is a module of this folder that exports `start`.

/**
 * @typedef {object} Settings
 * @property {string} engine a key of ENGINES
 * @property {number} threads
 * @property {string} [entry] the URL of Heddle's package
 * @property {string} [build] Heddle's: "relaxed" or "baseline"
 * @property {"cpu" | "webgpu"} [device]
 *
 * @typedef {object} Files how the host reaches a model's folder
 * @property {(name: string) => string} locate a path in Node, a URL in a page
 * @property {(name: string) => Promise<Uint8Array<ArrayBuffer> | undefined>} read
 *
 * @typedef {Parameters<typeof import("../../tests/models/compare.mjs").compareOutputs>[0]} Outputs
 *
 * @typedef {object} Runner a model with the feeds of each step, which begin and end as typed arrays
 * @property {(step: number) => Promise<Outputs>} run
 * @property {(step: number) => Promise<import("heddle").Profile>} [profile] only Heddle has it
 * @property {() => void} [restart] returns to the initial state
 * @property {() => unknown} dispose
 *
 * @typedef {object} Engine
 * @property {number} threads how many it really uses
 * @property {() => number} [heapBytes]
 * @property {(workload: import("../workload.mjs").Workload, files: Files) => Promise<Runner>} load
 *
 * @typedef {(settings: Settings) => Promise<Engine>} Start
 */

/** @type {Record<string, { title: string, package?: string, hosts: string[] }>} */
export const ENGINES = {
  heddle: { title: "Heddle", hosts: ["node", "chromium"] },
  "onnxruntime-web": {
    title: "onnxruntime-web",
    package: "onnxruntime-web",
    hosts: ["node", "chromium"],
  },
  litert: { title: "LiteRT.js", package: "@litertjs/core", hosts: ["chromium"] },
  // TensorFlow.js and jax-js have threads only in a page.
  tfjs: { title: "TensorFlow.js", package: "@tensorflow/tfjs-backend-wasm", hosts: ["chromium"] },
  "jax-js": { title: "jax-js", package: "@jax-js/jax", hosts: ["chromium"] },
  // These two only generate text, so their modules are in ../generation.
  wllama: { title: "wllama", package: "@wllama/wllama", hosts: ["chromium"] },
  "onnxruntime-node": {
    title: "native ONNX Runtime",
    package: "onnxruntime-node",
    hosts: ["node"],
  },
};

/**
 * Imports an engine, and no other.
 * @type {Start}
 */
export async function startEngine(settings) {
  /** @type {{ start: Start }} */
  const { start } = await import(`./${settings.engine}.mjs`);
  return start(settings);
}
