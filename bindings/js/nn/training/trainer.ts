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

/** The options of a {@link Trainer}. */
export interface TrainerOptions<
  Output extends Data<Value> = Value,
  Target extends Data<Value> = Value,
> {
  /** The loss to minimise, such as {@link crossEntropy} or {@link mseLoss}. */
  loss: Loss<Output, Target>;
  /** The optimiser that updates the weights, such as `new Adam()`. */
  optimizer: Optimizer;
  /** Where to train. The default is the module's device. */
  device?: Device;
}

/** The options of a trainer's `step`. */
export interface StepOptions {
  /** Cancels the work. With a signal, it yields to the event loop as it goes. */
  signal?: AbortSignal;
}

/** The options of a trainer's `evaluate`. */
export interface EvaluateOptions extends StepOptions {
  /** The number of examples that run at once. The default is 32. */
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

/**
 * Trains a module's parameters. The forward pass, the gradients and the update are compiled
 * together, and a step that fails changes nothing.
 *
 * @example
 * ```ts
 * const net = new Sequential(new Linear(2, 8), new Tanh(), new Linear(8, 2));
 * const trainer = new Trainer(net, { loss: crossEntropy, optimizer: new Adam({ lr: 0.05 }) });
 * const points = tensor([[0, 0], [0, 1], [1, 0], [1, 1]]);
 * const labels = tensor([0, 1, 1, 0], [4], "int32");
 * const { epochs } = await trainer.fit(points, labels, { epochs: 200 });
 * ```
 */
export class Trainer<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
  Target extends Data<Value> = Value,
> extends Resource {
  /** The module that is trained. */
  readonly module: Module<Input, Output>;
  /** The optimiser. Set its `lr` to change the learning rate. */
  readonly optimizer: Optimizer;
  readonly #updates: Updates;
  readonly #stepper: Stepper;
  readonly #queue = new Queue();
  readonly #claims = new Claims();
  #progress: Progress;
  #fitState: "idle" | "running" | "finished" = "idle";
  #isDisposed = false;

  /**
   * Makes a trainer. It draws its random state now, so call `manualSeed` first for repeatable
   * training.
   */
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
   * Trains on one batch, and resolves to the loss from before the update. The batch is copied
   * before this returns, and overlapping steps are queued.
   *
   * It fails if the loss or a gradient is NaN or infinite. A step that fails or is aborted changes
   * nothing.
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
   * Trains on a data set for some epochs, and resolves to the loss of each. `x` has the inputs and
   * `y` the targets, with the examples along the first axis of each tensor.
   *
   * After an interrupted fit or a loaded checkpoint, it resumes where that stopped, if the data is
   * the same and `epochs` has not been reached. Otherwise it starts at epoch 0.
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

  /** Returns the mean loss over a data set, in inference mode. It changes nothing. */
  evaluate(
    x: Like<Input, Tensor | OrtTensor>,
    y: Like<Target, Tensor | OrtTensor>,
    options?: EvaluateOptions,
  ): Promise<number>;
  /** Returns the mean loss over the batches that `batches(0)` returns, in inference mode. */
  evaluate(batches: Batches<Input, Target>, options?: StepOptions): Promise<number>;
  async evaluate(x: unknown, y?: unknown, last?: EvaluateOptions): Promise<number> {
    const isStream = typeof x === "function";
    const [options = {}] = [isStream ? (y as typeof last) : last];
    checkOptions("evaluate", options, isStream ? ["signal"] : ["signal", "batchSize"]);
    const data = heldOut("evaluate: batches", isStream ? x : [x, y], options.batchSize);
    return this.#meanLoss(data, 0, options.signal);
  }

  /**
   * Returns a checkpoint to resume from, as the bytes of a safetensors file. It has every variable
   * of the module, the optimiser's state and learning rate, the random state, and the position in
   * `fit`. `trainableOnly` leaves out the frozen weights.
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
   * Restores a checkpoint from {@link save}, once the queued steps have finished. Frozen weights
   * that the file lacks keep their values. If it does not fit this trainer, it fails and nothing
   * changes.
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

  /**
   * Frees the compiled steps and the optimiser's state, once the queued steps have finished. The
   * module stays usable.
   */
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
