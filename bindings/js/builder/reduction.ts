// Operators that combine or rank the elements along axes.

import { checkInteger } from "../base/check.js";
import { ActivationMethods } from "./activation.js";
import type { Draft } from "./draft.js";
import { extentVector } from "./extents.js";
import type { ArgOptions, AxisOptions, Extent, LabelOptions, ReduceOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

function reduce(draft: Draft, op: string, x: Operand, options: ReduceOptions): Value {
  return draft.method(op, options, ["axes", "keepDimensions"], () => {
    const { axes, keepDimensions = false } = options;
    return draft.op(op, [x, axes === undefined ? null : draft.ints("axes", axes)], {
      keepdims: keepDimensions,
      noop_with_empty_axes: axes?.length === 0,
    });
  });
}

function locate(draft: Draft, op: string, x: Operand, axis: number, options: ArgOptions): Value {
  return draft.method(op, options, ["keepDimensions", "outputDataType"], () => {
    const { keepDimensions = false, outputDataType = "int64" } = options;
    checkInteger(draft.argument("axis"), axis);
    return draft.cast(draft.op(op, [x], { axis, keepdims: keepDimensions }), outputDataType);
  });
}

/** Reductions, running sums and ranking. */
export abstract class ReductionMethods extends ActivationMethods {
  /** The sum of absolute values over `axes`, by default all. */
  reduceL1(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceL1", x, options);
  }

  /** The Euclidean norm over `axes`, by default all. */
  reduceL2(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceL2", x, options);
  }

  /** The logarithm of the sum over `axes`, by default all. */
  reduceLogSum(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceLogSum", x, options);
  }

  /** The logarithm of the sum of exponentials over `axes`, by default all. */
  reduceLogSumExp(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceLogSumExp", x, options);
  }

  /** The greatest element over `axes`, by default all. It is NaN if any element is. */
  reduceMax(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMax", x, options);
  }

  /** The mean over `axes`, by default all. */
  reduceMean(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMean", x, options);
  }

  /** The least element over `axes`, by default all. It is NaN if any element is. */
  reduceMin(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMin", x, options);
  }

  /** The product over `axes`, by default all. */
  reduceProduct(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceProd", x, options);
  }

  /** The sum over `axes`, by default all. */
  reduceSum(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceSum", x, options);
  }

  /** The sum of squares over `axes`, by default all. */
  reduceSumSquare(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceSumSquare", x, options);
  }

  /** The index of the greatest element along an axis. In a tie, it is the first. */
  argMax(x: Operand, axis: number, options: ArgOptions = {}): Value {
    return locate(this.draft, "ArgMax", x, axis, options);
  }

  /** The index of the least element along an axis. In a tie, it is the first. */
  argMin(x: Operand, axis: number, options: ArgOptions = {}): Value {
    return locate(this.draft, "ArgMin", x, axis, options);
  }

  /**
   * The running sum along an axis. `exclusive` leaves each element out of its own sum, and
   * `reversed` sums from the end.
   */
  cumulativeSum(
    x: Operand,
    axis: number,
    options: LabelOptions & { exclusive?: boolean; reversed?: boolean } = {},
  ): Value {
    const { draft } = this;
    return draft.method("cumulativeSum", options, ["exclusive", "reversed"], () =>
      draft.op("CumSum", [x, checkInteger(draft.argument("axis"), axis)], {
        exclusive: options.exclusive,
        reverse: options.reversed,
      }),
    );
  }

  /**
   * Returns the `k` greatest elements along an axis, by default the last, in descending order, and
   * their indices.
   */
  topK(x: Operand, k: Extent, options: AxisOptions = {}): [values: Value, indices: Value] {
    const { draft } = this;
    return draft.method("topK", options, ["axis"], () =>
      draft.multiOp("TopK", [x, extentVector(draft, "k", [k])], { axis: options.axis }, 2),
    ) as [Value, Value];
  }
}
