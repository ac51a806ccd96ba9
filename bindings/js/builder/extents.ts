// Sizes that may be unknown until a run, as the int64 vectors that ONNX's operators take.

import { checkArray, refuse, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { ones, zeros } from "../tensor/fill.js";
import type { Draft } from "./draft.js";
import type { Extent } from "./options.js";
import { type Operand, Value } from "./value.js";

/** The size of one axis, as a vector of one element. */
export function sizeVector(draft: Draft, x: Value, axis: number): Value {
  return draft.helper("Shape", [x], { start: axis, end: axis === -1 ? undefined : axis + 1 });
}

/** The size of one axis: a number if it is fixed. */
export function sizeOfAxis(draft: Draft, x: Value, axis: number): Extent {
  const dim = x.dims?.at(axis);
  return typeof dim === "number" ? dim : sizeVector(draft, x, axis);
}

function namedDimension(draft: Draft, name: string): Value {
  for (const input of draft.inputs.values()) {
    const axis = input.dims?.indexOf(name) ?? -1;
    if (axis >= 0) return sizeVector(draft, input, axis);
  }
  throw new HeddleError(
    "invalid-argument",
    draft.argument(`no input has a dimension named "${name}"`),
  );
}

function asVector(draft: Draft, what: string, extent: Extent): Value {
  // A size that a loop may change is a String object.
  if (tagOf(extent) === "String") return namedDimension(draft, String(extent));
  if (!(extent instanceof Value)) return draft.ints(what, [extent as number]);
  const value = draft.value(extent);
  if (!value.dtype.includes("int"))
    refuse(draft.argument(`each of ${what}`), "an integer", value.dtype);
  const wide = draft.cast(value, "int64");
  const isVector = wide.dims?.length === 1 && wide.dims[0] === 1;
  return isVector ? wide : draft.helper("Reshape", [wide, draft.ints(what, [1])]);
}

/** The extents as one vector, which is a constant if they are all numbers. */
export function extentVector(draft: Draft, what: string, extents: readonly Extent[]): Value {
  if (checkArray(draft.argument(what), extents).every((extent) => typeof extent === "number")) {
    return draft.ints(what, extents as number[]);
  }
  const parts = Array.from(extents, (extent) => asVector(draft, what, extent));
  return parts.length === 1 ? parts[0]! : draft.helper("Concat", parts, { axis: 0 });
}

/** Reshapes. A 0 is a size of zero, and a -1 is the rest. */
export function reshape(draft: Draft, x: Operand, shape: readonly Extent[]): Value {
  return draft.helper("Reshape", [x, extentVector(draft, "the shape", shape)], { allowzero: 1 });
}

/** Inserts axes of size 1, at these positions of the result. */
export function unsqueeze(draft: Draft, x: Operand, axes: readonly number[]): Value {
  return draft.helper("Unsqueeze", [x, draft.ints("axes", axes)]);
}

/** Ones or zeros, with the dtype of `like` and the sizes of some of its axes. */
export function filledLike(draft: Draft, like: Value, axes: readonly number[], fill: 0 | 1): Value {
  const sizes = axes.map((axis) => sizeOfAxis(draft, like, axis));
  if (sizes.every((size) => typeof size === "number")) {
    return draft.constant((fill ? ones : zeros)(sizes, like.dtype));
  }
  return draft.helper("Expand", [
    draft.value(fill, like.dtype),
    extentVector(draft, "the shape", sizes),
  ]);
}

/** first, first + 1, ..., last - 1. */
export function range(first: number, last: number): number[] {
  return Array.from({ length: last - first }, (_, i) => first + i);
}
