// Times each shape under the table's own choice of variants, and under each candidate. This folder
// needs only Heddle and `navigator.gpu`, so it runs in a page, and in Node without the toolchain.

import { describeAdapter } from "../adapter.mjs";
import { listCandidates } from "./candidates.mjs";
import { openDevice, Rig } from "./rig.mjs";
import { MODEL_SHAPES, SMALL_SHAPES } from "./shapes.mjs";

/**
 * @typedef {import("./candidates.mjs").Variants} Variants
 * @typedef {Record<string, number>} Times microseconds, by the title of a shape
 * @typedef {{ title: string, change: Partial<Variants>, times: Times }} Trial a candidate's
 *
 * @typedef {object} Sweep
 * @property {import("../adapter.mjs").Adapter} adapter
 * @property {import("./shapes.mjs").Shape[]} shapes
 * @property {Variants} table its own choice for the adapter
 * @property {Times} times under that choice
 * @property {Trial[]} trials
 */

/** A GPU takes some tenths of a second of steady work to reach its full clock. */
const ON_HARDWARE = { shapes: MODEL_SHAPES, runs: 7, ms: 120 };
const ON_SOFTWARE = { shapes: SMALL_SHAPES, runs: 2, ms: 0 };

/**
 * @param {typeof import("heddle")} heddle which must not be running
 * @returns {Promise<Sweep>}
 */
export async function sweep(heddle) {
  const adapter = await describeAdapter();
  if (!adapter) throw new Error("WebGPU has no adapter");
  const { shapes, ...effort } = adapter.isSoftware ? ON_SOFTWARE : ON_HARDWARE;
  const device = await openDevice();
  try {
    const rig = new Rig(heddle, device, effort);
    const { table } = await rig.time(shapes.slice(0, 1), {});
    const workgroupBytes = device.limits.maxComputeWorkgroupStorageSize;
    const trials = [];
    for (const { title, change, shapes: tried } of listCandidates(table, shapes, workgroupBytes)) {
      const timing = await rig.time(tried, change).catch((cause) => {
        throw new Error(`the candidate ${title} fails: ${cause.message}`, { cause });
      });
      trials.push({ title, change, times: timing.times });
    }
    // Timed first, on a GPU that is still cold, the table would look worse than it is.
    const { times } = await rig.time(shapes, {});
    return { adapter, shapes, table, times, trials };
  } finally {
    device.destroy();
  }
}
