// Single elements of any dtype, to and from JavaScript's own values.

import { refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type DType, type DTypeInfo, storageLength, type TensorData } from "./dtype.js";
import { decodeFloat, encodeFloat, FLOAT_FORMATS } from "./narrow-float.js";

/**
 * One element of dtype `D` as a JavaScript value: a bigint for `int64` and `uint64`, a boolean for
 * `bool`, a string for `string`, and a number for every other dtype.
 */
export type Scalar<D extends DType = DType> = D extends "int64" | "uint64"
  ? bigint
  : D extends "bool"
    ? boolean
    : D extends "string"
      ? string
      : number;

/** What an array stores for an element: its value, or its bits. */
type Stored = number | bigint | string;

function encoder({ name, bits }: DTypeInfo): (value: Scalar) => Stored {
  const what = `an element of ${name}`;
  if (name === "string") {
    return (value) => (typeof value === "string" ? value : refuse(what, "a string", value));
  }
  const numeric = (value: Scalar): number | bigint => {
    if (typeof value === "number" || typeof value === "bigint") return value;
    return typeof value === "boolean" ? Number(value) : refuse(what, "a number", value);
  };
  const format = FLOAT_FORMATS[name];
  if (format) return (value) => encodeFloat(format, Number(numeric(value)));
  if (name === "bool") return (value) => (Number(numeric(value)) === 0 ? 0 : 1);
  if (name.startsWith("float")) return (value) => Number(numeric(value));

  const low = name.startsWith("u") ? 0 : -(2 ** (bits - 1));
  const limit = low + 2 ** bits;
  return (value) => {
    const number = numeric(value);
    const fits = Number.isInteger(Number(number)) && number >= low && number < limit;
    if (!fits) refuse(what, "an integer in its range", value);
    return bits === 64 ? BigInt(number) : Number(number);
  };
}

function decoder({ name, bits }: DTypeInfo): (stored: Stored) => Scalar {
  const format = FLOAT_FORMATS[name];
  if (format) return (stored) => decodeFloat(format, Number(stored));
  if (name === "bool") return (stored) => stored !== 0;
  if (bits < 8 && name.startsWith("int")) {
    return (stored) => (Number(stored) << (32 - bits)) >> (32 - bits);
  }
  return (stored) => stored;
}

/** An array for `size` elements, with every bit zero or every string empty. */
export function allocateElements(info: DTypeInfo, size: number): TensorData {
  try {
    return info.array ? new info.array(storageLength(info, size)) : new Array(size).fill("");
  } catch (cause) {
    const message = `could not allocate ${size} elements of ${info.name}`;
    throw new HeddleError("out-of-memory", message, { cause });
  }
}

/** An array of `size` elements, each of which `elementAt` gives. */
export function encodeElements(
  info: DTypeInfo,
  size: number,
  elementAt: (index: number) => Scalar,
): TensorData {
  const data = allocateElements(info, size);
  const slots = data as { [index: number]: Stored };
  const encode = encoder(info);
  const { bits } = info;
  for (let i = 0; i < size; i++) {
    const stored = encode(elementAt(i));
    if (bits >= 8) {
      slots[i] = stored;
    } else {
      const field = Number(stored) & (2 ** bits - 1);
      (data as Uint8Array)[Math.floor((i * bits) / 8)]! |= field << ((i * bits) % 8);
    }
  }
  return data;
}

/** A function from an index to the element there. */
export function elementReader(info: DTypeInfo, data: TensorData): (index: number) => Scalar {
  const decode = decoder(info);
  const { bits } = info;
  if (bits >= 8) return (i) => decode(data[i]!);
  const bytes = data as Uint8Array;
  return (i) => decode((bytes[Math.floor((i * bits) / 8)]! >> ((i * bits) % 8)) & (2 ** bits - 1));
}
