// What the subcommands of `heddle` have in common.

import type { ParseArgsConfig } from "node:util";
import { HeddleError } from "../base/error.js";
import type { Datum } from "../engine/parcel.js";
import type { OutlineValue } from "../graph/outline.js";
import { dtypeInfo, storageLength } from "../tensor/dtype.js";
import { holdsMaps } from "../tensor/maps.js";
import { Tensor } from "../tensor/tensor.js";
import { foldCaches } from "./caches.js";

const SHOWN_ELEMENTS = 6;
/** A longer cell, such as a very long name, does not widen the other rows of its column. */
const WIDEST_COLUMN = 80;

/** The parsed options, by their long names. */
export type Flags = Readonly<Record<string, string | boolean | (string | boolean)[] | undefined>>;

/** One result, for programs and for people. */
export interface Report {
  readonly data: object;
  readonly lines: readonly string[];
}

/** A subcommand. Each takes one model. */
export interface Command {
  readonly summary: string;
  /** What follows the subcommand's name in its usage line. */
  readonly usage: string;
  /** Lines that explain the options. */
  readonly help: readonly string[];
  readonly options: NonNullable<ParseArgsConfig["options"]>;
  run(model: string, flags: Flags): Promise<Report>;
}

/** Fails for a mistake in the command line, or in a file that it names. */
export function reject(message: string): never {
  throw new HeddleError("invalid-argument", message);
}

/** The value of an option that has to be a whole number. */
export function wholeNumber(what: string, text: string, least = 0): number {
  if (/^\d{1,15}$/.test(text) && Number(text) >= least) return Number(text);
  return reject(`${what} must be a whole number of ${least} or more, not "${text}"`);
}

/** The sizes given by each `--dim name=size`. */
export function dimensionsOf(flags: Flags): Record<string, number> {
  const pairs = ((flags.dim ?? []) as string[]).map((setting) => {
    const [, name, size] = /^(.+)=(.*)$/s.exec(setting) ?? [];
    if (!name) reject(`--dim takes name=size, not "${setting}"`);
    return [name, wholeNumber(`the dimension "${name}"`, size!)];
  });
  return Object.fromEntries(pairs);
}

/** As in `float32[batch, 3]`. */
export function typeText({
  dtype,
  shape,
  sequence,
  optional,
  key,
}: Omit<OutlineValue, "name">): string {
  const dims = shape ? `[${shape.map((dim) => dim ?? "?").join(", ")}]` : "";
  const map = key ? `map from ${key} to ` : "";
  return `${optional ? "optional " : ""}${sequence ? "sequence of " : ""}${map}${dtype}${dims}`;
}

/** As in `90.4 MB`. */
export function bytesText(bytes: number): string {
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} KB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** Indented lines whose cells are aligned. */
export function columns(rows: readonly (readonly (string | number)[])[]): string[] {
  const widths: number[] = [];
  for (const row of rows) {
    for (const [i, cell] of row.entries()) {
      const { length } = `${cell}`;
      widths[i] = Math.max(widths[i] ?? 0, length <= WIDEST_COLUMN ? length : 0);
    }
  }
  return rows.map((row) =>
    `  ${row.map((c, i) => `${c}`.padEnd(widths[i]!)).join("  ")}`.trimEnd(),
  );
}

const rounded = (x: unknown) => (typeof x === "number" && x % 1 ? +x.toPrecision(5) : x);

/** The first elements of `size` in all, as one line. */
const listed = (first: readonly unknown[], size: number) =>
  [...first, ...(size > first.length ? ["..."] : [])].join(", ");

function preview(value: Datum): [type: string, elements: string] | [type: string] {
  if (holdsMaps(value)) {
    const map = Array.isArray(value) ? value[0]! : value;
    const first = [...map].slice(0, SHOWN_ELEMENTS).map(([key, x]) => `${key}: ${rounded(x)}`);
    const text = `{${listed(first, map.size)}}`;
    return Array.isArray(value)
      ? [`a sequence of ${value.length}`, listed([text], value.length)]
      : ["a map", text];
  }
  if (!(value instanceof Tensor)) return [value ? `a sequence of ${value.length}` : "nothing"];
  const size = Math.min(value.size, SHOWN_ELEMENTS);
  const data = value.data.slice(0, storageLength(dtypeInfo(value.dtype), size));
  const first = new Tensor(value.dtype, [size], data).toArray() as unknown[];
  return [typeText(value), listed(first.map(rounded), value.size)];
}

/** A line for each value, with its name, its type and its first elements. A decoder's caches share one. */
export function previews(values: Iterable<[string, Datum]>): string[] {
  return columns(foldCaches(Array.from(values, ([name, value]) => [name, ...preview(value)])));
}
