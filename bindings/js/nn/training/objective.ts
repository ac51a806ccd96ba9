// The loss of a module on a batch: finding the batch's path, compiling its plan, and running that.

import { callUser, refuse, show } from "../../base/check.js";
import type { Device } from "../../base/device.js";
import { HeddleError } from "../../base/error.js";
import { Value } from "../../builder/value.js";
import type { InputSpec } from "../../tensor/spec.js";
import type { Tensor } from "../../tensor/tensor.js";
import { type Data, type Fed, kindOf, leavesOf, type Tree } from "../data.js";
import type { Event } from "../dynamic/history.js";
import type { Pass } from "../mode.js";
import type { AnyModule } from "../module.js";
import { PROGRAM } from "../survey.js";
import { Cache } from "../tracing/cache.js";
import { Fragment } from "../tracing/fragment.js";
import { keyTensor, Plan } from "../tracing/plan.js";
import { coveringSpecs, type Patterns, SizeNeeds } from "../tracing/shapes.js";
import { planIn } from "../tracing/stage.js";
import { KEY, Tracer } from "../tracing/tracer.js";
import { traceReading } from "../tracing/user-code.js";
import type { Batch } from "./batches.js";
import { divisors, type Loss } from "./losses.js";
import { onlyPath, type Path, rehearse } from "./path.js";
import { cast, isFloat } from "./updates.js";

/** Each path that JavaScript conditions take has a plan, and each plan has its working memory. */
const CACHED_PLANS = 32;

const NAME = "the loss";

/** A loss, whatever it takes. */
export type AnyLoss = Loss<Data<Value>, Data<Value>>;

/** The loss of some examples, and how much it counts in a mean with the losses of others. */
export type Measure<T = number> = { readonly loss: T; readonly share: T };

/** The measure of the examples of both. */
export function joined(a: Measure, b: Measure): Measure {
  if (a.share === 0 || b.share === 0) return a.share === 0 ? b : a;
  const share = a.share + b.share;
  return { loss: (a.loss * a.share + b.loss * b.share) / share, share };
}

/** The measure of no examples. */
export const NO_MEASURE: Measure = { loss: 0, share: 0 };

/** How to run a batch. */
export interface Run {
  readonly pass: Pass;
  readonly device: Device;
  readonly key: readonly number[];
  readonly signal: AbortSignal | undefined;
  /** Is updated to cover the batch. */
  readonly patterns: Patterns;
  /** Receives what happened on the way. */
  readonly events: Event[];
  /** Adds what the plan does besides measuring, and gives the loss. `id` tells such additions apart. */
  readonly extension?: {
    readonly id: unknown;
    readonly feeds: Record<string, Tensor>;
    add(b: Tracer, measure: Measure<Value>): Value;
  };
}

/** Runs batches through a module and a loss, and keeps the plans. */
export class Objective {
  readonly #module: AnyModule;
  readonly #loss: AnyLoss;
  readonly #plans = new Cache<Plan>(CACHED_PLANS);
  readonly #needsSizes = new SizeNeeds();

  constructor(module: AnyModule, loss: AnyLoss) {
    this.#module = module;
    this.#loss = loss;
  }

  /** If the module is one stage, the batch is read before this returns. */
  async measure(batch: Batch<Fed>, run: Run): Promise<Measure> {
    const { pass, device, key, signal, patterns, extension } = run;
    const program = this.#module[PROGRAM]();
    const path = program.whole
      ? onlyPath(program.whole, batch.input, pass)
      : await rehearse(program, batch.input, run);

    // The loss may call a module that is not on the path, so the modes of all of them count.
    const settings = JSON.stringify([path.id(), pass.id, device, extension?.id]);
    const planFor = (specs: Tree<InputSpec>) =>
      planIn(this.#plans, settings + JSON.stringify(specs), () => this.#compile(path, specs, run));
    const plan = this.#needsSizes.trace(NAME, this.#specsFor(batch, patterns), batch, planFor);
    const events: Event[] = [];
    const feeds = { ...batch, ...extension?.feeds, [KEY]: keyTensor(key) };
    const { loss, share } = await plan.run(feeds, signal, events);
    for (const event of path.events ?? events) run.events.push(event);
    return { loss: loss!.toArray() as number, share: share!.toArray() as number };
  }

  /** Drops the plans. */
  dispose(): void {
    this.#plans.clear();
    this.#needsSizes.clear();
  }

  /** Once a size is free, the plans that fix it would only hold on to their packed weights. */
  #specsFor(batch: Batch<Fed>, patterns: Patterns): Tree<InputSpec> {
    const kind = kindOf(batch);
    const before = patterns[kind];
    const specs = coveringSpecs(patterns, batch);
    const isWider = before && JSON.stringify(before) !== JSON.stringify(patterns[kind]);
    if (isWider && !this.#needsSizes.has(NAME)) this.#plans.clear();
    return specs;
  }

  #compile(path: Path, specs: Tree<InputSpec>, { pass, device, extension }: Run): Plan {
    const effects = { buffers: [], keepsHistory: true };
    const objective = new Fragment(NAME, specs, effects, (b, batch) => {
      const { input, target } = batch as Batch<Value>;
      const prediction = path.replay(b, input);
      const loss = pass.duringCallback(() => this.#lossOf(b, prediction, target));
      const first = leavesOf(batch)[0]!;
      const share = divisors.get(loss) ?? (first.dims?.length ? b.dim(first, 0) : b.constant(1));
      // In a narrower dtype, the loss that is reported would be rounded to three digits.
      const dtype = loss.dtype === "float64" ? loss.dtype : "float32";
      return { loss: cast(b, loss, dtype), share: cast(b, share, dtype) };
    });
    const b = new Tracer(effects);
    try {
      const measure = objective.apply(b, b.inputs(specs, ""), b.key) as Measure<Value>;
      const loss = extension?.add(b, measure) ?? measure.loss;
      return new Plan(b, { ...measure, loss }, device);
    } finally {
      b.dispose();
      objective.dispose();
    }
  }

  #lossOf(b: Tracer, prediction: Tree<Value>, target: Tree<Value>): Value {
    const build = () => this.#loss(b, prediction as Data<Value>, target as Data<Value>);
    const loss = traceReading([this.#module], () => callUser(NAME, build));
    if (!(loss instanceof Value) || !isFloat(loss)) {
      refuse("what the loss returns", "a Value of floats", loss);
    }
    if (loss.dims?.length === 0) return loss;
    if (loss.dims?.every((size) => size === 1) ?? true) return b.reshape(loss, []);
    const message = `the loss must be one number, not ${show(loss.dims)}: take its reduceMean`;
    throw new HeddleError("shape-mismatch", message);
  }
}
