// Finds items by name or operator.

import { bareName } from "./items.ts";
import type { Item, Outline } from "./outline.ts";

/**
 * The items, at any depth, that have every word of a query in their operator, their name or their
 * results' names. Those whose operator or name is the query come first, and then drawing order holds.
 */
export function search({ items, values, scopes }: Outline, query: string): number[] {
  const wanted = query.trim().toLowerCase();
  if (!wanted) return [];
  const words = wanted.split(/\s+/);
  const namesOf = ({ title, name, outputs }: Item) =>
    [title, bareName(title), name, ...outputs.map((value) => values[value]!.name)].map((each) =>
      each.toLowerCase(),
    );

  const weights = [...items.keys()].filter((index) => items[index]!.kind === "weight");
  const [exact, partial]: [number[], number[]] = [[], []];
  for (const index of [...scopes.flatMap(({ boxes }) => boxes), ...weights]) {
    if (items[index]!.kind === "outer") continue;
    const names = namesOf(items[index]!);
    if (names.includes(wanted)) exact.push(index);
    else if (words.every((word) => names.some((name) => name.includes(word)))) partial.push(index);
  }
  return [...exact, ...partial];
}
