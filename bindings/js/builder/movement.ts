// Operators that rearrange, select and join elements.

import { checkArray, checkChoice, checkInteger, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Draft } from "./draft.js";
import { extentVector, range, sizeOfAxis, sizeVector } from "./extents.js";
import type { AxisOptions, Extent, LabelOptions } from "./options.js";
import { ReductionMethods } from "./reduction.js";
import type { Operand, Value } from "./value.js";

// Slice clamps these to the two ends of an axis.
const LAST = 2n ** 63n - 1n;
const BEFORE_FIRST = -(2n ** 63n);

const PAD_MODES = { constant: "constant", edge: "edge", reflection: "reflect" } as const;

/** Where a slice of one axis ends. A window that is known not to fit is refused, not clamped. */
function sliceEnd(draft: Draft, x: Value, axis: number, start: Extent, size: Extent): Extent {
  const length = x.dims?.[axis];
  if (typeof size === "number") checkInteger(draft.argument("each size"), size, -1);
  if (typeof start === "number" && typeof size === "number") {
    const first = typeof length === "number" && start < 0 ? start + length : start;
    const end = first + Math.max(size, 0);
    if (typeof length === "number" ? first < 0 || end > length : first < 0 && end > 0) {
      const message = `${size} elements from ${start} do not fit axis ${axis} of ${show(x.dims)}`;
      throw new HeddleError("shape-mismatch", draft.argument(message));
    }
    if (size !== -1 && (start >= 0 || start + size < 0)) return start + size;
    return sizeOfAxis(draft, x, axis);
  }
  if (size === -1) return sizeOfAxis(draft, x, axis);

  // An end that counts back to 0 means the end of the axis, so a negative start is resolved first.
  const vector = (extent: Extent) => extentVector(draft, "starts and sizes", [extent]);
  let first = vector(start);
  if (typeof start !== "string" && !(typeof start === "number" && start >= 0)) {
    const wrapped = draft.helper("Add", [first, sizeVector(draft, x, axis)]);
    first = draft.helper("Where", [draft.helper("Less", [first, 0]), wrapped, first]);
  }
  return draft.helper("Add", [first, vector(size)]);
}

/** Shapes, slices, joins, gathers and scatters. */
export abstract class MovementMethods extends ReductionMethods {
  /** The size of an axis, as an int64 scalar. It costs nothing at run time. */
  dim(x: Operand, axis: number, options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("dim", options, [], () => {
      const value = draft.value(x);
      const index = value.dims ? draft.axisOf(value, axis) : checkInteger("dim: axis", axis);
      return draft.helper("Squeeze", [sizeVector(draft, value, index), draft.ints("axes", [0])]);
    });
  }

  /** Gives the same elements another shape. One size may be -1, which is then inferred. */
  reshape(x: Operand, shape: readonly Extent[], options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("reshape", options, [], () =>
      draft.op("Reshape", [x, extentVector(draft, "the shape", shape)], { allowzero: 1 }),
    );
  }

  /** Broadcasts to a shape. A size of -1 keeps that of `x`. */
  expand(x: Operand, shape: readonly Extent[], options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("expand", options, [], () => {
      const sizes = checkArray("expand: the shape", shape).map((size) => (size === -1 ? 1 : size));
      return draft.op("Expand", [draft.value(x), extentVector(draft, "the shape", sizes)]);
    });
  }

  /**
   * Takes `sizes` elements from `starts` along each axis, and keeps every `strides`-th of them. A
   * negative start counts from the end, and a size of -1 means the rest of the axis.
   */
  slice(
    x: Operand,
    starts: readonly Extent[],
    sizes: readonly Extent[],
    options: LabelOptions & { strides?: readonly number[] } = {},
  ): Value {
    const { draft } = this;
    return draft.method("slice", options, ["strides"], () => {
      const value = draft.value(x);
      checkArray("slice: starts", starts, value.dims?.length);
      checkArray("slice: sizes", sizes, starts.length);
      const { strides = starts.map(() => 1) } = options;
      for (const stride of checkArray("slice: strides", strides, starts.length)) {
        checkInteger("slice: each stride", stride, 1);
      }
      const ends = starts.map((start, axis) => sliceEnd(draft, value, axis, start, sizes[axis]!));
      return draft.op("Slice", [
        value,
        extentVector(draft, "starts", starts),
        extentVector(draft, "sizes", ends),
        draft.ints("axes", range(0, starts.length)),
        draft.ints("strides", strides),
      ]);
    });
  }

  /** Cuts an axis, by default the first, into a number of equal parts or into parts of given sizes. */
  split(x: Operand, splits: number | readonly Extent[], options: AxisOptions = {}): Value[] {
    const { draft } = this;
    return draft.method("split", options, ["axis"], () => {
      const { axis } = options;
      const isCount = typeof splits === "number";
      const sizes = isCount ? null : extentVector(draft, "splits", splits);
      const count = checkInteger("split: the number of parts", isCount ? splits : splits.length, 1);
      return draft.multiOp(
        "Split",
        [x, sizes],
        { axis, num_outputs: isCount ? count : undefined },
        count,
      );
    });
  }

  /** Joins values along an axis. */
  concat(values: readonly Operand[], axis: number, options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("concat", options, [], () =>
      draft.op("Concat", checkArray("concat: the values", values), { axis }),
    );
  }

  /** Permutes the axes; by default, reverses their order. */
  transpose(x: Operand, options: LabelOptions & { permutation?: readonly number[] } = {}): Value {
    const { draft } = this;
    return draft.method("transpose", options, ["permutation"], () => {
      const value = draft.value(x);
      const { permutation } = options;
      const perm =
        permutation &&
        checkArray("transpose: permutation", permutation).map((axis) =>
          axis < 0 ? draft.axisOf(value, axis) : axis,
        );
      return draft.op("Transpose", [value], { perm });
    });
  }

  /** Reverses the elements along some axes; by default, all. */
  reverse(x: Operand, options: LabelOptions & { axes?: readonly number[] } = {}): Value {
    const { draft } = this;
    return draft.method("reverse", options, ["axes"], () => {
      const value = draft.value(x);
      const axes = checkArray(
        "reverse: axes",
        options.axes ?? range(0, draft.shapeOf(value).length),
      );
      const each = (bound: number | bigint) =>
        draft.ints(
          "axes",
          axes.map(() => bound),
        );
      return draft.helper("Slice", [
        value,
        each(LAST),
        each(BEFORE_FIRST),
        draft.ints("axes", axes),
        each(-1),
      ]);
    });
  }

  /** Repeats `x` along each axis. */
  tile(x: Operand, repetitions: readonly Extent[], options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("tile", options, [], () =>
      draft.op("Tile", [x, extentVector(draft, "repetitions", repetitions)]),
    );
  }

  /**
   * Adds elements before and after each axis. By `mode`, they are `value` (the default, 0), copies
   * of the edge, or a reflection.
   */
  pad(
    x: Operand,
    before: readonly Extent[],
    after: readonly Extent[],
    options: LabelOptions & {
      mode?: "constant" | "edge" | "reflection";
      value?: number | bigint;
    } = {},
  ): Value {
    const { draft } = this;
    return draft.method("pad", options, ["mode", "value"], () => {
      const mode = checkChoice("pad: mode", options.mode ?? "constant", [
        "constant",
        "edge",
        "reflection",
      ]);
      const pads = [
        ...checkArray("pad: the padding before", before),
        ...checkArray("pad: the padding after", after, before.length),
      ];
      return draft.op("Pad", [x, extentVector(draft, "the padding", pads), options.value], {
        mode: PAD_MODES[mode],
      });
    });
  }

  /**
   * Keeps the upper triangle of each matrix, or the lower if `upper` is false, and zeros the rest.
   * `diagonal` shifts the boundary above the main diagonal, or below it if negative.
   */
  triangular(
    x: Operand,
    options: LabelOptions & { upper?: boolean; diagonal?: number } = {},
  ): Value {
    const { draft } = this;
    return draft.method("triangular", options, ["upper", "diagonal"], () =>
      draft.op("Trilu", [x, options.diagonal], { upper: options.upper }),
    );
  }

  /**
   * Selects slices along an axis, by default the first, like NumPy's `take`. A negative index
   * counts from the end.
   */
  gather(x: Operand, indices: Operand, options: AxisOptions = {}): Value {
    return this.draft.node("Gather", [x, indices], options, ["axis"]);
  }

  /**
   * Selects single elements along an axis, like `torch.gather`. The result has the shape of
   * `indices`.
   */
  gatherElements(x: Operand, indices: Operand, options: AxisOptions = {}): Value {
    return this.draft.node("GatherElements", [x, indices], options, ["axis"]);
  }

  /**
   * Selects slices by coordinates. The last axis of `indices` holds an index for each of the first
   * axes of `x`.
   */
  gatherND(x: Operand, indices: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("GatherND", [x, this.#coordinates(indices)], options);
  }

  /**
   * Returns a copy of `x` with `updates` written at `indices` along an axis, like `torch.scatter`.
   */
  scatterElements(
    x: Operand,
    indices: Operand,
    updates: Operand,
    options: AxisOptions = {},
  ): Value {
    return this.draft.node("ScatterElements", [x, indices, updates], options, ["axis"]);
  }

  /**
   * Returns a copy of `x` with `updates` written at the coordinates in `indices`, which are as in
   * `gatherND`.
   */
  scatterND(x: Operand, indices: Operand, updates: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("ScatterND", [x, this.#coordinates(indices), updates], options);
  }

  /** ONNX's ND operators take int64 alone, where the others take int32 too. */
  #coordinates(indices: Operand): Value {
    const value = this.draft.value(indices, "int64");
    return value.dtype === "int32" ? this.draft.cast(value, "int64") : value;
  }
}
