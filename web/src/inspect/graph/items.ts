// How the page labels and colours the items of an outline.

import { plural, shapeText } from "../../shared/format.ts";
import type { Item, Outline } from "./outline.ts";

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

/** The class that gives an item's box its colour. */
export function classOf({ kind, title, isUnknown }: Item): string {
  if (kind !== "operator") return "port";
  return isUnknown ? "unknown" : familyOf(title);
}

/** Text that fits in a box or on an axis. It loses its middle, since names differ at both ends. */
export function shorten(text: string, length = MOST_CHARACTERS): string {
  if (text.length <= length) return text;
  const head = Math.floor(length / 3);
  return `${text.slice(0, head)}…${text.slice(head + 1 - length)}`;
}

/** An operator without its domain. */
export const bareName = (operator: string) => operator.slice(operator.lastIndexOf(".") + 1);

function caption({ values, scopes }: Outline, item: Item): string {
  if (item.isUnknown) return "unknown operator";
  if (item.bodies.length > 0) {
    const inside = item.bodies.reduce((sum, body) => sum + scopes[body]!.nodeCount, 0);
    return `${plural(inside, "node")} inside`;
  }
  const shape = values[item.outputs[0] ?? item.inputs[0] ?? -1]?.shape;
  const sizes = shape?.map((size) => (typeof size === "string" ? initials(size) : size));
  return sizes ? shapeText(sizes).replaceAll(" × ", "×") : "";
}

/** A short form of a size's name, such as "psl" for "past_sequence_length". */
function initials(name: string): string {
  return name.length <= 6 ? name : name.replace(/([a-z])[a-z]*_?/gi, "$1").replaceAll(" ", "");
}

/** The two lines in an item's box: what it is, and mostly the shape that it gives. */
export function linesOf(outline: Outline, item: Item): [string, string] {
  const title = item.kind === "operator" ? bareName(item.title) : item.title;
  return [shorten(title), shorten(caption(outline, item))];
}
