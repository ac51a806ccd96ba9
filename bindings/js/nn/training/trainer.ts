// Training a module: steps, epochs and checkpoints.

import { checkFlag, checkInteger, checkOptions, checkSignal, refuse } from "../../base/check.js";
import { checkDevice, type Device } from "../../base/device.js";
import { HeddleError } from "../../base/error.js";
import { nextSlice, Queue } from "../../base/schedule.js";
import type { Value } from "../../builder/value.js";
import { currentEngine } from "../../engine/engine.js";
import { failDisposed, Resource } from "../../engine/owned.js";
import type { Variable } from "../../graph/variable.js";
import {
  expectMatched,
  loadVariables,
  matchEntries,
  type NamedVariables,
  saveVariables,
} from "../../io/checkpoint.js";
import { SafetensorsReader } from "../../io/safetensors.js";
import { nextWord } from "../../tensor/fill.js";
import type { OrtTensor, Tensor } from "../../tensor/tensor.js";
import { Claims } from "../claims.js";
import { type AnyTensor, type Data, type Fed, type Like, leavesOf, snapshot } from "../data.js";
import { BatchNorm } from "../layers/normalization.js";
import { Pass } from "../mode.js";
import { type AnyModule, Module } from "../module.js";
import { frozen, isParameter, Survey } from "../survey.js";
import {
  type Batch,
  type Batches,
  checkBatch,
  type DataSet,
  slicesOf,
  streamOf,
} from "./batches.js";
import { PROGRESS_ENTRY, stateEntry } from "./entries.js";
import { Fit, type FitOptions, type FitResult, type Learner } from "./fit.js";
import type { Loss } from "./losses.js";
import { type AnyLoss, joined, type Measure, NO_MEASURE } from "./objective.js";
import { Optimizer } from "./optimizers.js";
import { type Progress, progressEntry, readProgress, resumes } from "./progress.js";
import { type Step, Stepper } from "./stepper.js";
import { isFloat, Updates } from "./updates.js";

/** How to train. */
export interface TrainerOptions<
  Output extends Data<Value> = Value,
  Target extends Data<Value> = Value,
> {
  loss: Loss<Output, Target>;
  optimizer: Optimizer;
  /** The default is the module's. */
  device?: Device;
}

/** For a trainer's `step`. */
export interface StepOptions {
  /** Lets the event loop in, and stops the step when it is aborted. */
  signal?: AbortSignal;
}

/** For a trainer's `evaluate`. */
export interface EvaluateOptions extends StepOptions {
  /** For tensors: how many examples run at once. The default is 32. */
  batchSize?: number;
}

const FIT_OPTIONS = [
  "epochs",
  "accumulate",
  "schedule",
  "validation",
  "onProgress",
  "signal",
] as const;
const BATCH_SIZE = 32;

/** The data set of an evaluation, which `what` names. */
function heldOut(what: string, data: unknown, batchSize = BATCH_SIZE): DataSet {
  if (typeof data === "function") return streamOf(what, data as Batches);
  if (!Array.isArray(data) || data.length !== 2) refuse(what, "[x, y] or a function", data);
  checkInteger("batchSize", batchSize, 1);
  return slicesOf(checkBatch(data[0], data[1]), { batchSize, shuffle: false });
}

/** Trains a module, whatever mode it was left in. A step is one compiled plan, and all or nothing. */
export class Trainer<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
  Target extends Data<Value> = Value,
> extends Resource {
  readonly module: Module<Input, Output>;
  readonly optimizer: Optimizer;
  readonly #updates: Updates;
  readonly #stepper: Stepper;
  readonly #queue = new Queue();
  readonly #claims = new Claims();
  #progress: Progress;
  #fitState: "idle" | "running" | "finished" = "idle";
  #isDisposed = false;

  /** Its random state is drawn now, so `manualSeed` comes first. */
  constructor(module: Module<Input, Output>, options: TrainerOptions<Output, Target>) {
    super();
    if (!(module instanceof Module)) refuse("what is trained", "a Module", module);
    checkOptions("Trainer", options, ["loss", "optimizer", "device"]);
    const { loss, optimizer, device } = options;
    if (typeof loss !== "function") refuse("Trainer: loss", "a function", loss);
    if (!(optimizer instanceof Optimizer)) refuse("Trainer: optimizer", "an Optimizer", optimizer);
    if (device !== undefined) checkDevice(device);
    // This fails if the module was disposed.
    module.parameters();
    this.module = module;
    this.optimizer = optimizer;
    this.#updates = new Updates(optimizer);
    this.#stepper = new Stepper(module as AnyModule, loss as AnyLoss, this.#updates, device);
    this.#claims.hold([module]);
    const seed = nextWord() * 2 ** 21 + (nextWord() >>> 11);
    this.#progress = { seed, steps: 0, passes: 0, epoch: 0, offset: 0, patterns: {} };
  }

  /**
   * Takes one step, and gives the loss from before it. The batch is read before this returns, and
   * steps that overlap take turns. One that fails or is aborted changes nothing. It fails if the
   * loss or a gradient is NaN or infinite.
   */
  async step(
    x: Like<Input, AnyTensor>,
    y: Like<Target, AnyTensor>,
    options: StepOptions = {},
  ): Promise<number> {
    const { signal } = checkOptions("step", options, ["signal"]);
    const step = this.#prepare([checkBatch(x, y)], signal);
    return (await this.#queue.add(() => this.#take(step), signal)).loss;
  }

  // This overload comes first so that TypeScript reads `[x, y]` in an inline function as a pair.
  /**
   * Trains on the batches that a function returns for each epoch. To resume an interrupted fit, the
   * function must return the same batches for the same epoch.
   */
  fit(
    batches: Batches<Input, Target>,
    options?: Omit<FitOptions<Input, Target>, "batchSize" | "shuffle">,
  ): Promise<FitResult>;
  /**
   * Goes through a data set, whose examples lie along the first axis of each tensor. It goes on from
   * where an interrupted fit or a loaded checkpoint stands, if that is in the same data and short of
   * `epochs`. Otherwise it starts at epoch 0.
   */
  fit(
    x: Like<Input, Tensor | OrtTensor>,
    y: Like<Target, Tensor | OrtTensor>,
    options?: FitOptions<Input, Target>,
  ): Promise<FitResult>;
  async fit(x: unknown, y?: unknown, last?: FitOptions<Input, Target>): Promise<FitResult> {
    const isStream = typeof x === "function";
    const [options = {}] = [isStream ? (y as typeof last) : last];
    checkOptions("fit", options, isStream ? FIT_OPTIONS : [...FIT_OPTIONS, "batchSize", "shuffle"]);
    const { batchSize = BATCH_SIZE, shuffle = true, validation, signal } = options;
    checkInteger("fit: batchSize", batchSize, 1);
    checkFlag("fit: shuffle", shuffle);
    const learner: Learner = {
      progress: () => this.#progress,
      moveTo: (position) => Object.assign(this.#progress, position),
      step: (batches, lr, next) => {
        if (lr !== undefined) this.optimizer.lr = lr;
        const step = { ...this.#prepare(batches, signal), accumulates: fit.accumulate > 1 };
        return this.#queue.add(() => this.#take(step, next), signal);
      },
    };
    if (validation !== undefined) {
      const data = heldOut("fit: validation", validation, batchSize);
      learner.validate = (epoch) => this.#meanLoss(data, epoch, signal);
    }
    const fit = new Fit(learner, options);
    const data = isStream
      ? streamOf("fit: batches", x as Batches)
      : slicesOf(checkBatch(x, y), { batchSize, shuffle }, () => this.#trainsBatchNorm());
    // A load that was not awaited comes first.
    await this.#queue.add(() => checkSignal(signal));
    if (this.#fitState === "running") {
      const message = "this Trainer is already in a fit: await that first";
      throw new HeddleError("invalid-argument", message);
    }
    const isResumed =
      this.#fitState === "idle" && resumes(this.#progress, data.fingerprint, fit.epochs);
    this.#fitState = "running";
    try {
      const result = await fit.run(data, isResumed);
      this.#progress.goal = undefined;
      this.#fitState = "finished";
      return result;
    } catch (error) {
      this.#fitState = "idle";
      throw error;
    }
  }

  /** The mean loss of a data set, in inference. It changes nothing. */
  evaluate(
    x: Like<Input, Tensor | OrtTensor>,
    y: Like<Target, Tensor | OrtTensor>,
    options?: EvaluateOptions,
  ): Promise<number>;
  /** The same for the batches that a function gives for epoch 0. */
  evaluate(batches: Batches<Input, Target>, options?: StepOptions): Promise<number>;
  async evaluate(x: unknown, y?: unknown, last?: EvaluateOptions): Promise<number> {
    const isStream = typeof x === "function";
    const [options = {}] = [isStream ? (y as typeof last) : last];
    checkOptions("evaluate", options, isStream ? ["signal"] : ["signal", "batchSize"]);
    const data = heldOut("evaluate: batches", isStream ? x : [x, y], options.batchSize);
    return this.#meanLoss(data, 0, options.signal);
  }

  /**
   * All that resuming needs, in safetensors: every variable of the module, the optimiser's state and
   * learning rate, the random state, and the position in `fit`. `trainableOnly` leaves out frozen weights.
   */
  async save(options: { trainableOnly?: boolean } = {}): Promise<Uint8Array<ArrayBuffer>> {
    this.#expectAlive();
    const { trainableOnly = false } = checkOptions("save", options, ["trainableOnly"]);
    checkFlag("save: trainableOnly", trainableOnly);
    return this.#queue.add(() => {
      const { lr } = this.optimizer;
      const progress = progressEntry({ ...this.#progress, lr, collections: true });
      const { variables } = new Survey([this.module as AnyModule]);
      const kept = [...variables].filter(([variable]) => !(trainableOnly && frozen.has(variable)));
      // A shared weight's state is written once, under its first name.
      const states = this.#statesOf(kept).map(([state, [name]]) => [state, [name!]] as const);
      return saveVariables([...kept, ...states], [progress]);
    });
  }

  /**
   * Goes back to what {@link save} gave. If that does not fit this trainer, nothing changes. Frozen
   * weights that it lacks stay as they are. The bytes are read after the steps that are queued.
   */
  async load(bytes: ArrayBufferView | ArrayBuffer): Promise<void> {
    this.#expectAlive();
    return this.#queue.add(() => {
      const file = new SafetensorsReader(bytes);
      const { lr, collections, ...progress } = readProgress(file);
      const { variables, collected } = new Survey([this.module as AnyModule]);
      const mayLack = (variable: Variable) =>
        frozen.has(variable) || (!collections && collected.has(variable));
      const withStates = (named: NamedVariables) => [...named, ...this.#statesOf(named)];
      const all = withStates([...variables]);
      const required = withStates([...variables].filter(([variable]) => !mayLack(variable)));
      const entries = file.names().filter((name) => name !== PROGRESS_ENTRY);
      expectMatched({
        missing: matchEntries(required, entries).missing,
        unexpected: matchEntries(all, entries).unexpected,
      });
      loadVariables(all, file);
      this.#progress = progress;
      this.optimizer.lr = lr;
      if (this.#fitState === "finished") this.#fitState = "idle";
    });
  }

  /** Frees its plans and the optimiser's state, after the steps that are queued. The module lives on. */
  dispose(): void {
    this.#isDisposed = true;
    void this.#queue.add(() => {
      this.#stepper.dispose();
      this.#updates.prune(() => false);
      this.#claims.hold([]);
    });
  }

  #expectAlive(): void {
    if (this.#isDisposed) failDisposed("Trainer");
  }

  async #meanLoss(data: DataSet, epoch: number, signal: AbortSignal | undefined): Promise<number> {
    let total = NO_MEASURE;
    for await (const { batch } of data.from({ seed: 0, passes: 0, epoch, offset: 0 })) {
      const step = this.#prepare([batch], signal);
      total = joined(total, await this.#queue.add(() => this.#stepper.evaluate(step), signal));
      await nextSlice();
    }
    return total.loss;
  }

  #trainsBatchNorm(): boolean {
    const pass = new Pass(this.module as AnyModule, true);
    const { modules } = new Survey([pass.root]);
    return [...modules].some((module) => module instanceof BatchNorm && pass.trains(module));
  }

  /** The optimiser's state for the parameters among `variables`, under each name of its weight. */
  #statesOf(variables: NamedVariables): NamedVariables {
    const weights = variables.filter(([variable]) => isParameter(variable) && isFloat(variable));
    return weights.flatMap(([weight, names]) =>
      Array.from(this.#updates.stateOf(weight), ([part, state]) => {
        return [state, names.map((name) => stateEntry(name, part))] as const;
      }),
    );
  }

  #prepare(batches: Batch<Fed>[], signal: AbortSignal | undefined): Step {
    this.#expectAlive();
    checkSignal(signal);
    if (batches.some((batch) => leavesOf(batch)[0]?.shape[0] === 0)) {
      throw new HeddleError("shape-mismatch", "a batch with no examples has no mean loss");
    }
    const beginsNow = this.#queue.isEmpty && currentEngine();
    const { lr } = this.optimizer;
    return { batches: beginsNow ? batches : snapshot(batches), accumulates: false, lr, signal };
  }

  /** `next` gives the position in a fit after this step. */
  async #take(step: Step, next?: (measure: Measure) => Partial<Progress>): Promise<Measure> {
    const { measure, progress } = await this.#stepper.take(step, this.#progress);
    this.#progress = { ...progress, ...next?.(measure) };
    return measure;
  }
}
