// Finds items by name or operator.

import { bareName } from "./items.ts";
import type { Outline } from "./outline.ts";

/**
 * The items that a query finds, at any depth, in drawing order. An operator's name, in its own case,
 * finds that operator's nodes. Any other query finds the items that have each of its words in their
 * operator, their name or their results' names, and first those that have it as a whole name.
 */
export function search({ items, values, scopes }: Outline, query: string): number[] {
  const wanted = query.trim();
  if (!wanted) return [];
  const boxes = scopes.flatMap((scope) => scope.boxes);
  const nodes = boxes.filter((box) => {
    const { kind, title } = items[box]!;
    return kind === "operator" && (title === wanted || bareName(title) === wanted);
  });
  if (nodes.length > 0) return nodes;

  const weights = [...items.keys()].filter((index) => items[index]!.kind === "weight");
  const whole = wanted.toLowerCase();
  const words = whole.split(/\s+/);
  const [exact, partial]: [number[], number[]] = [[], []];
  for (const index of [...boxes, ...weights]) {
    const { kind, title, name, outputs } = items[index]!;
    if (kind === "outer") continue;
    const results = outputs.map((value) => values[value]!.name);
    const names = [title, bareName(title), name, ...results].map((each) => each.toLowerCase());
    if (names.includes(whole)) exact.push(index);
    else if (words.every((word) => names.some((each) => each.includes(word)))) partial.push(index);
  }
  return [...exact, ...partial];
}
