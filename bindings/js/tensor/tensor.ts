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

/** A single `T`, or arrays of `T` nested to any depth. */
export type Nested<T> = T | readonly Nested<T>[];

/** Arrays of `T` that are nested `Rank` deep: `T` itself for rank 0, `T[][]` for rank 2. */
export type OfRank<T, Rank extends number> = Rank extends 0 | 1 | 2 | 3 | 4 | 5 | 6
  ? [T, T[], T[][], T[][][], T[][][][], T[][][][][], T[][][][][][]][Rank]
  : Nested<T>;

/** The dtype that {@link tensor} gives to each kind of typed array. */
interface ArrayDTypes {
  Float16Array: "float16";
  Float32Array: "float32";
  Float64Array: "float64";
  Int8Array: "int8";
  Int16Array: "int16";
  Int32Array: "int32";
  BigInt64Array: "int64";
  Uint8Array: "uint8";
  Uint8ClampedArray: "uint8";
  Uint16Array: "uint16";
  Uint32Array: "uint32";
  BigUint64Array: "uint64";
}

/** The dtype that {@link tensor} gives to `Data` when the call names none. */
export type DefaultDType<Data> = Data extends {
  [Symbol.toStringTag]: infer Kind extends keyof ArrayDTypes;
}
  ? ArrayDTypes[Kind]
  : Data extends Nested<number>
    ? "float32"
    : Data extends Nested<bigint>
      ? "int64"
      : Data extends Nested<boolean>
        ? "bool"
        : Data extends Nested<string>
          ? "string"
          : DType;

/**
 * A tensor of `heddle/ort`, or of onnxruntime-web itself. It can be fed wherever a {@link Tensor}
 * can. One of onnxruntime-web must be on the CPU.
 */
export interface OrtTensor {
  /** The element type, such as `"float32"`. */
  readonly type: string;
  /** The size of each dimension. */
  readonly dims: readonly number[];
  /** The elements in row-major order. */
  readonly data: unknown;
}

/** The highest rank that the engine takes. */
export const MAX_RANK = 16;

/**
 * An n-dimensional array in JavaScript's memory. It is garbage-collected, and needs no `dispose`.
 * Make one with {@link tensor}.
 *
 * `D` is its dtype, which decides the types of `data` and `toArray()`. The compiler cannot know the
 * dtype of a model's output, so state it with {@link Tensor.as}.
 *
 * @example
 * ```ts
 * const session = await Session.create("model.onnx");
 * const { y } = await session.run({ x: tensor([[1, 2, 3]]) });
 * const scores: Float32Array = y.as("float32").data;
 * ```
 */
export class Tensor<out D extends DType = DType> {
  /** The element type. */
  readonly dtype: D;
  /** The size of each dimension. It is `[]` for a scalar. */
  readonly shape: readonly number[];
  /** The elements in row-major order. This is the tensor's own storage, not a copy. */
  readonly data: TensorData<D>;

  /** Do not call this: make a tensor with {@link tensor}. */
  constructor(internal: never);
  /** @internal */
  constructor(dtype: D, shape: readonly number[], data: TensorData);
  constructor(dtype: D, shape?: readonly number[], data?: TensorData) {
    // onnxruntime-web's `new Tensor(type, data, dims)` is the likely mistake.
    const isText = dtype === "string" && Array.isArray(data) && typeof shape?.[0] !== "string";
    if (!Array.isArray(shape) || !(isText || ArrayBuffer.isView(data))) {
      throw new HeddleError("invalid-argument", "a Tensor comes from tensor(data, shape, dtype)");
    }
    this.dtype = dtype;
    this.shape = shape;
    this.data = data as TensorData<D>;
  }

  /** The number of elements. */
  get size(): number {
    return sizeOf(this.shape);
  }

  /**
   * Checks that the tensor has this dtype, and returns the same tensor with that type. It converts
   * nothing: another dtype is an `invalid-argument` error.
   *
   * @example
   * ```ts
   * function total(counts: Tensor): bigint {
   *   return counts.as("int64").data.reduce((sum, count) => sum + count, 0n);
   * }
   * ```
   */
  as<Expected extends DType>(dtype: Expected): Tensor<Expected> {
    if (dtypeInfo(dtype).name === this.dtype) return this as Tensor as Tensor<Expected>;
    const message = `the tensor is ${this.dtype}${show(this.shape)}, not ${dtype}: as() checks a dtype, and does not convert`;
    throw new HeddleError("invalid-argument", message);
  }

  /**
   * Copies the elements into nested arrays, or returns the one element of a scalar. Narrow types
   * such as `float16` and `int4` are decoded to numbers.
   *
   * @param rank The number of dimensions that you expect. It gives the result an exact type, such
   * as `number[][]` for 2. A tensor of another rank is a `shape-mismatch` error.
   * @example
   * ```ts
   * const scores = tensor([[0.1, 0.9], [0.8, 0.2]]);
   * scores.toArray(2).map(([no, yes]) => yes > no); // [true, false]
   * ```
   */
  toArray<Rank extends number = number>(rank?: Rank): OfRank<Scalar<D>, NoInfer<Rank>> {
    if (rank !== undefined && checkInteger("the rank", rank, 0) !== this.shape.length) {
      const message = `the tensor is ${this.dtype}${show(this.shape)}, which is not of rank ${rank}`;
      throw new HeddleError("shape-mismatch", message);
    }
    const read = elementReader(dtypeInfo(this.dtype), checkTensor(this).data);
    let next = 0;
    const nest = (axis: number): Nested<Scalar> => {
      const length = this.shape[axis];
      return length === undefined ? read(next++) : Array.from({ length }, () => nest(axis + 1));
    };
    return nest(0) as OfRank<Scalar<D>, Rank>;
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
 * Makes a tensor from a typed array, nested arrays or a single value.
 *
 * @param data A typed array is wrapped, not copied, and must be the array that holds `dtype`. Plain
 * values and nested arrays are converted.
 * @param shape The default is the shape of the nested arrays, or the length of the typed array.
 * @param dtype By default a typed array keeps its element type, numbers become `float32`, bigints
 * `int64`, booleans `bool` and strings `string`. An empty plain array becomes `float32`, so name
 * the dtype of one that may be empty.
 * @example
 * ```ts
 * const matrix = tensor([[1, 2, 3], [4, 5, 6]]); // float32, shape [2, 3]
 * const ids = tensor([101, 2023, 102], [1, 3], "int64");
 * const image = tensor(new Float32Array(3 * 224 * 224), [1, 3, 224, 224]);
 * ```
 */
export function tensor<
  Data extends ArrayBufferView | Nested<Scalar>,
  D extends DType = DefaultDType<Data>,
>(data: Data, shape?: readonly number[], dtype?: D): Tensor<NoInfer<D>>;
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

/** Whether a value has the fields of a tensor of onnxruntime-web. */
export function isOrtTensor(value: unknown): value is OrtTensor {
  const { type, dims } = (value ?? {}) as Partial<OrtTensor>;
  return typeof type === "string" && Array.isArray(dims);
}

/**
 * A tensor whose parts agree. Others are known by their fields, and share their elements with the
 * result: one that crossed postMessage, one of another copy of Heddle, and an {@link OrtTensor}.
 */
export function checkTensor(given: unknown, what = "it", expected = "a Tensor"): Tensor {
  const { data, shape, dtype } = (
    isOrtTensor(given) ? { data: given.data, shape: given.dims, dtype: given.type } : (given ?? {})
  ) as Partial<Tensor>;
  if (typeof data !== "object" || !data || !shape || !dtype) refuse(what, expected, given);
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
