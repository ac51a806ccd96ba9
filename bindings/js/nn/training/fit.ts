// The loop of `fit`: epochs of steps, from any position that a checkpoint may hold.

import { callUser, checkInteger, refuse } from "../../base/check.js";
import { nextSlice } from "../../base/schedule.js";
import type { Value } from "../../builder/value.js";
import type { OrtTensor, Tensor } from "../../tensor/tensor.js";
import { awaitUser, checkAmount } from "../check.js";
import { type Fed, type Like, snapshot } from "../data.js";
import type { Batch, Batches, DataSet, Drawn, Position } from "./batches.js";
import { joined, type Measure, NO_MEASURE } from "./objective.js";
import type { Progress } from "./progress.js";
import type { Schedule } from "./schedules.js";

/** What a trainer's `fit` reports after each step. */
export interface FitProgress {
  /** The current epoch, which counts from 0. */
  readonly epoch: number;
  /** The number of steps that the trainer has taken, this one included. */
  readonly step: number;
  /** The loss of this step. */
  readonly loss: number;
}

/** The options of a trainer's `fit`. */
export interface FitOptions<Input = Value, Target = Value> {
  /**
   * The total number of epochs, including those that a resumed fit has already done. The default is
   * 1.
   */
  epochs?: number;
  /**
   * The number of examples in a batch. The default is 32, and an epoch's last batch may be smaller.
   * If the module trains a batch norm, a single leftover example joins the batch before it.
   */
  batchSize?: number;
  /** Whether to shuffle the examples for each epoch. The default is true. */
  shuffle?: boolean;
  /** The number of batches whose gradients are averaged for each step. The default is 1. */
  accumulate?: number;
  /** Sets the optimiser's learning rate before each step. */
  schedule?: Schedule;
  /** Data to evaluate after each epoch. Its loss is that epoch's `validationLoss`. */
  validation?:
    | readonly [x: Like<Input, Tensor | OrtTensor>, y: Like<Target, Tensor | OrtTensor>]
    | Batches<Input, Target>;
  /**
   * Called after each step. If it returns a promise, training waits for it. It may save a
   * checkpoint, or change the learning rate.
   */
  onProgress?: (progress: FitProgress) => unknown;
  /** Stops training. Calling `fit` again on the same data resumes it. */
  signal?: AbortSignal;
}

/** The losses of one epoch. */
export interface EpochResult {
  /** The mean training loss over the epoch's steps. */
  loss: number;
  /** The mean loss on the `validation` data after the epoch, if there is any. */
  validationLoss?: number;
}

/** What a trainer's `fit` resolves to. */
export interface FitResult {
  /** The losses of each epoch that this call completed. */
  epochs: EpochResult[];
}

/** What a fit needs of its trainer. */
export interface Learner {
  progress(): Progress;
  /** `next` gives the position after the step, from its measure. It is recorded with the step. */
  step(
    batches: Batch<Fed>[],
    lr: number | undefined,
    next: (measure: Measure) => Partial<Progress>,
  ): Promise<Measure>;
  moveTo(position: Partial<Progress>): void;
  validate?(epoch: number): Promise<number>;
}

/** The options that the loop reads. */
type LoopOptions = Pick<FitOptions, "epochs" | "accumulate" | "schedule" | "onProgress">;

function idOf({ seed, passes, epoch, offset }: Position): string {
  return [seed, passes, epoch, offset].join();
}

/** One call of `fit`. */
export class Fit {
  readonly epochs: number;
  readonly accumulate: number;
  readonly #learner: Learner;
  readonly #options: LoopOptions;
  readonly #results: EpochResult[] = [];
  /** The first step records this, so that a fit which fails at once leaves the position as it was. */
  #start: Partial<Progress> = {};

  constructor(learner: Learner, { epochs = 1, accumulate = 1, schedule, onProgress }: LoopOptions) {
    this.epochs = checkInteger("fit: epochs", epochs, 0);
    this.accumulate = checkInteger("fit: accumulate", accumulate, 1);
    this.#learner = learner;
    this.#options = { schedule, onProgress };
    for (const [name, callback] of Object.entries(this.#options)) {
      if (callback === undefined || typeof callback === "function") continue;
      refuse(`fit: ${name}`, "a function", callback);
    }
  }

  async run(data: DataSet, isResumed: boolean): Promise<FitResult> {
    const beginning = { epoch: 0, offset: 0, tally: undefined };
    this.#start = { data: data.fingerprint, goal: this.epochs, ...(!isResumed && beginning) };
    while (this.#position.epoch < this.epochs) await this.#continueEpoch(data);
    return { epochs: this.#results };
  }

  get #position(): Progress {
    return { ...this.#learner.progress(), ...this.#start };
  }

  /** Returns early if a `load` has moved the position. */
  async #continueEpoch(data: DataSet): Promise<void> {
    let position = this.#position;
    const { epoch, passes, tally } = position;
    const nextEpoch = { epoch: epoch + 1, passes: passes + 1, offset: 0, tally: undefined };
    let total = tally ? { loss: tally[0], share: tally[1] } : NO_MEASURE;
    const hasMoved = () => idOf(this.#position) !== idOf(position);

    for await (const group of this.#groupsOf(data.from(position))) {
      if (hasMoved()) return;
      const { end, isLast } = group.at(-1)!;
      await this.#step(group, epoch, (measure) => {
        total = joined(total, measure);
        const within: Partial<Progress> = { offset: end, tally: [total.loss, total.share] };
        const next = isLast ? nextEpoch : within;
        position = { ...position, ...next };
        return next;
      });
    }
    if (hasMoved()) return;
    const { validate } = this.#learner;
    const validationLoss = await validate?.(epoch);
    if (hasMoved()) return;
    this.#learner.moveTo({ ...this.#start, ...nextEpoch });
    this.#start = {};
    this.#results.push({ loss: total.loss, ...(validate && { validationLoss }) });
  }

  /** The batches of each step. A source may reuse its tensors, so those that wait are copied. */
  async *#groupsOf(source: AsyncIterable<Drawn>): AsyncGenerator<Drawn[]> {
    const group: Drawn[] = [];
    for await (const drawn of source) {
      if (group.length + 1 === this.accumulate || drawn.isLast) yield [...group.splice(0), drawn];
      else group.push({ ...drawn, batch: snapshot(drawn.batch) });
    }
    if (group.length > 0) yield group;
  }

  async #step(group: Drawn[], epoch: number, next: Parameters<Learner["step"]>[2]): Promise<void> {
    const { schedule, onProgress } = this.#options;
    const scheduled = schedule && callUser("schedule", () => schedule(this.#position.steps));
    const lr = schedule && checkAmount("what schedule returns", scheduled);
    const batches = group.map(({ batch }) => batch);
    const { loss } = await this.#learner.step(batches, lr, (measure) => ({
      ...this.#start,
      ...next(measure),
    }));
    this.#start = {};
    await awaitUser("onProgress", () => onProgress?.({ epoch, step: this.#position.steps, loss }));
    await nextSlice();
  }
}
