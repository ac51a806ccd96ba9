// Inputs for a model that nothing is known about.

import type { ValueSpec } from "heddle";

/** Sizes for the dimensions that a model leaves free. One without a name is `input[axis]`. */
export type Sizes = ReadonlyMap<string, number>;

const keyOf = (input: ValueSpec, axis: number) =>
  `${input.shape![axis] ?? `${input.name}[${axis}]`}`;

function guess(name: string, axis: number, rank: number): number {
  if (axis === 0 || /batch/i.test(name)) return 1;
  if (/^past\w*$/i.test(name)) return 0;
  if (/channel/i.test(name)) return 3;
  return /height|width/i.test(name) || (rank === 4 && axis > 1 && name.endsWith("]")) ? 224 : 16;
}

/** A plausible size for each free dimension. */
export function guessSizes(inputs: readonly ValueSpec[]): Sizes {
  const sizes = new Map<string, number>();
  for (const input of inputs) {
    input.shape?.forEach((size, axis, { length }) => {
      const key = keyOf(input, axis);
      if (typeof size !== "number" && !sizes.has(key)) sizes.set(key, guess(key, axis, length));
    });
  }
  return sizes;
}

/** An input's shape, with these sizes. One whose rank is free is a scalar. */
export function shapeWith(input: ValueSpec, sizes: Sizes): number[] {
  const sizeAt = (size: unknown, axis: number) =>
    typeof size === "number" ? size : sizes.get(keyOf(input, axis))!;
  return input.shape?.map(sizeAt) ?? [];
}
