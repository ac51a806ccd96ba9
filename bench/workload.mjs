// What is done with a model: the steps of its recording, and a player that runs them in a loop.

import { compareOutputs, mapValues } from "../tests/models/compare.mjs";

/**
 * @typedef {import("../tests/models/compare.mjs").Recorded} Recorded
 * @typedef {Record<string, Recorded>} Tensors
 * @typedef {{ feeds: Tensors, outputs: Tensors, tolerance?: number }} Step
 *
 * @typedef {object} Workload
 * @property {string} file the ONNX file, within the model's folder
 * @property {Step[]} steps
 * @property {number} leadIn how many of the first steps are not timed
 * @property {Record<string, string>} state for each input that is state, the output that feeds it
 * @property {Tensors} initial the state before the first step
 * @property {number} cached the length of a growing state, at the first timed step
 * @property {Recorded} [weights] a lone product's right operand, for peers that read no ONNX
 * @property {boolean} [isBrief] whether a step takes only a few ticks of a browser's clock
 *
 * @typedef {object} Recording each recipe writes the part that its plan reads
 * @property {[Step, ...Step[]]} runs
 * @property {Step} encoder
 * @property {Step} batch
 * @property {Step[]} rows
 * @property {Record<string, string>} state
 * @property {Tensors} initial
 * @property {Tensors} emptyCache
 * @property {number[]} prompt
 * @property {number[]} tokens
 * @property {Recorded[]} logits
 * @property {Recorded} weights
 *
 * @typedef {(recording: Recording) => Workload} Plan
 */

const PLAIN = { file: "model.onnx", leadIn: 0, cached: 0, state: {}, initial: {} };

/** @type {Plan} */
export const firstRun = ({ runs, weights }) => ({ ...PLAIN, steps: [runs[0]], weights });

/** @type {Plan} */
export const encoding = ({ encoder }) => ({ ...PLAIN, file: "encoder.onnx", steps: [encoder] });

/**
 * Many different rows, so that the processor cannot learn the way through the trees.
 * @type {Plan}
 */
export const rowByRow = ({ rows }) => ({
  ...PLAIN,
  file: "scores.onnx",
  steps: rows,
  isBrief: true,
});

/** @type {Plan} */
export const manyRows = ({ batch }) => ({ ...PLAIN, file: "scores.onnx", steps: [batch] });

/**
 * Chunk after chunk. The state is checked through its effect on later chunks.
 * @type {Plan}
 */
export function streaming({ runs, state, initial }) {
  const carried = Object.values(state);
  const steps = runs.map(({ feeds, outputs }) => {
    const results = Object.entries(outputs).filter(([name]) => !carried.includes(name));
    return { feeds, outputs: Object.fromEntries(results) };
  });
  return { ...PLAIN, steps, state, initial };
}

/**
 * The prompt, which is not timed, and then one recorded token after another.
 * @type {Plan}
 */
export function decoding({ prompt, tokens, logits, state, emptyCache }) {
  const row = (/** @type {number[]} */ values) => {
    return { dtype: "int64", shape: [1, values.length], data: BigInt64Array.from(values, BigInt) };
  };
  const steps = logits.map((expected, index) => {
    const text = [...prompt, ...tokens.slice(0, index)];
    const seen = index === 0 ? 0 : text.length - 1;
    const feeds = {
      input_ids: row(text.slice(seen)),
      position_ids: row([...text.keys()].slice(seen)),
      attention_mask: row(text.map(() => 1)),
    };
    return { feeds, outputs: { logits: expected } };
  });
  return { ...PLAIN, steps, leadIn: 1, cached: prompt.length, state, initial: emptyCache };
}

/**
 * The one input of a workload that has one step with one input and one output, and a function that
 * presents an engine's result as that output.
 * @param {Workload} workload
 */
export function loneTensors({ steps }) {
  const { feeds, outputs } = /** @type {Step} */ (steps[0]);
  return {
    input: /** @type {Recorded & { data: Float32Array<ArrayBuffer> }} */ (Object.values(feeds)[0]),
    /**
     * @param {ArrayLike<number>} data
     * @param {Iterable<number>} shape
     */
    asOutputs: (data, shape) =>
      mapValues(outputs, () => ({ dtype: "float32", shape: [...shape], data })),
  };
}

/** Takes a runner through a workload's steps, and from the first again after the last. */
export class Player {
  /** The index of the step that comes next. */
  position = 0;

  /**
   * @param {Workload} workload
   * @param {import("./engines/index.mjs").Runner} runner
   */
  constructor(workload, runner) {
    this.workload = workload;
    this.runner = runner;
  }

  async #step() {
    const { steps, leadIn } = this.workload;
    const index = this.position;
    this.position = (index + 1) % steps.length;
    if (index === 0) this.runner.restart?.();
    const start = performance.now();
    const outputs = await this.runner.run(index);
    const ms = performance.now() - start;
    return { outputs, ms, expected: /** @type {Step} */ (steps[index]), isTimed: index >= leadIn };
  }

  /**
   * Runs one step, and throws unless its outputs are native ONNX Runtime's.
   * @returns {Promise<{ error: number, ms: number }>} `error` is a fraction of the largest output
   */
  async check() {
    const { outputs, ms, expected } = await this.#step();
    return { error: compareOutputs(outputs, expected.outputs, expected.tolerance), ms };
  }

  /**
   * Checks steps for a while, and enough of them for state to have been carried twice.
   * @param {number} ms
   * @returns {Promise<number>} the largest error
   */
  async warmUp(ms) {
    const fewest = Math.min(this.workload.steps.length, 3);
    const end = performance.now() + ms;
    let largest = 0;
    for (let count = 0; count < fewest || performance.now() < end; count++) {
      largest = Math.max(largest, (await this.check()).error);
    }
    return largest;
  }

  /**
   * Runs for a while, and at least one timed step.
   * @param {number} ms
   * @returns {Promise<number[]>} the milliseconds of each timed step
   */
  async time(ms) {
    const end = performance.now() + ms;
    const times = [];
    while (times.length === 0 || performance.now() < end) {
      const step = await this.#step();
      if (step.isTimed) times.push(step.ms);
    }
    return times;
  }
}
