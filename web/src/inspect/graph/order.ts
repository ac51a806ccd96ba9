// The order in which boxes are drawn. A file's own order will not do: quantisers put every weight's
// DequantizeLinear first, and a decoder lists the caches of all its layers together.

import type { Item } from "./outline.ts";

/**
 * Reorders boxes so that each comes as late as it can, just before the first that reads it. They
 * must be given with each after its sources, and they stay so.
 */
export function drawingOrder(items: readonly Item[], boxes: readonly number[]): number[] {
  const depths = new Map<number, number>();
  const unread = new Set(boxes);
  for (const box of boxes) {
    let depth = 0;
    for (const source of items[box]!.sources) {
      depth = Math.max(depth, depths.get(source)! + 1);
      unread.delete(source);
    }
    depths.set(box, depth);
  }
  const byDepth = (a: number, b: number) => depths.get(a)! - depths.get(b)!;

  // A walk up from each end, the nearest end first. It takes a box's deepest source first, so that
  // short side chains are placed last. It keeps its own stack, since a graph may be very deep.
  const order = new Set<number>();
  const pending = [...unread].sort(byDepth).reverse();
  while (pending.length > 0) {
    const missing = items[pending.at(-1)!]!.sources.filter((source) => !order.has(source));
    if (missing.length === 0) order.add(pending.pop()!);
    else pending.push(...missing.reverse().sort(byDepth));
  }
  return [...order];
}
