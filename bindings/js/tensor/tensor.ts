// Tensors in JavaScript's memory. They need no engine, and are never disposed.

import { checkArray, checkInteger, refuse, show, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import {
  type DType,
  type DTypeInfo,
  dtypeInfo,
  dtypeOfArray,
  storageLength,
  type TensorData,
} from "./dtype.js";
import { allocateElements, elementReader, encodeElements, type Scalar } from "./element.js";

export type { Scalar };

/** A value, or arrays of them to any depth. */
export type Nested<T> = T | readonly Nested<T>[];

/** The highest rank that the engine takes. */
export const MAX_RANK = 16;

/** A dense row-major array. Make one with {@link tensor}. */
export class Tensor {
  readonly dtype: DType;
  readonly shape: readonly number[];
  readonly data: TensorData;

  /** A tensor comes from {@link tensor}. */
  constructor(internal: never);
  /** @internal */
  constructor(dtype: DType, shape: readonly number[], data: TensorData);
  constructor(dtype: DType, shape?: readonly number[], data?: TensorData) {
    // onnxruntime-web's `new Tensor(type, data, dims)` is the likely mistake.
    const isText = dtype === "string" && Array.isArray(data) && typeof shape?.[0] !== "string";
    if (!Array.isArray(shape) || !(isText || ArrayBuffer.isView(data))) {
      throw new HeddleError("invalid-argument", "a Tensor comes from tensor(data, shape, dtype)");
    }
    this.dtype = dtype;
    this.shape = shape;
    this.data = data;
  }

  /** The number of elements. */
  get size(): number {
    return sizeOf(this.shape);
  }

  /** The elements as nested arrays, or the one element of a scalar. Narrow types are decoded. */
  toArray(): Nested<Scalar> {
    const read = elementReader(dtypeInfo(this.dtype), checkTensor(this).data);
    let next = 0;
    const nest = (axis: number): Nested<Scalar> => {
      const length = this.shape[axis];
      return length === undefined ? read(next++) : Array.from({ length }, () => nest(axis + 1));
    };
    return nest(0);
  }
}

/** The number of elements in a shape. */
export function sizeOf(shape: readonly number[]): number {
  let size = 1;
  for (let axis = 0; axis < shape.length; axis++) size *= shape[axis]!;
  return size;
}

/** A copy of a shape that has been checked. */
export function checkShape(shape: readonly number[]): number[] {
  if (checkArray("a shape", shape).length > MAX_RANK) {
    const message = `rank ${shape.length} is above the limit of ${MAX_RANK}`;
    throw new HeddleError("limit-exceeded", message);
  }
  return Array.from(shape, (dim) => checkInteger("each size in a shape", dim, 0));
}

function expectLength(length: number, expected: number, dtype: DType, shape: readonly number[]) {
  if (length === expected) return;
  const message = `${dtype}${show(shape)} needs data of length ${expected}, not ${length}`;
  throw new HeddleError("shape-mismatch", message);
}

/** Arrays that stand for another dtype's usual one. */
const ALIASES: Record<string, DType | undefined> = {
  Uint8ClampedArray: "uint8",
  Float16Array: "float16",
};

function wrap(view: ArrayBufferView, shape?: readonly number[], dtype?: DType): Tensor {
  const tag = tagOf(view);
  const own = dtypeInfo(ALIASES[tag] ?? dtypeOfArray(tag) ?? refuse("data", "a typed array", view));
  const info = dtypeInfo(dtype ?? own.name);
  const { array } = info;
  if (!array || array !== own.array || (own.name === "float16" && info !== own)) {
    refuse(`the data of ${info.name}`, `an instance of ${array?.name ?? "Array"}`, view);
  }
  const length = view.byteLength / array.BYTES_PER_ELEMENT;
  const checked = checkShape(shape ?? [info.bits < 8 ? (length * 8) / info.bits : length]);
  expectLength(length, storageLength(info, sizeOf(checked)), info.name, checked);
  // A Node Buffer stays what it is, but an array of another realm or kind is viewed anew.
  if (view instanceof array) return new Tensor(info.name, checked, view);
  // An empty one may be detached, and then has no buffer to view.
  const data = length > 0 ? new array(view.buffer, view.byteOffset, length) : new array(0);
  return new Tensor(info.name, checked, data);
}

/** The elements of nested arrays, and the shape that they form. */
function flatten(data: Nested<Scalar>): { elements: Scalar[]; shape: number[] } {
  const shape: number[] = [];
  for (let level = data; Array.isArray(level) && shape.length <= MAX_RANK; level = level[0]) {
    shape.push(level.length);
  }
  checkShape(shape);
  const elements: Scalar[] = [];
  const visit = (level: Nested<Scalar>, axis: number): void => {
    if ((Array.isArray(level) ? level.length : undefined) !== shape[axis]) {
      const message = `nested arrays that begin as ${show(shape)} have ${show(level)} at depth ${axis}`;
      throw new HeddleError("shape-mismatch", message);
    }
    if (!Array.isArray(level)) elements.push(level as Scalar);
    else for (const item of level) visit(item, axis + 1);
  };
  visit(data, 0);
  return { elements, shape };
}

const DEFAULT_DTYPES: Record<string, DType | undefined> = {
  bigint: "int64",
  boolean: "bool",
  string: "string",
};

/**
 * Makes a tensor. A typed array is wrapped, not copied, and must be the array that holds `dtype`.
 * Plain values and nested arrays are converted: by default numbers to `float32`, bigints to `int64`,
 * booleans to `bool` and strings to `string`. The shape defaults to that of the data.
 */
export function tensor(
  data: ArrayBufferView | Nested<Scalar>,
  shape?: readonly number[],
  dtype?: DType,
): Tensor {
  if (ArrayBuffer.isView(data)) return wrap(data, shape, dtype);
  const { elements, shape: nesting } = flatten(data);
  const info = dtypeInfo(dtype ?? DEFAULT_DTYPES[typeof elements[0]] ?? "float32");
  const checked = checkShape(shape ?? nesting);
  expectLength(elements.length, sizeOf(checked), info.name, checked);
  const encoded = encodeElements(info, elements.length, (i) => elements[i]!);
  return new Tensor(info.name, checked, encoded);
}

/** Whether data fills a shape. A buffer may have been detached or resized, and a shape written to. */
export function fills(info: DTypeInfo, shape: readonly number[], data: TensorData): boolean {
  let size = 1;
  for (const dim of shape) size *= Number.isSafeInteger(dim) && dim >= 0 ? dim : Number.NaN;
  return data.length === storageLength(info, size) && shape.length <= MAX_RANK;
}

/** A tensor whose parts agree. One that crossed postMessage has lost its class, and still serves. */
export function checkTensor(given: unknown, what = "it"): Tensor {
  const { data, shape, dtype } = (given ?? {}) as Partial<Tensor>;
  if (!data || !shape || !dtype) refuse(what, "a Tensor", given);
  const isIntact = given instanceof Tensor && fills(dtypeInfo(dtype), shape, data);
  return isIntact ? given : tensor(data, shape, dtype);
}

/** A tensor that shares no memory with this one. */
export function copyOf(given: Tensor): Tensor {
  const { dtype, shape, data } = checkTensor(given);
  if (Array.isArray(data)) return new Tensor(dtype, [...shape], [...data]);
  const copy = allocateElements(dtypeInfo(dtype), sizeOf(shape)) as Uint8Array;
  if (data.length > 0) copy.set(data as Uint8Array);
  return new Tensor(dtype, [...shape], copy);
}
