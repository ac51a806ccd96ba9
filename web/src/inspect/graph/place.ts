// Where in a model the visitor is.

import type { Outline } from "./outline.ts";

/** The scope that is drawn, and the item that is picked. */
export interface Place {
  scope: number;
  selected?: number;
}

/** The boxes that stand for an item: itself, or for a weight, its readers. */
export function boxesOf({ items, values }: Outline, index: number): number[] {
  const { kind, outputs } = items[index]!;
  return kind === "weight" ? values[outputs[0]!]!.readers : [index];
}

/** Where an item can be seen. That is in the `present` scope if it can be. */
export function placeOf(outline: Outline, selected: number, present?: number): Place {
  const scopes = boxesOf(outline, selected).map((box) => outline.items[box]!.scope);
  return { selected, scope: scopes.find((scope) => scope === present) ?? scopes[0]! };
}

/**
 * Where to begin in a scope: at a branch or loop that holds most of it, or else near the top, at
 * a node that reads a large weight.
 */
export function firstPlaceIn({ items, values, scopes }: Outline, scope: number): Place {
  const { boxes, nodeCount } = scopes[scope]!;
  const holdsMost = (box: number) =>
    items[box]!.bodies.reduce((sum, body) => sum + scopes[body]!.nodeCount, 0) > nodeCount / 2;
  const readsMatrix = (box: number) =>
    items[box]!.inputs.map((value) => values[value]!).some(
      ({ source, shape }) => items[source]!.kind === "weight" && (shape?.length ?? 0) > 1,
    );
  const selected = boxes.find(holdsMost) ?? boxes.slice(0, 8).find(readsMatrix) ?? boxes[0];
  return selected === undefined ? { scope } : { scope, selected };
}

/** Where to begin in a model: at an unknown operator, if it has one. */
export function firstPlace(outline: Outline): Place {
  const unknown = outline.items.findIndex(({ isUnknown }) => isUnknown);
  return unknown < 0 ? firstPlaceIn(outline, 0) : placeOf(outline, unknown);
}
