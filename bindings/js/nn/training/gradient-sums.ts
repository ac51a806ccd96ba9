// The gradients of several batches, summed for one step.

import type { Value } from "../../builder/value.js";
import { Variable } from "../../graph/variable.js";
import { zeros } from "../../tensor/fill.js";
import type { Tracer } from "../tracing/tracer.js";
import { cast, type Gradient } from "./updates.js";

/** For each weight, the sum of its gradients and the number of batches that used it. */
export class GradientSums {
  readonly #sums = new Map<Variable, [sum: Variable, uses: Variable]>();

  /** The weights that have a sum. */
  get weights(): Variable[] {
    return [...this.#sums.keys()];
  }

  /** Has a run add the gradients, each times `share`. */
  add(b: Tracer, gradients: readonly Gradient[], share: Value): void {
    for (const { weight, value, isUsed } of gradients) {
      const { dtype } = value;
      const blank = (shape: readonly number[]) => new Variable(zeros(shape, dtype));
      const [sum, uses] = this.#sums.get(weight) ?? [blank(weight.shape), blank([])];
      this.#sums.set(weight, [sum, uses]);
      b.assign(sum, b.add(sum, b.mul(value, cast(b, share, dtype))));
      b.assign(uses, b.add(uses, isUsed ? b.cast(isUsed, dtype) : 1));
    }
  }

  /** The sums over `total`. A run that reads them sets them back to zero. */
  take(b: Tracer, total: Value): Gradient[] {
    return Array.from(this.#sums, ([weight, [sum, uses]]) => {
      for (const variable of [sum, uses]) b.assign(variable, b.mul(variable, 0));
      const value = b.div(sum, cast(b, total, sum.dtype));
      return { weight, value, isUsed: b.greater(uses, 0) };
    });
  }

  /** Sets them back to zero after a step that failed. */
  reset(): void {
    for (const variable of [...this.#sums.values()].flat()) {
      variable.write(zeros(variable.shape, variable.dtype));
    }
  }

  dispose(): void {
    for (const variable of [...this.#sums.values()].flat()) variable.dispose();
    this.#sums.clear();
  }
}
