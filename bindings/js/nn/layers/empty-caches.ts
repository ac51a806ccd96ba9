// What a decoder's caches hold before it has read a token.

import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import type { Graph } from "../../graph/graph.js";
import { zeros } from "../../tensor/fill.js";

/** Builds an empty cache, for the batch that lies along the first axis of `example`. */
export type EmptyCache = (b: GraphBuilder, example: Value) => Value;

/**
 * For each input that is a decoder's cache, by name. A size that the input leaves free is that of the
 * output which continues the cache. If that is free too, it is the length, which is 0.
 */
export function emptyCachesOf(graph: Graph): Map<string, EmptyCache> {
  const caches = new Map<string, EmptyCache>();
  const presents = graph.owned.native.graphPresents(graph.owned.handle);
  const batch = graph.inputs[0]?.shape?.[0];
  for (const [i, { name, dtype, shape }] of graph.inputs.entries()) {
    const present = graph.outputs[presents[i]!];
    if (!present || !shape) continue;
    const fixed = shape.map((size, axis) =>
      [size, present.shape?.[axis]].find((known) => typeof known === "number"),
    );
    const batchAxis = shape.findIndex(
      (size, axis) => fixed[axis] === undefined && (axis === 0 || size === batch),
    );
    const sizes = fixed.map((size, axis) => size ?? Number(axis === batchAxis));
    caches.set(name, (b, example) =>
      b.expand(
        zeros(sizes, dtype),
        sizes.map((size, axis) => (axis === batchAxis ? b.dim(example, 0) : size)),
      ),
    );
  }
  return caches;
}
