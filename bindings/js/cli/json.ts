// Tensors in JSON: nested arrays, or `{ dtype, shape, data }`. What a JSON number cannot hold is a
// string: "NaN", "Infinity", "-Infinity", and integers past 2^53.

import { checkOptions, checkRecord, show } from "../base/check.js";
import type { Datum } from "../engine/parcel.js";
import type { DType } from "../tensor/dtype.js";
import type { ValueMap } from "../tensor/maps.js";
import { type Nested, type Scalar, type Tensor, tensor } from "../tensor/tensor.js";
import { reject } from "./command.js";

/** The value in a file. Python writes NaN and the infinities without quotes, so those serve too. */
export function parseJson(bytes: Uint8Array): unknown {
  const text = new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  const quote = (token: string) => (token.startsWith('"') ? token : `"${token}"`);
  return JSON.parse(text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|NaN|-?Infinity/g, quote));
}

function mapNested(value: unknown, convert: (leaf: unknown) => unknown): unknown {
  return Array.isArray(value) ? value.map((item) => mapNested(item, convert)) : convert(value);
}

function revive(leaf: unknown, dtype: DType): unknown {
  const isInteger = /^u?int/.test(dtype);
  if (typeof leaf === "string" && dtype !== "string") {
    if (/^-?\d+$/.test(leaf) && dtype.endsWith("int64")) return BigInt(leaf);
    if (/^(NaN|-?Infinity)$/.test(leaf) && !isInteger) return Number(leaf);
  }
  if (typeof leaf === "number" && isInteger && Math.abs(leaf) > Number.MAX_SAFE_INTEGER) {
    reject(`${show(leaf)} is too large to be exact as a JSON number: put it in quotes`);
  }
  return leaf;
}

/** The tensor that a JSON value stands for. Unless it says otherwise, that is of `dtype`. */
export function tensorFromJson(value: unknown, dtype: DType): Tensor {
  const isDescribed = typeof value === "object" && value !== null && !Array.isArray(value);
  const described: { dtype?: DType; shape?: number[]; data?: unknown } = isDescribed
    ? checkOptions("a tensor", value as Record<string, never>, ["dtype", "shape", "data"])
    : { data: value };
  const actual = described.dtype ?? dtype;
  const data = mapNested(described.data, (leaf) => revive(leaf, actual));
  return tensor(data as Nested<Scalar>, described.shape, actual);
}

/** The map that a JSON object stands for, given the dtypes of its keys and values. */
export function mapFromJson(value: unknown, key: DType, dtype: DType): ValueMap {
  const entries = Object.entries(checkRecord("a map", value as object));
  return new Map(entries.map(([name, x]) => [revive(name, key), revive(x, dtype)])) as ValueMap;
}

function leafToJson(leaf: unknown): unknown {
  if (typeof leaf === "bigint")
    return Number.isSafeInteger(Number(leaf)) ? Number(leaf) : `${leaf}`;
  return typeof leaf === "number" && !Number.isFinite(leaf) ? `${leaf}` : leaf;
}

/** An output as JSON data. A sequence is an array, a map an object, and an empty optional `null`. */
export function outputToJson(output: Datum): unknown {
  if (output === null) return null;
  if (Array.isArray(output)) return output.map(outputToJson);
  if (output instanceof Map) {
    return Object.fromEntries(Array.from(output, ([key, value]) => [key, leafToJson(value)]));
  }
  const data = mapNested(output.toArray(), leafToJson);
  return { dtype: output.dtype, shape: output.shape, data };
}
