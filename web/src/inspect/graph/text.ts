// Types and elements as the page writes them.

import type { OutlineValue, Scalar } from "heddle";
import { shapeText } from "../../shared/format.ts";

/** A whole number exactly, and any other to six figures. */
export function numberText(value: number | bigint): string {
  const isWhole = typeof value === "bigint" || Number.isSafeInteger(value);
  if (isWhole) return String(value);
  const rounded = +value.toPrecision(6);
  return Math.abs(rounded) < 2 ** 53 ? String(rounded) : rounded.toExponential();
}

/** The first elements of a list of this size. */
export function listText(first: readonly Scalar[], size: number): string {
  const texts = first.map((each) =>
    typeof each === "string" || typeof each === "boolean" ? JSON.stringify(each) : numberText(each),
  );
  return [...texts, ...(size > first.length ? ["…"] : [])].join(", ");
}

/** As in "float32, batch × 10". It is empty for a value whose file declares no type. */
export function typeText({ dtype, shape, key, sequence, optional }: Omit<OutlineValue, "name">) {
  if (dtype === "undefined") return "";
  const item = key ? `map from ${key} to ${dtype}` : dtype;
  const words = [optional && "optional", sequence && "sequence of", item].filter(Boolean).join(" ");
  return words === dtype ? `${dtype}, ${shapeText(shape)}` : words;
}
