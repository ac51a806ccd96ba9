// The second half of a step: from the loss to new weights and optimiser state.

import type { Value } from "../../builder/value.js";
import type { DType } from "../../dtype.js";
import { ones, zeros } from "../../fill.js";
import { tensor } from "../../tensor.js";
import { Variable } from "../../variable.js";
import type { Tracer } from "../tracing/tracer.js";
import { type Optimizer, STATE_SHAPES, UPDATE } from "./optimizers.js";

/** Whether it is of floats, and so can have a gradient. */
export function isFloat({ dtype }: Variable | Value): boolean {
  return dtype.includes("float");
}

/** The dtype that updates are computed and kept in. Narrow floats would lose the small ones. */
export function workingDType(weights: readonly Variable[]): DType {
  return weights.some(({ dtype }) => dtype === "float64") ? "float64" : "float32";
}

function cast(b: Tracer, value: Value, dtype: DType): Value {
  return value.dtype === dtype ? value : b.cast(value, dtype);
}

/**
 * The gradient of each weight that the loss depends on. The others, such as those of an unused head
 * or behind a `stopGradient`, must not decay. Their zeros are all that does not follow from the seed.
 */
function gradientsOf(b: Tracer, loss: Value, weights: readonly Variable[]): [Variable, Value][] {
  // As results of nodes of their own, these have the names that they are given as outputs.
  const seed = b.stopGradient(ones([], loss.dtype));
  const gradients = b.gradients(loss, [...weights], { seed });
  const graph = b.buildTree({ seed, gradient: gradients.map((value) => b.stopGradient(value)) });
  const reached = new Set(["seed"]);
  for (const { inputs, outputs } of graph.owned.complete(() => graph.nodes)) {
    if (inputs.some((name) => reached.has(name))) for (const name of outputs) reached.add(name);
  }
  graph.dispose();
  return weights.flatMap((weight, i): [Variable, Value][] =>
    reached.has(`gradient.${i}`) ? [[weight, gradients[i]!]] : [],
  );
}

/** PyTorch's `clip_grad_norm_`. */
function clip(b: Tracer, gradients: Value[], limit: number, dtype: DType): Value[] {
  const squares = gradients.map((gradient) => cast(b, b.reduceSumSquare(gradient), dtype));
  const factor = b.min(b.div(limit, b.add(b.sqrt(b.merge(squares, "add")), 1e-6)), 1);
  return gradients.map((gradient) => b.mul(gradient, cast(b, factor, gradient.dtype)));
}

/**
 * Whether a run has used a weight, or nothing if every run does. One that a branch of the engine's
 * passed by must not drift with its momentum or decay.
 */
function wasUsed(b: Tracer, weight: Variable, gradient: Value): Value | undefined {
  const uses = [...b.events.entries()].filter(([, event]) => event.variables?.has(weight));
  if (uses.length === 0 || uses.some(([, event]) => !b.uncertain.has(event))) return undefined;
  const ids = tensor(
    Int32Array.from(uses, ([id]) => id),
    [uses.length, 1],
  );
  const visits = b.reduceSum(b.cast(b.equal(b.eventLog, ids), "int32"));
  // It may also be tied to a weight outside the network.
  return b.logicalOr(b.greater(visits, 0), b.greater(b.reduceL1(gradient), 0));
}

/** An optimiser's state for each weight, and the assignments that advance it. */
export class Updates {
  readonly #optimizer: Optimizer;
  readonly #states = new Map<Variable, Map<string, Variable>>();

  constructor(optimizer: Optimizer) {
    this.#optimizer = optimizer;
  }

  /** The optimiser's settings that a plan has built in: its numeric fields, which `lr` is not among. */
  get settings(): [name: string, value: unknown][] {
    const fields = Object.entries(this.#optimizer);
    return fields.filter(([, value]) => [value].flat().every((item) => typeof item === "number"));
  }

  /** A weight's state by name. Each part is made when it is first asked for. */
  stateOf(weight: Variable): Map<string, Variable> {
    const state = this.#states.get(weight) ?? new Map<string, Variable>();
    this.#states.set(weight, state);
    for (const [name, shape] of Object.entries(this.#optimizer[STATE_SHAPES](weight.shape))) {
      if (state.has(name)) continue;
      state.set(name, new Variable(zeros(shape, workingDType([weight])), { trainable: false }));
    }
    return state;
  }

  /** Frees the state of every weight that `stays` rejects. */
  prune(stays: (weight: Variable) => boolean): void {
    for (const [weight, state] of this.#states) {
      if (stays(weight)) continue;
      for (const variable of state.values()) variable.dispose();
      this.#states.delete(weight);
    }
  }

  /** Adds one step of the optimiser down the gradient of `loss`. */
  assign(b: Tracer, loss: Value, weights: readonly Variable[], lr: Value): void {
    const trained = gradientsOf(b, loss, weights);
    if (trained.length === 0) return;
    const { clipNorm } = this.#optimizer;
    let gradients = trained.map(([weight, gradient]) => cast(b, gradient, workingDType([weight])));
    if (clipNorm !== undefined) gradients = clip(b, gradients, clipNorm, lr.dtype);

    for (const [i, [weight]] of trained.entries()) {
      const gradient = gradients[i]!;
      const state = this.stateOf(weight);
      const next = this.#optimizer[UPDATE](b, {
        weight: cast(b, b.latest(weight), gradient.dtype),
        gradient,
        lr: cast(b, lr, gradient.dtype),
        state: Object.fromEntries(Array.from(state, ([name, kept]) => [name, b.variable(kept)])),
      });
      const isUsed = wasUsed(b, weight, gradient);
      const set = (variable: Variable, value: Value) =>
        b.assign(variable, isUsed ? b.where(isUsed, value, variable) : value);
      set(weight, cast(b, next.weight, weight.dtype));
      for (const [name, kept] of state) set(kept, next.state[name]!);
    }
  }
}
