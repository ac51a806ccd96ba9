// Every case, under a name such as "reduce: Sum of rows". A case has one size from `long`, and work
// in proportion to it.

import { casts, elementwise } from "./elementwise.mjs";
import { images } from "./images.mjs";
import { indexing, movement } from "./movement.mjs";
import { layers, loops, products, quantized } from "./networks.mjs";
import { reductions, selections } from "./reductions.mjs";
import { convolutions, pools } from "./windows.mjs";

const FAMILIES = {
  elementwise,
  cast: casts,
  reduce: reductions,
  select: selections,
  move: movement,
  index: indexing,
  image: images,
  conv: convolutions,
  pool: pools,
  product: products,
  layer: layers,
  quantized,
  loop: loops,
};

/** @type {import("../sketch.mjs").Cases} */
export const CASES = Object.fromEntries(
  Object.entries(FAMILIES).flatMap(([family, cases]) =>
    Object.entries(cases).map(([name, build]) => [`${family}: ${name}`, build]),
  ),
);
