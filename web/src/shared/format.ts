// Numbers as the pages show them.

import type { InputSpec } from "heddle";

const formatter = (options?: Intl.NumberFormatOptions) =>
  new Intl.NumberFormat("en", options).format;

/** With thousands marked. */
export const count = formatter();

/** To three figures. */
export const rounded = formatter({ maximumSignificantDigits: 3 });

/** A fraction, in per cent. */
export const percent = formatter({ style: "percent", maximumFractionDigits: 1 });

/** A time, given in milliseconds. */
export function duration(ms: number): string {
  return ms < 1000 ? `${rounded(ms)} ms` : `${rounded(ms / 1000)} s`;
}

/** A size, given in bytes. */
export function bytes(size: number): string {
  return size < 1e6 ? `${rounded(size / 1e3)} kB` : `${rounded(size / 1e6)} MB`;
}

/** A count with its noun. */
export function plural(amount: number, noun: string): string {
  return `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** A shape, such as "batch × 10". */
export function shapeText(shape: InputSpec["shape"]): string {
  if (!shape) return "any shape";
  return shape.map((size) => size ?? "?").join(" × ") || "scalar";
}
