// How the page reads and labels the items of an outline.

import { shapeText } from "../shared/format.ts";
import type { Item } from "./outline.ts";

const MOST_CHARACTERS = 26;

const FAMILIES: [family: string, operators: RegExp][] = [
  ["product", /Conv|MatMul|Gemm|Einsum|Attention|LSTM|GRU|RNN/],
  ["statistic", /Norm|Reduce|Pool|Softmax/],
  ["movement", /Shape|Reshape|Transpose|queeze|Concat|Split|Slice|Gather|Expand|Flatten|Cast|Pad/],
];

/** What decides an operator's colour. */
export function familyOf(operator: string): string {
  return FAMILIES.find(([, operators]) => operators.test(operator))?.[0] ?? "other";
}

/** The items that an item reads from, each once. */
export function sourcesOf(item: Item): number[] {
  return [...new Set(item.inputs.flatMap(({ source }) => source ?? []))];
}

/** Text that fits in a box or on an axis. */
export function shorten(text: string, length = MOST_CHARACTERS): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/** The two lines in an item's box: what it is, and the shape that it gives. */
export function linesOf({ title, inputs, outputs }: Item): [string, string] {
  const port = outputs[0] ?? inputs[0];
  const shape = port?.shape?.map((size) => (typeof size === "string" ? shorten(size, 6) : size));
  return [shorten(title), shorten(shapeText(shape ?? null).replaceAll(" × ", "×"))];
}
