// Reads the values that a visitor types.

import type { DType, Scalar } from "heddle";

/** What a map can hold. */
export type Written = Exclude<Scalar, boolean>;

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const NOT_FINITE = new Map([
  ["nan", Number.NaN],
  ["inf", Infinity],
  ["-inf", -Infinity],
  ["infinity", Infinity],
  ["-infinity", -Infinity],
]);
const LARGEST: Partial<Record<DType, number>> = {
  float16: 65504,
  bfloat16: 3.39e38,
  float32: 3.4028235e38,
};

/** The items of a list. Strings are separated by commas. Numbers may also have spaces and brackets. */
export function splitList(text: string, dtype: DType): string[] {
  const items = text.split(dtype === "string" ? "," : /[\s,[\]]+/);
  return items.map((item) => item.trim()).filter(Boolean);
}

function parseInteger(text: string, dtype: DType): bigint {
  if (!/^[+-]?\d+$/.test(text)) throw new Error(`“${text}” is not a whole number.`);
  const [bits, isSigned] = [BigInt(dtype.replace(/\D/g, "")), dtype.startsWith("int")];
  const least = isSigned ? -(2n ** (bits - 1n)) : 0n;
  const [most, value] = [least + 2n ** bits - 1n, BigInt(text)];
  if (value >= least && value <= most) return value;
  throw new Error(`${text} does not fit ${dtype}, which goes from ${least} to ${most}.`);
}

function parseReal(text: string, dtype: DType): number {
  const special = NOT_FINITE.get(text.toLowerCase());
  if (special !== undefined) return special;
  if (!DECIMAL.test(text)) throw new Error(`“${text}” is not a number.`);
  if (Math.abs(Number(text)) <= (LARGEST[dtype] ?? Number.MAX_VALUE)) return Number(text);
  throw new Error(`${text} is too large for ${dtype}.`);
}

/** One element, exactly. What is wrong with a text is thrown as a sentence for the visitor. */
export function parseElement(written: string, dtype: DType): Scalar {
  const text = written.trim();
  if (dtype === "string") return text;
  if (dtype.includes("float")) return parseReal(text, dtype);
  if (dtype !== "bool") return parseInteger(text, dtype);
  if (/^(true|false|0|1)$/i.test(text)) return /^(true|1)$/i.test(text);
  throw new Error(`“${text}” is neither true nor false.`);
}
