// Named dimensions. To Heddle a name promises one size, and plans build on that. To ONNX Runtime it
// is only a label, so applications that were written for it may break the promise.

import type { DeviceTensor } from "../device-tensor.js";
import { HeddleError } from "../error.js";
import type { ValueSpec } from "../spec.js";
import { sizeOf, Tensor } from "../tensor.js";

/** Sizes by the names of dimensions. */
export type Sizes = ReadonlyMap<string, number>;

/** Whether any name stands in more than one place. */
export function sharesNames(inputs: readonly ValueSpec[]): boolean {
  const names = inputs.flatMap(({ shape }) => shape?.filter((d) => typeof d === "string") ?? []);
  return new Set(names).size < names.length;
}

/**
 * Gives the names to which `feeds` give more than one size, and fails if they break an override.
 *
 * An empty feed is first replaced by one that agrees with the others, if that is still empty: ONNX
 * Runtime's Concat overlooks an empty operand, so a decoder's first cache comes in any shape.
 */
export function reconcile(
  inputs: readonly ValueSpec[],
  feeds: Record<string, Tensor | DeviceTensor>,
  overrides: Sizes,
): Set<string> {
  const sizes = new Map(overrides);
  const broken = new Set<string>();
  const isEmpty = ({ name }: ValueSpec) => sizeOf(feeds[name]!.shape) === 0;
  const fed = inputs.filter(({ name }) => Object.hasOwn(feeds, name));
  for (const input of fed.sort((a, b) => +isEmpty(a) - +isEmpty(b))) {
    const { name, shape: dims } = input;
    const feed = feeds[name]!;
    const agreed = feed.shape.map((size, axis) => sizes.get(dims?.[axis] as string) ?? size);
    if (feed instanceof Tensor && isEmpty(input) && sizeOf(agreed) === 0) {
      feeds[name] = new Tensor(feed.dtype, agreed, feed.data);
    }
    for (const [axis, size] of feeds[name]!.shape.entries()) {
      const dim = dims?.[axis];
      if (typeof dim !== "string") continue;
      const known = sizes.get(dim) ?? size;
      if (known !== size && overrides.has(dim)) {
        const found = `axis ${axis} of the input "${name}" has the size ${size}`;
        throw new HeddleError("shape-mismatch", `${found}, but "${dim}" is fixed at ${known}`);
      }
      if (known !== size) broken.add(dim);
      sizes.set(dim, known);
    }
  }
  return broken;
}
