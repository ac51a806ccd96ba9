// The types of values, as users state and read them.

import type { DType } from "./dtype.js";

/** A size, the name of a size that is free, or `null` for one that is not known yet. */
export type Dimension = number | string | null;

/** The type of a graph's input. A dimension of `null` or -1 takes any size. */
export interface InputSpec {
  readonly dtype: DType;
  /** `null` if even the rank is free. */
  readonly shape: readonly Dimension[] | null;
  /** The value is an array of tensors. */
  readonly sequence?: boolean;
  /** The value may be `null`. */
  readonly optional?: boolean;
}

/** A value's name and type. Sequences, optionals and maps have a `null` shape. */
export interface ValueSpec extends InputSpec {
  readonly name: string;
  /** The value is a `Map` from such keys to values of `dtype`; with `sequence`, an array of them. */
  readonly key?: DType;
}

/** Freezes plain data all the way down, so that one description can be handed to every caller. */
export function deepFreeze<T>(data: T): T {
  if (typeof data !== "object" || data === null || ArrayBuffer.isView(data)) return data;
  for (const item of Object.values(data)) deepFreeze(item);
  return Object.freeze(data);
}
