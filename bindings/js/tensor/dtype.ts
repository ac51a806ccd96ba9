// The element types, and the arrays that hold them.

import { checkChoice } from "../base/check.js";

/**
 * A tensor's element type. The names are ONNX's in lower case, except that float and double are
 * `float32` and `float64`.
 */
export type DType =
  | "float32"
  | "float64"
  | "float16"
  | "bfloat16"
  | "float8e4m3fn"
  | "float8e4m3fnuz"
  | "float8e5m2"
  | "float8e5m2fnuz"
  | "float8e8m0"
  | "float4e2m1"
  | `${"int" | "uint"}${2 | 4 | 8 | 16 | 32 | 64}`
  | "bool"
  | "string";

/** The arrays that hold numbers. */
export type NumericData =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | BigInt64Array
  | Uint8Array
  | Uint16Array
  | Uint32Array
  | BigUint64Array;

/** The dtypes that are not stored in a `Uint8Array`, each with its array. */
interface Arrays {
  float32: Float32Array;
  float64: Float64Array;
  float16: Uint16Array;
  bfloat16: Uint16Array;
  int8: Int8Array;
  int16: Int16Array;
  int32: Int32Array;
  int64: BigInt64Array;
  uint16: Uint16Array;
  uint32: Uint32Array;
  uint64: BigUint64Array;
  string: string[];
}

/**
 * The array that holds the elements of dtype `D` in row-major order: a `Float32Array` for
 * `float32`, a `BigInt64Array` for `int64`, a `Uint8Array` for `bool`, and so on.
 *
 * Floats narrower than 32 bits are stored as their bit patterns, so `float16` has a `Uint16Array`.
 * The 4-bit and 2-bit types are packed into bytes as in ONNX, the first element in the lowest bits.
 */
export type TensorData<D extends DType = DType> = D extends keyof Arrays ? Arrays[D] : Uint8Array;

/** The constructor of one of those arrays. */
export interface ArrayType {
  new (length: number): NumericData;
  new (buffer: ArrayBufferLike, byteOffset?: number, length?: number): NumericData;
  readonly name: string;
  readonly BYTES_PER_ELEMENT: number;
}

/** How a dtype is stored. `code` is its number in ONNX and in the engine. Strings have no array. */
export interface DTypeInfo {
  readonly name: DType;
  readonly code: number;
  readonly array: ArrayType | undefined;
  readonly bits: number;
}

// An array holds the first dtype that lists it, unless told otherwise.
const ROWS: [DType, code: number, array?: ArrayType, packedBits?: number][] = [
  ["float32", 1, Float32Array],
  ["uint8", 2, Uint8Array],
  ["int8", 3, Int8Array],
  ["uint16", 4, Uint16Array],
  ["int16", 5, Int16Array],
  ["int32", 6, Int32Array],
  ["int64", 7, BigInt64Array],
  ["string", 8],
  ["bool", 9, Uint8Array],
  ["float16", 10, Uint16Array],
  ["float64", 11, Float64Array],
  ["uint32", 12, Uint32Array],
  ["uint64", 13, BigUint64Array],
  ["bfloat16", 16, Uint16Array],
  ["float8e4m3fn", 17, Uint8Array],
  ["float8e4m3fnuz", 18, Uint8Array],
  ["float8e5m2", 19, Uint8Array],
  ["float8e5m2fnuz", 20, Uint8Array],
  ["uint4", 21, Uint8Array, 4],
  ["int4", 22, Uint8Array, 4],
  ["float4e2m1", 23, Uint8Array, 4],
  ["float8e8m0", 24, Uint8Array],
  ["uint2", 25, Uint8Array, 2],
  ["int2", 26, Uint8Array, 2],
];

const byName = new Map<string, DTypeInfo>();
const byCode: DTypeInfo[] = [];
for (const [name, code, array, bits = 8 * (array?.BYTES_PER_ELEMENT ?? 8)] of ROWS) {
  byCode[code] = { name, code, array, bits };
  byName.set(name, byCode[code]);
}

/** The facts about a dtype; `invalid-argument` if it is none. */
export function dtypeInfo(dtype: DType): DTypeInfo {
  return byName.get(dtype) ?? byName.get(checkChoice("dtype", dtype, [...byName.keys()]))!;
}

/** The dtype that the engine calls `code`. */
export function dtypeWithCode(code: number): DTypeInfo {
  return byCode[code]!;
}

/** The usual dtype of the typed array with this name. */
export function dtypeOfArray(arrayName: string): DType | undefined {
  return ROWS.find(([, , array]) => array?.name === arrayName)?.[0];
}

/** The length of the array that holds `size` elements. */
export function storageLength({ bits }: DTypeInfo, size: number): number {
  return bits < 8 ? Math.ceil((size * bits) / 8) : size;
}
