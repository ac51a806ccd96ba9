// Times shapes on one GPUDevice, with a fresh engine for each choice of variants.

import { requestAdapter } from "../adapter.mjs";
import { sum } from "../statistics.mjs";
import { profileOnGpu } from "./gpu-time.mjs";
import { Operands } from "./operands.mjs";

/**
 * @typedef {import("./candidates.mjs").Variants} Variants
 * @typedef {import("./shapes.mjs").Shape} Shape
 * @typedef {{ runs: number, ms: number }} Effort the runs, and how long each keeps the GPU busy
 */

/** The key under which Heddle looks for a change to its variants. */
const CHANGE = Symbol.for("heddle.variants");

/** For timestamps that are too coarse to tell how short a run is. */
const MOST_REPEATS = 1000;

/** The optional features that float32 shaders and their timing use. */
const FEATURES = /** @type {const} */ (["subgroups", "timestamp-query"]);

/** A device that outlasts the engines, with as much workgroup memory as the adapter allows. */
export async function openDevice() {
  const adapter = await requestAdapter();
  if (!adapter?.features.has("timestamp-query")) {
    throw new Error("the sweep needs a WebGPU adapter with timestamp-query");
  }
  const { maxComputeWorkgroupStorageSize } = adapter.limits;
  return adapter.requestDevice({
    requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
    requiredLimits: { maxComputeWorkgroupStorageSize },
  });
}

/**
 * @param {string} title a shape's
 * @param {import("heddle").ProfileStep[]} steps
 */
function microsecondsOf(title, steps) {
  const own = steps.filter(({ name }) => name === title);
  if (own.length === 0 || own.some(({ device }) => device !== "webgpu")) {
    throw new Error(`"${title}" did not run on the GPU`);
  }
  return 1000 * sum(own.map(({ ms }) => ms));
}

export class Rig {
  #heddle;
  #device;
  #effort;
  #operands;

  /**
   * @param {typeof import("heddle")} heddle
   * @param {GPUDevice} device
   * @param {Effort} effort
   */
  constructor(heddle, device, effort) {
    this.#heddle = heddle;
    this.#device = device;
    this.#effort = effort;
    this.#operands = new Operands(heddle, device);
  }

  /**
   * Times the shapes as the steps of one graph, and then shuts the engine down.
   * @param {Shape[]} shapes
   * @param {Partial<Variants>} change
   * @returns the table's own choice, and each shape's least time in microseconds, by its title
   */
  async time(shapes, change) {
    /** @type {Variants | undefined} */
    let table;
    Reflect.set(this.#device, CHANGE, (/** @type {Variants} */ chosen) => {
      table = chosen;
      return { ...chosen, ...change };
    });
    await this.#heddle.init({ threads: 1, gpu: this.#device });
    try {
      const runs = await this.#profile(shapes);
      if (!table) throw new Error("Heddle did not ask for the change to its variants");
      const times = shapes.map(({ title }) => [
        title,
        Math.min(...runs.map((steps) => microsecondsOf(title, steps))),
      ]);
      return { table, times: /** @type {Record<string, number>} */ (Object.fromEntries(times)) };
    } finally {
      await this.#heddle.shutdown();
    }
  }

  /** @param {Shape[]} shapes */
  async #profile(shapes) {
    const { graph, feeds } = this.#build(shapes);
    const session = await this.#heddle.Session.create(graph, { device: "webgpu" });
    try {
      const runs = [await profileOnGpu(session, feeds, 1)];
      while (runs.length < this.#effort.runs) {
        const least = Math.min(...runs.map((steps) => sum(steps.map(({ ms }) => ms))));
        const repeats = Math.min(Math.ceil(this.#effort.ms / least) || 1, MOST_REPEATS);
        runs.push(await profileOnGpu(session, feeds, repeats));
      }
      return runs;
    } finally {
      // The device stays, so its buffers would outlive the engine.
      session.dispose();
    }
  }

  /**
   * A graph with a node for each shape, which is named after it.
   * @param {Shape[]} shapes
   */
  #build(shapes) {
    const builder = new this.#heddle.GraphBuilder();
    /** @type {Record<string, import("heddle").DeviceTensor>} */
    const feeds = {};
    const outputs = shapes.map(({ title, op, domain, operands, attributes }) => {
      const values = operands.map((operand, index) => {
        if (operand.isWeight) return this.#operands.weight(operand);
        const name = `${title}: ${index}`;
        feeds[name] = this.#operands.input(operand);
        return builder.input(name, { dtype: operand.dtype, shape: operand.shape });
      });
      return [title, builder.op(op, values, attributes, { domain, label: title })[0]];
    });
    return { graph: builder.build(Object.fromEntries(outputs)), feeds };
  }
}
