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
  /** The sum of absolute values. */
  reduceL1(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceL1", x, options);
  }

  /** The square root of the sum of squares. */
  reduceL2(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceL2", x, options);
  }

  /** The logarithm of the sum. */
  reduceLogSum(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceLogSum", x, options);
  }

  /** The logarithm of the sum of exponentials. */
  reduceLogSumExp(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceLogSumExp", x, options);
  }

  /** The greatest element, or NaN if there is one. */
  reduceMax(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMax", x, options);
  }

  /** The mean. */
  reduceMean(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMean", x, options);
  }

  /** The least element, or NaN if there is one. */
  reduceMin(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceMin", x, options);
  }

  /** The product. */
  reduceProduct(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceProd", x, options);
  }

  /** The sum. */
  reduceSum(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceSum", x, options);
  }

  /** The sum of squares. */
  reduceSumSquare(x: Operand, options: ReduceOptions = {}): Value {
    return reduce(this.draft, "ReduceSumSquare", x, options);
  }

  /** The index of the first greatest element along an axis. */
  argMax(x: Operand, axis: number, options: ArgOptions = {}): Value {
    return locate(this.draft, "ArgMax", x, axis, options);
  }

  /** The index of the first least element along an axis. */
  argMin(x: Operand, axis: number, options: ArgOptions = {}): Value {
    return locate(this.draft, "ArgMin", x, axis, options);
  }

  /** Running sums along an axis. `exclusive` leaves each element out of its own sum. */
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

  /** The k greatest elements along an axis, by default the last, in descending order. */
  topK(x: Operand, k: Extent, options: AxisOptions = {}): [values: Value, indices: Value] {
    const { draft } = this;
    return draft.method("topK", options, ["axis"], () =>
      draft.multiOp("TopK", [x, extentVector(draft, "k", [k])], { axis: options.axis }, 2),
    ) as [Value, Value];
  }
}
