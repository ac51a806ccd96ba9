// Which sizes a plan is compiled for, and which it leaves free.
//
// Known sizes give the compiler more to work with, and free ones save compiling again. So at first
// only the batch is free. Any other size becomes free when it is seen to change, and sizes that have
// always been equal share a name. That settles after a few plans, however many shapes follow.

import { HeddleError } from "../../base/error.js";
import type { Dimension, InputSpec } from "../../tensor/spec.js";
import { type Fed, kindOf, leavesOf, type Tree, treeOf } from "../data.js";

/** For each kind of input, the shapes of its leaves. */
export type Patterns = Record<string, Dimension[][]>;

/** The specs for these tensors, which cover all that `patterns` has seen. Updates `patterns`. */
export function coveringSpecs(patterns: Patterns, data: Tree<Fed>): Tree<InputSpec> {
  const leaves = leavesOf(data);
  const kind = kindOf(data);
  const batch = leaves[0]?.shape[0];
  const seen =
    patterns[kind] ??
    leaves.map(({ shape }) =>
      shape.map((size, axis) => (axis === 0 && size === batch ? "batch" : size)),
    );

  const names = new Map<string, string>();
  const specs = leaves.map(({ dtype, shape }, leaf) => ({
    dtype,
    shape: shape.map((size, axis): Dimension => {
      const before = seen[leaf]?.[axis];
      if (before === size) return size;
      const change = `${before} ${size}`;
      if (!names.has(change)) names.set(change, names.size === 0 ? "batch" : `size${names.size}`);
      return names.get(change)!;
    }),
  }));
  patterns[kind] = specs.map(({ shape }) => shape);
  return treeOf(data, specs);
}

/** Specs in which every size has a name of its own. */
export function freeSpecs(data: Tree<Fed>): Tree<InputSpec> {
  let count = 0;
  const name = () => (count++ === 0 ? "batch" : `size${count - 1}`);
  return treeOf(
    data,
    leavesOf(data).map(({ dtype, shape }) => ({ dtype, shape: shape.map(name) })),
  );
}

/** Remembers which traces need sizes that are numbers. */
export class SizeNeeds extends Set<string> {
  /** What `trace` makes of specs with names, or if it fails on those, of the tensors' own. */
  trace<T>(
    key: string,
    specs: Tree<InputSpec>,
    data: Tree<Fed>,
    trace: (specs: Tree<InputSpec>) => T,
  ): T {
    if (!this.has(key)) {
      try {
        return trace(specs);
      } catch (error) {
        // With the sizes as numbers the trace may succeed, and otherwise its error quotes them.
        if (!(error instanceof HeddleError) || error.code === "internal") throw error;
      }
    }
    const traced = trace(exactSpecs(data));
    this.add(key);
    return traced;
  }
}

/** Specs of exactly these tensors. */
function exactSpecs(data: Tree<Fed>): Tree<InputSpec> {
  return treeOf(
    data,
    leavesOf(data).map(({ dtype, shape }) => ({ dtype, shape })),
  );
}
