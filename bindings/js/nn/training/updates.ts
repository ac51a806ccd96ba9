// The second half of a step: from the loss to new weights and optimiser state.

import type { Value } from "../../builder/value.js";
import { Variable } from "../../graph/variable.js";
import type { DType } from "../../tensor/dtype.js";
import { zeros } from "../../tensor/fill.js";
import { tensor } from "../../tensor/tensor.js";
import { zeroUnless } from "../layers/run-check.js";
import type { Tracer } from "../tracing/tracer.js";
import { type Optimizer, STATE_SHAPES, UPDATE } from "./optimizers.js";

/** Whether the elements are floats. Only those can have a gradient. */
export function isFloat({ dtype }: Variable | Value): boolean {
  return dtype.includes("float");
}

/** The dtype that updates are computed and kept in. Narrow floats would lose the small ones. */
export function workingDType(weights: readonly Variable[]): DType {
  return weights.some(({ dtype }) => dtype === "float64") ? "float64" : "float32";
}

/** The value itself if it has that dtype. */
export function cast(b: Tracer, value: Value, dtype: DType): Value {
  return value.dtype === dtype ? value : b.cast(value, dtype);
}

/** PyTorch's `clip_grad_norm_`. */
function clip(b: Tracer, gradients: Value[], limit: number, dtype: DType): Value[] {
  const squares = gradients.map((gradient) => cast(b, b.reduceSumSquare(gradient), dtype));
  const factor = b.min(b.div(limit, b.add(b.sqrt(b.merge(squares, "add")), 1e-6)), 1);
  return gradients.map((gradient) => b.mul(gradient, cast(b, factor, gradient.dtype)));
}

/**
 * A bool value that says whether a run used the weight, or `undefined` if every run does. A weight
 * in a branch that the run did not take must not be changed by momentum or weight decay.
 */
function wasUsed(b: Tracer, weight: Variable, gradient: Value): Value | undefined {
  const uses = [...b.events.entries()].filter(([, event]) => event.variables?.has(weight));
  if (uses.length === 0 || uses.some(([, event]) => !b.uncertain.has(event))) return undefined;
  const ids = tensor(
    Int32Array.from(uses, ([id]) => id),
    [uses.length, 1],
  );
  const visits = b.reduceSum(b.cast(b.equal(b.eventLog, ids), "int32"));
  // The weight may also be used outside the network. Its gradient is then not zero.
  return b.logicalOr(b.greater(visits, 0), b.greater(b.reduceL1(gradient), 0));
}

/** A weight's gradient, in the dtype of its updates. */
export interface Gradient {
  readonly weight: Variable;
  readonly value: Value;
  /** A bool scalar, if the weight is to change only in some runs. */
  readonly isUsed: Value | undefined;
}

/** A weight of an unused head, or behind a `stopGradient`, is left out so that it does not decay. */
export function gradientsOf(b: Tracer, loss: Value, weights: readonly Variable[]): Gradient[] {
  return b.weightGradients(loss, weights).map(([weight, gradient]) => {
    const value = cast(b, gradient, workingDType([weight]));
    return { weight, value, isUsed: wasUsed(b, weight, value) };
  });
}

/** The name of the node that fails a run of {@link ifFinite}. */
export const NOT_FINITE = "the loss and its gradients must be finite";

/** The loss. A run that computes this fails, and so assigns nothing, on a NaN or an infinity. */
export function ifFinite(b: Tracer, loss: Value, gradients: readonly Gradient[]): Value {
  const sums = gradients.map(({ value }) => cast(b, b.reduceSum(value), loss.dtype));
  const total = sums.reduce((a, sum) => b.add(a, sum), loss);
  const isFault = b.logicalOr(b.isNaN(total), b.isInfinite(total));
  return b.add(loss, zeroUnless(b, isFault, loss.dtype, NOT_FINITE));
}

/** An optimiser's state for each weight, and the assignments that advance it. */
export class Updates {
  readonly #optimizer: Optimizer;
  readonly #states = new Map<Variable, Map<string, Variable>>();

  constructor(optimizer: Optimizer) {
    this.#optimizer = optimizer;
  }

  /** The optimiser's numeric fields, which are compiled into a plan. `lr` is fed, so it is not one. */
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

  /** Adds one step of the optimiser down the gradients. */
  assign(b: Tracer, trained: readonly Gradient[], lr: Value): void {
    if (trained.length === 0) return;
    const { clipNorm } = this.#optimizer;
    let gradients = trained.map(({ value }) => value);
    if (clipNorm !== undefined) gradients = clip(b, gradients, clipNorm, lr.dtype);

    for (const [i, { weight, isUsed }] of trained.entries()) {
      const gradient = gradients[i]!;
      const state = this.stateOf(weight);
      const next = this.#optimizer[UPDATE](b, {
        weight: cast(b, b.latest(weight), gradient.dtype),
        gradient,
        lr: cast(b, lr, gradient.dtype),
        state: Object.fromEntries(Array.from(state, ([name, kept]) => [name, b.variable(kept)])),
      });
      const set = (variable: Variable, value: Value) =>
        b.assign(variable, isUsed ? b.where(isUsed, value, variable) : value);
      set(weight, cast(b, next.weight, weight.dtype));
      for (const [name, kept] of state) set(kept, next.state[name]!);
    }
  }
}
