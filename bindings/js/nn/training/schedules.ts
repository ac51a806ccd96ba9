// Learning rates that change from step to step.

import { checkInteger, checkOptions } from "../../base/check.js";
import { checkAmount } from "../check.js";

/**
 * A learning-rate schedule. It gets the number of steps that the trainer has taken, and returns the
 * rate for the next one.
 */
export type Schedule = (step: number) => number;

/** The options of {@link warmupCosine}. */
export interface WarmupCosineOptions {
  /** The peak learning rate. */
  lr: number;
  /** The number of steps that it takes to reach the peak. The default is 0. */
  warmup?: number;
  /** The total number of steps, after which the rate is 0. */
  steps: number;
}

/**
 * Makes a schedule whose rate rises linearly from 0, and then falls to 0 along a cosine, like
 * transformers' `get_cosine_schedule_with_warmup`. Pass it to a trainer's `fit` as `schedule`.
 */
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
