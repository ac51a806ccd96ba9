// The worker's ends of a run: the feeds that go in, and what the page is told of the outputs.

import { type Feed, type Feeds, manualSeed, rand, Tensor, tensor } from "heddle";
import { plural } from "../../shared/format.ts";
import { firstElements } from "../graph/elements.ts";
import { listText, typeText } from "../graph/text.ts";
import type { Recipe } from "./feeds.ts";

const PREVIEWED = 6;

function feedOf(recipe: Recipe): Feed {
  if ("nothing" in recipe) return recipe.nothing === "sequence" ? [] : null;
  if ("entries" in recipe) return new Map(recipe.entries);
  const { shape, dtype, values } = recipe;
  if (values === "random") return rand(shape, dtype);
  const length = shape.reduce((product, size) => product * size, 1);
  const elements = Array.from({ length }, (_, i) => values[i % values.length]!);
  return tensor(elements, shape, dtype);
}

/** The same recipes always give the same feeds. */
export function feedsOf(recipes: readonly Recipe[]): Feeds {
  manualSeed(1);
  return Object.fromEntries(recipes.map((recipe) => [recipe.name, feedOf(recipe)]));
}

function contents(result: unknown): string {
  if (result instanceof Tensor) return listText(firstElements(result, PREVIEWED), result.size);
  if (Array.isArray(result)) return contents(result[0]);
  if (!(result instanceof Map)) return "";
  const entries = [...result].slice(0, PREVIEWED);
  const texts = entries.map((entry) => entry.map((each) => listText([each], 1)).join(": "));
  return [...texts, ...(result.size > PREVIEWED ? ["…"] : [])].join(", ");
}

function kindOf(result: unknown): string {
  if (result instanceof Tensor) return typeText(result);
  if (Array.isArray(result)) return `a sequence of ${plural(result.length, "item")}`;
  return result instanceof Map ? "a map" : "none";
}

/** Each output's type and first elements. A sequence is shown by its first item. */
export function previewsOf(outputs: Record<string, unknown>) {
  return Object.entries(outputs).map(([name, result]) => ({
    name,
    type: kindOf(result),
    values: contents(result),
  }));
}
