// What a sandbox does for the section on training.

import { median } from "../statistics.mjs";
import { problemOf } from "./networks.mjs";

export { timeFineTuning } from "./fine-tuning.mjs";

/** @type {import("./networks.mjs").Step} */
let step;

/**
 * @param {{ engine: string, entry: string, backend?: string }} settings
 * @param {Parameters<typeof problemOf>[0]} network
 * @returns {Promise<{ loss: number, ms: number }>} the second step's
 */
export async function startTraining(settings, network) {
  const { createStep } = await import(`./${settings.engine}.mjs`);
  step = await createStep(problemOf(network), settings);
  await step();
  const began = performance.now();
  return { loss: await step(), ms: performance.now() - began };
}

/**
 * The median milliseconds of the steps that fit in `ms`.
 * @param {number} ms
 */
export async function timeTraining(ms) {
  const times = [];
  for (const end = performance.now() + ms; times.length === 0 || performance.now() < end; ) {
    const began = performance.now();
    await step();
    times.push(performance.now() - began);
  }
  return median(times);
}

/**
 * Heddle's memory after so many more steps.
 * @param {string} entry
 * @param {number} steps
 */
export async function memoryAfterTraining(entry, steps) {
  for (let i = 0; i < steps; i++) await step();
  return /** @type {typeof import("heddle")} */ (await import(entry)).memory();
}
