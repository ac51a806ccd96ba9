// Learning rates that change from step to step.

import { checkInteger, checkOptions } from "../../base/check.js";
import { checkAmount } from "../check.js";

/** Gives a step's learning rate, from the number of steps that the trainer has taken before it. */
export type Schedule = (step: number) => number;

/** For {@link warmupCosine}. */
export interface WarmupCosineOptions {
  /** The highest rate. */
  lr: number;
  /** The step at which the rate is highest. The default is 0. */
  warmup?: number;
  /** The step from which the rate is 0. */
  steps: number;
}

/** A rate that rises in a line from 0, and then falls to 0 along half a cosine, as in transformers. */
export function warmupCosine(options: WarmupCosineOptions): Schedule {
  const {
    lr,
    warmup = 0,
    steps,
  } = checkOptions("warmupCosine", options, ["lr", "warmup", "steps"]);
  checkAmount("warmupCosine: lr", lr);
  checkInteger("warmupCosine: warmup", warmup, 0);
  checkInteger("warmupCosine: steps", steps, Math.max(warmup, 1));
  return (step) => {
    if (step < warmup) return (lr * step) / warmup;
    if (step >= steps) return 0;
    return (lr * (1 + Math.cos((Math.PI * (step - warmup)) / (steps - warmup)))) / 2;
  };
}
