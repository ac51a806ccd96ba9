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
import type { DeviceTensor } from "../../session/device-tensor.js";
import { nextWord, randomWords } from "../../tensor/fill.js";
import type { Tensor } from "../../tensor/tensor.js";
import { awaitUser } from "../check.js";
import { Claims } from "../claims.js";
import {
  checkFed,
  type Data,
  type Fed,
  type Like,
  leavesOf,
  mapTree,
  snapshot,
  type Tree,
} from "../data.js";
import { BatchNorm } from "../layers/normalization.js";
import { Pass } from "../mode.js";
import { type AnyModule, Module } from "../module.js";
import { frozen, isParameter, Survey } from "../survey.js";
import { countExamples, fingerprintOf, orderOf, pickExamples } from "./batches.js";
import { PROGRESS_ENTRY, stateEntry } from "./entries.js";
import type { Loss } from "./losses.js";
import { Optimizer } from "./optimizers.js";
import { type Progress, progressEntry, readProgress, resumes } from "./progress.js";
import { type AnyLoss, type Batch, type Step, Stepper } from "./stepper.js";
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

/** What `fit` reports after each step. */
export interface FitProgress {
  /** Counts from 0. */
  readonly epoch: number;
  /** The number of steps that the trainer has taken, this one included. */
  readonly step: number;
  readonly loss: number;
}

/** How to go through a data set. */
export interface FitOptions {
  /** In all: a fit that resumes has had some already. The default is 1. */
  epochs?: number;
  /**
   * The default is 32. An epoch's last batch may be smaller. With a batch norm in training, one example
   * that is left over joins the batch before it.
   */
  batchSize?: number;
  /** Whether each epoch has the examples in a new random order. The default is true. */
  shuffle?: boolean;
  /** Is awaited after each step. It may save, and change the learning rate. */
  onProgress?: (progress: FitProgress) => unknown;
  signal?: AbortSignal;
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
   * steps that overlap take turns. One that fails or is aborted changes nothing.
   */
  async step(
    x: Like<Input, Tensor | DeviceTensor>,
    y: Like<Target, Tensor | DeviceTensor>,
    options: StepOptions = {},
  ): Promise<number> {
    const { signal } = checkOptions("step", options, ["signal"]);
    const step = this.#prepare(this.#checkBatch(x, y), signal);
    return this.#queue.add(() => this.#take(step), signal);
  }

  /**
   * Goes through a data set, whose examples lie along the first axis of each tensor. It goes on from
   * where an interrupted fit or a loaded checkpoint stands, if that is in the same data and short of
   * `epochs`. Otherwise it starts at epoch 0.
   */
  async fit(
    x: Like<Input, Tensor>,
    y: Like<Target, Tensor>,
    options: FitOptions = {},
  ): Promise<void> {
    checkOptions("fit", options, ["epochs", "batchSize", "shuffle", "onProgress", "signal"]);
    const { epochs = 1, batchSize = 32, shuffle = true, onProgress, signal } = options;
    checkInteger("fit: epochs", epochs, 0);
    checkInteger("fit: batchSize", batchSize, 1);
    checkFlag("fit: shuffle", shuffle);
    if (onProgress !== undefined && typeof onProgress !== "function") {
      refuse("fit: onProgress", "a function", onProgress);
    }
    const data = this.#checkBatch(x, y);
    const count = countExamples(data);
    const fingerprint = fingerprintOf(data as Batch<Tensor>);
    // A load that was not awaited comes first.
    await this.#queue.add(() => checkSignal(signal));
    if (this.#fitState === "running") {
      throw new HeddleError(
        "invalid-argument",
        "this Trainer is already in a fit: await that first",
      );
    }
    const isResumed = this.#fitState === "idle" && resumes(this.#progress, fingerprint, epochs);
    // The first step records this, so that a fit which fails at once leaves the position as it was.
    let start: Partial<Progress> = {
      data: fingerprint,
      goal: epochs,
      ...(!isResumed && { epoch: 0, offset: 0 }),
    };

    this.#fitState = "running";
    let shuffled = { id: "", order: orderOf(count) };
    try {
      for (;;) {
        const { seed, passes, epoch, offset: taken } = { ...this.#progress, ...start };
        if (epoch >= epochs) break;
        // A checkpoint with no fingerprint may be from a larger data set.
        const offset = taken < count ? taken : 0;
        const id = `${seed} ${passes}`;
        if (shuffle && shuffled.id !== id) {
          shuffled = { id, order: orderOf(count, randomWords(seed, passes)) };
        }
        const leavesOne = batchSize > 1 && offset + batchSize === count - 1;
        const end = leavesOne && this.#trainsBatchNorm() ? count : offset + batchSize;
        const picks = shuffled.order.subarray(offset, end);
        const batch = mapTree(data, (leaf: Fed) => pickExamples(leaf as Tensor, picks));
        const step = this.#prepare(batch as Batch<Fed>, signal);
        const next =
          end < count ? { offset: end } : { offset: 0, epoch: epoch + 1, passes: passes + 1 };
        const loss = await this.#queue.add(() => this.#take(step, { ...start, ...next }), signal);
        start = {};
        await awaitUser("onProgress", () =>
          onProgress?.({ epoch, step: this.#progress.steps, loss }),
        );
        await nextSlice();
      }
      this.#progress.goal = undefined;
      this.#fitState = "finished";
    } catch (error) {
      this.#fitState = "idle";
      throw error;
    }
  }

  /**
   * All that resuming needs, in safetensors: every variable of the module, the optimiser's state and
   * learning rate, the random state, and the position in `fit`. `trainableOnly` leaves out frozen weights.
   */
  async save(options: { trainableOnly?: boolean } = {}): Promise<Uint8Array> {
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

  #checkBatch(x: unknown, y: unknown): Batch<Fed> {
    const input = checkFed("the input", x as Tree<Fed>);
    return { input, target: checkFed("the target", y as Tree<Fed>) };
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

  #prepare(batch: Batch<Fed>, signal: AbortSignal | undefined): Step {
    this.#expectAlive();
    checkSignal(signal);
    if (leavesOf(batch)[0]?.shape[0] === 0) {
      throw new HeddleError("shape-mismatch", "a batch with no examples has no mean loss");
    }
    const beginsNow = this.#queue.isEmpty && currentEngine();
    return { batch: beginsNow ? batch : snapshot(batch), lr: this.optimizer.lr, signal };
  }

  /** `next` is the position in a fit after this step. */
  async #take(step: Step, next: Partial<Progress> = {}): Promise<number> {
    const { loss, progress } = await this.#stepper.take(step, this.#progress);
    this.#progress = { ...progress, ...next };
    return loss;
  }
}
