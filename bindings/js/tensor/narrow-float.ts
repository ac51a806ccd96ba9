// Floats of fewer than 32 bits, to and from numbers. Tensors need this before the engine is loaded.

import type { DType } from "./dtype.js";

/** A binary format. Codes above `largest`, the greatest finite one, are infinity and then NaN. */
export interface FloatFormat {
  readonly mantissaBits: number;
  readonly bias: number;
  /** The sign bit, or 0 in a format of positive powers of two. */
  readonly sign: number;
  readonly largest: number;
  readonly infinity?: number;
  readonly nan?: number;
}

/** The formats, by dtype. */
export const FLOAT_FORMATS: Partial<Record<DType, FloatFormat>> = {
  float16: {
    mantissaBits: 10,
    bias: 15,
    sign: 0x8000,
    largest: 0x7bff,
    infinity: 0x7c00,
    nan: 0x7e00,
  },
  bfloat16: {
    mantissaBits: 7,
    bias: 127,
    sign: 0x8000,
    largest: 0x7f7f,
    infinity: 0x7f80,
    nan: 0x7fc0,
  },
  float8e4m3fn: { mantissaBits: 3, bias: 7, sign: 0x80, largest: 0x7e, nan: 0x7f },
  float8e4m3fnuz: { mantissaBits: 3, bias: 8, sign: 0x80, largest: 0x7f, nan: 0x80 },
  float8e5m2: { mantissaBits: 2, bias: 15, sign: 0x80, largest: 0x7b, infinity: 0x7c, nan: 0x7e },
  float8e5m2fnuz: { mantissaBits: 2, bias: 16, sign: 0x80, largest: 0x7f, nan: 0x80 },
  float8e8m0: { mantissaBits: 0, bias: 127, sign: 0, largest: 0xfe, nan: 0xff },
  float4e2m1: { mantissaBits: 1, bias: 1, sign: 0x8, largest: 0x7 },
};

/** The value of a bit pattern. */
export function decodeFloat(format: FloatFormat, bits: number): number {
  const { mantissaBits, bias, sign } = format;
  const code = bits & ~sign;
  const direction = bits & sign ? -1 : 1;
  if (code === format.infinity) return direction * Infinity;
  if (code > format.largest || bits === format.nan) return NaN;
  if (sign === 0) return 2 ** (code - bias);
  const exponent = Math.max(code >> mantissaBits, 1);
  const significand = code - ((exponent - 1) << mantissaBits);
  return direction * significand * 2 ** (exponent - bias - mantissaBits);
}

/** The nearest bit pattern, ties to even. A format with no infinity saturates. */
export function encodeFloat(format: FloatFormat, value: number): number {
  const { mantissaBits, bias, sign, largest } = format;
  if (Number.isNaN(value)) return format.nan ?? largest;
  const magnitude = Math.abs(value);
  const lowest = sign === 0 ? -bias : 1 - bias;
  // Where log2 rounds up to a whole number, so does the significand.
  const power = Math.max(Math.floor(Math.log2(magnitude)), lowest);
  const exact = magnitude / 2 ** (power - mantissaBits);
  const significand = exact % 2 === 0.5 ? Math.floor(exact) : Math.round(exact);
  const nearest = Math.max((power + bias - 1) * 2 ** mantissaBits + significand, 0);
  const code = nearest <= largest ? nearest : (format.infinity ?? largest);
  const isNegative = value < 0 || Object.is(value, -0);
  // Some formats spend the negative zero on NaN.
  return isNegative && (code | sign) !== format.nan ? code | sign : code;
}
