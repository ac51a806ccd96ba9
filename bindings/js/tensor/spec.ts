// The types of values, as users state and read them.

import type { DType } from "./dtype.js";

/**
 * The size of one dimension: a number, a name such as `"batch"` for a size that may change from run
 * to run, or `null` for one that is unknown.
 */
export type Dimension = number | string | null;

/** The dtype and shape of a graph's input, such as `{ dtype: "float32", shape: ["batch", 3] }`. */
export interface InputSpec {
  /** The element type. */
  readonly dtype: DType;
  /**
   * The size of each dimension. A name, `null` or -1 accepts any size. The whole shape is `null` if
   * any rank is accepted.
   */
  readonly shape: readonly Dimension[] | null;
  /** True if the value is an ONNX sequence, which is an array of tensors in JavaScript. */
  readonly sequence?: boolean;
  /** True if the value is an ONNX optional, which may be `null`. */
  readonly optional?: boolean;
}

/**
 * The name and type of an input, an output or another value. Sequences, optionals and maps have a
 * `null` shape.
 */
export interface ValueSpec extends InputSpec {
  /** The name by which a run feeds or returns the value. */
  readonly name: string;
  /**
   * Present if the value is an ONNX map: it is then a `Map` with keys of this dtype and values of
   * `dtype`. With `sequence`, it is an array of such maps.
   */
  readonly key?: DType;
}

/** Freezes plain data all the way down, so that one description can be handed to every caller. */
export function deepFreeze<T>(data: T): T {
  if (typeof data !== "object" || data === null || ArrayBuffer.isView(data)) return data;
  for (const item of Object.values(data)) deepFreeze(item);
  return Object.freeze(data);
}
