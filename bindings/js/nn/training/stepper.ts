// One step of training: finding its path, compiling its plan, and running that.

import { callUser, checkSignal, refuse, show } from "../../base/check.js";
import type { Device } from "../../base/device.js";
import { HeddleError } from "../../base/error.js";
import { Value } from "../../builder/value.js";
import { currentEngine } from "../../engine/engine.js";
import { init } from "../../engine/init.js";
import type { Variable } from "../../graph/variable.js";
import type { InputSpec } from "../../tensor/spec.js";
import { tensor } from "../../tensor/tensor.js";
import { whileClaimed } from "../claims.js";
import { type Data, type Fed, snapshot, type Tree } from "../data.js";
import { type Event, publish } from "../dynamic/history.js";
import { Pass } from "../mode.js";
import type { AnyModule } from "../module.js";
import { DEVICE, idOf, PROGRAM, Survey } from "../survey.js";
import { Cache } from "../tracing/cache.js";
import { Fragment } from "../tracing/fragment.js";
import { keyTensor, Plan } from "../tracing/plan.js";
import { coveringSpecs, SizeNeeds } from "../tracing/shapes.js";
import { type Program, planIn } from "../tracing/stage.js";
import { KEY, Tracer } from "../tracing/tracer.js";
import { traceReading } from "../tracing/user-code.js";
import type { Loss } from "./losses.js";
import { onlyPath, type Path, rehearse } from "./path.js";
import type { Progress } from "./progress.js";
import { isFloat, type Updates, workingDType } from "./updates.js";

/** Each path that JavaScript conditions take has a plan, and each plan has its working memory. */
const CACHED_PLANS = 32;

/** Some examples, or their specs or values. */
export type Batch<T> = { input: Tree<T>; target: Tree<T> };

/** What a step takes as it was when it was asked for. */
export interface Step {
  readonly batch: Batch<Fed>;
  readonly lr: number;
  readonly signal: AbortSignal | undefined;
}

/** A step's loss, and where training stands after it. */
interface Outcome {
  readonly loss: number;
  readonly progress: Progress;
}

/** A loss, whatever it takes. */
export type AnyLoss = Loss<Data<Value>, Data<Value>>;

/** Takes a trainer's steps, one at a time, and keeps their plans. */
export class Stepper {
  readonly #module: AnyModule;
  readonly #loss: AnyLoss;
  readonly #updates: Updates;
  readonly #device: Device | undefined;
  readonly #plans = new Cache<Plan>(CACHED_PLANS);
  readonly #needsSizes = new SizeNeeds();
  /** The module's, as the plans know it. */
  #revision = "";

  constructor(module: AnyModule, loss: AnyLoss, updates: Updates, device: Device | undefined) {
    this.#module = module;
    this.#loss = loss;
    this.#updates = updates;
    this.#device = device;
  }

  /** Takes a step with the module as it is now. */
  async take(step: Step, progress: Progress): Promise<Outcome> {
    checkSignal(step.signal);
    if (!currentEngine()) await init();
    const survey = new Survey([this.#module]);
    const program = this.#module[PROGRAM]();
    if (program.whole) return this.#run(program, survey, step, progress);
    const copy = { ...step, batch: snapshot(step.batch) };
    return whileClaimed(survey.modules, () => this.#run(program, survey, copy, progress));
  }

  /** Drops the plans. */
  dispose(): void {
    this.#plans.clear();
    this.#needsSizes.clear();
  }

  async #run(program: Program, survey: Survey, step: Step, progress: Progress): Promise<Outcome> {
    const { batch, signal } = step;
    const weights = [...survey.parameters().values()].filter(isFloat);
    if (weights.length === 0) {
      throw new HeddleError("invalid-argument", "the module has no parameters to train");
    }
    if (survey.revision !== this.#revision) {
      this.#revision = survey.revision;
      this.dispose();
      this.#updates.prune((weight) => survey.variables.has(weight));
    }

    const device = this.#device ?? this.#module[DEVICE];
    const { seed, steps } = progress;
    const key = [seed, Math.floor(seed / 2 ** 32), steps];
    const pass = new Pass(this.#module, true);
    const path = program.whole
      ? onlyPath(program.whole, batch.input, pass)
      : await rehearse(program, batch.input, { pass, device, signal, key });

    // The loss may call a module that is not on the path, so the modes of all of them count.
    const ids = [path.id(), pass.id, weights.map(idOf)];
    const settings = JSON.stringify([ids, device, this.#updates.settings]);
    const planFor = (specs: Tree<InputSpec>) => {
      const compile = () => this.#compile(weights, path, pass, specs, device);
      return planIn(this.#plans, settings + JSON.stringify(specs), compile);
    };
    const patterns = { ...progress.patterns };
    const plan = this.#needsSizes.trace("the loss", coveringSpecs(patterns, batch), batch, planFor);
    const lr = tensor(step.lr, [], workingDType(weights));
    const events: Event[] = [];
    const { loss } = await plan.run({ ...batch, lr, [KEY]: keyTensor(key) }, signal, events);

    publish(path.events ?? events);
    return {
      loss: loss!.toArray() as number,
      progress: { ...progress, steps: steps + 1, patterns },
    };
  }

  #compile(
    weights: readonly Variable[],
    path: Path,
    pass: Pass,
    specs: Tree<InputSpec>,
    device: Device,
  ): Plan {
    const effects = { buffers: [], keepsHistory: true };
    const objective = new Fragment("the loss", specs, effects, (b, batch) => {
      const { input, target } = batch as Batch<Value>;
      const prediction = path.replay(b, input);
      return pass.duringCallback(() => this.#lossOf(b, prediction, target));
    });
    const b = new Tracer(effects);
    try {
      const loss = objective.apply(b, b.inputs(specs, ""), b.key) as Value;
      const lr = b.input("lr", { dtype: workingDType(weights), shape: [] });
      this.#updates.assign(b, loss, weights, lr);
      b.commit();
      return new Plan(b, { loss }, device);
    } finally {
      b.dispose();
      objective.dispose();
    }
  }

  #lossOf(b: Tracer, prediction: Tree<Value>, target: Tree<Value>): Value {
    const build = () => this.#loss(b, prediction as Data<Value>, target as Data<Value>);
    const loss = traceReading([this.#module], () => callUser("the loss", build));
    if (!(loss instanceof Value) || !isFloat(loss)) {
      refuse("what the loss returns", "a Value of floats", loss);
    }
    if (loss.dims?.length === 0) return loss;
    if (loss.dims?.every((size) => size === 1) ?? true) return b.reshape(loss, []);
    const message = `the loss must be one number, not ${show(loss.dims)}: take its reduceMean`;
    throw new HeddleError("shape-mismatch", message);
  }
}
