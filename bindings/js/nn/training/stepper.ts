// A trainer's steps, on one batch or on several, and its evaluations.

import { checkSignal } from "../../base/check.js";
import type { Device } from "../../base/device.js";
import { HeddleError } from "../../base/error.js";
import type { Value } from "../../builder/value.js";
import { currentEngine } from "../../engine/engine.js";
import { init } from "../../engine/init.js";
import type { Variable } from "../../graph/variable.js";
import { tensor } from "../../tensor/tensor.js";
import { whileClaimed } from "../claims.js";
import { type Fed, snapshot } from "../data.js";
import { publish } from "../dynamic/history.js";
import { Pass } from "../mode.js";
import type { AnyModule } from "../module.js";
import { DEVICE, idOf, PROGRAM, Survey } from "../survey.js";
import { Cache } from "../tracing/cache.js";
import { Plan } from "../tracing/plan.js";
import type { Patterns } from "../tracing/shapes.js";
import { planIn } from "../tracing/stage.js";
import { Tracer } from "../tracing/tracer.js";
import type { Batch } from "./batches.js";
import { GradientSums } from "./gradient-sums.js";
import {
  type AnyLoss,
  joined,
  type Measure,
  NO_MEASURE,
  Objective,
  type Run,
} from "./objective.js";
import type { Progress } from "./progress.js";
import {
  gradientsOf,
  ifFinite,
  isFloat,
  NOT_FINITE,
  type Updates,
  workingDType,
} from "./updates.js";

/** What a step takes as it was when it was asked for. */
export interface Step {
  readonly batches: readonly Batch<Fed>[];
  /** Whether gradients are summed in one plan and applied in another. If not, there is one batch. */
  readonly accumulates: boolean;
  readonly lr: number;
  readonly signal: AbortSignal | undefined;
}

/** A step's loss, and where training stands after it. */
interface Outcome {
  readonly measure: Measure;
  readonly progress: Progress;
}

/** Takes a trainer's steps, one at a time, and keeps their plans. */
export class Stepper {
  readonly #module: AnyModule;
  readonly #updates: Updates;
  readonly #device: Device | undefined;
  readonly #training: Objective;
  readonly #evaluation: Objective;
  /** Apart from those of training, so that evaluating never changes how a step rounds. */
  #evaluatedPatterns: Patterns = {};
  readonly #sums = new GradientSums();
  /** The plan that applies the sums. */
  readonly #applying = new Cache<Plan>(1);
  /** The module's, as the plans know it. */
  #revision = "";

  constructor(module: AnyModule, loss: AnyLoss, updates: Updates, device: Device | undefined) {
    this.#module = module;
    this.#updates = updates;
    this.#device = device;
    this.#training = new Objective(module, loss);
    this.#evaluation = new Objective(module, loss);
  }

  /** Takes a step with the module as it is now. */
  async take(step: Step, progress: Progress): Promise<Outcome> {
    const { seed, steps } = progress;
    try {
      return await this.#withModule(step, async (survey, batches) => {
        const weights = [...survey.parameters().values()].filter(isFloat);
        if (weights.length === 0) {
          throw new HeddleError("invalid-argument", "the module has no parameters to train");
        }
        const key = [seed, Math.floor(seed / 2 ** 32), steps];
        const run = this.#runOf(true, key, progress.patterns, step.signal);
        const measure = await (step.accumulates
          ? this.#accumulate(batches, weights, step.lr, run)
          : this.#descend(batches[0]!, weights, step.lr, run));
        publish(run.events);
        return { measure, progress: { ...progress, steps: steps + 1, patterns: run.patterns } };
      });
    } catch (error) {
      if (!(error instanceof HeddleError && error.message.includes(NOT_FINITE))) throw error;
      const message = `step ${steps + 1} has a loss or a gradient that is NaN or infinite, so it changed nothing: check its data, or lower the learning rate`;
      throw new HeddleError("invalid-argument", message);
    }
  }

  /** The loss in inference. */
  evaluate(step: Step): Promise<Measure> {
    return this.#withModule(step, async (_, [batch]) => {
      const run = this.#runOf(false, [0], this.#evaluatedPatterns, step.signal);
      const measure = await this.#evaluation.measure(batch!, run);
      this.#evaluatedPatterns = run.patterns;
      return measure;
    });
  }

  /** Drops the plans. */
  dispose(): void {
    for (const part of [this.#training, this.#evaluation, this.#sums]) part.dispose();
    this.#applying.clear();
  }

  /** Drops what a change of the module has outdated. Work that runs several plans holds on to it. */
  async #withModule<T>(
    { batches, accumulates, signal }: Step,
    work: (survey: Survey, batches: Step["batches"]) => Promise<T>,
  ): Promise<T> {
    checkSignal(signal);
    if (!currentEngine()) await init();
    const survey = new Survey([this.#module]);
    if (survey.revision !== this.#revision) {
      this.#revision = survey.revision;
      this.dispose();
      this.#updates.prune((weight) => survey.variables.has(weight));
    }
    if (this.#module[PROGRAM]().whole && !accumulates) return work(survey, batches);
    const copies = snapshot(batches);
    return whileClaimed(survey.modules, () => work(survey, copies));
  }

  #runOf(isTraining: boolean, key: number[], patterns: Patterns, signal: Run["signal"]): Run {
    const pass = new Pass(this.#module, isTraining);
    const device = this.#device ?? this.#module[DEVICE];
    return { pass, device, key, signal, patterns: { ...patterns }, events: [] };
  }

  /** Forward, backward and update, in one plan. */
  #descend(batch: Batch<Fed>, weights: Variable[], lr: number, run: Run): Promise<Measure> {
    const dtype = workingDType(weights);
    const add = (b: Tracer, { loss }: Measure<Value>) => {
      const gradients = gradientsOf(b, loss, weights);
      this.#updates.assign(b, gradients, b.input("lr", { dtype, shape: [] }));
      b.commit();
      return ifFinite(b, loss, gradients);
    };
    const id = [weights.map(idOf), this.#updates.settings];
    const extension = { id, feeds: { lr: tensor(lr, [], dtype) }, add };
    return this.#training.measure(batch, { ...run, extension });
  }

  /** Each batch's run updates the buffers, so a step that fails has to put them back. */
  async #accumulate(
    batches: Step["batches"],
    weights: Variable[],
    lr: number,
    run: Run,
  ): Promise<Measure> {
    const add = (b: Tracer, { loss, share }: Measure<Value>) => {
      const gradients = gradientsOf(b, loss, weights);
      this.#sums.add(b, gradients, share);
      b.commit();
      return ifFinite(b, loss, gradients);
    };
    const extension = { id: weights.map(idOf), feeds: {}, add };
    const { buffers } = run.pass.during(() => new Survey([this.#module]));
    const before = await Promise.all(buffers.map((buffer) => buffer.read()));
    try {
      let total = NO_MEASURE;
      for (const [i, batch] of batches.entries()) {
        const key = [...run.key, i];
        total = joined(total, await this.#training.measure(batch, { ...run, key, extension }));
      }
      await this.#applySums(lr, total.share, run);
      return total;
    } catch (error) {
      for (const [i, buffer] of buffers.entries()) buffer.write(before[i]!);
      this.#sums.reset();
      throw error;
    }
  }

  async #applySums(lr: number, total: number, { device, signal }: Run): Promise<void> {
    const { weights } = this.#sums;
    const scalar = { dtype: workingDType(weights), shape: [] };
    const id = JSON.stringify([weights.map(idOf), this.#updates.settings, device]);
    const plan = planIn(this.#applying, id, () => {
      const b = new Tracer({ buffers: [], keepsHistory: false });
      try {
        const rate = b.input("lr", scalar);
        this.#updates.assign(b, this.#sums.take(b, b.input("total", scalar)), rate);
        b.commit();
        return new Plan(b, { rate }, device);
      } finally {
        b.dispose();
      }
    });
    const feeds = { lr: tensor(lr, [], scalar.dtype), total: tensor(total, [], scalar.dtype) };
    await plan.run(feeds, signal, []);
  }
}
