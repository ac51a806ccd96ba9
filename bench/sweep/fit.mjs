// Fits a product tile's `latency` and `cost` to measured times. The model and its constants are
// those of `expectedTime` in src/webgpu/planners/tiles.cpp.

import { sum } from "../statistics.mjs";

/**
 * @typedef {import("./candidates.mjs").Tile} Tile
 * @typedef {{ product: import("./shapes.mjs").Product, parts: number, nanoseconds: number }} Sample
 */

const DEPTH_OF_EDGES = 8;
const JOIN_NANOSECONDS = 4000;
const PART_ELEMENT_NANOSECONDS = 0.25;

/**
 * A sample's expected time is `latency * alone + cost * shared + join`.
 * @param {Tile} tile
 * @param {Sample} sample
 * @param {number} cores
 */
function termsOf(tile, { product: { rows, depth, columns }, parts: mostParts }, cores) {
  const steps = Math.ceil(depth / tile.depth);
  const partSteps = Math.ceil(steps / mostParts);
  const parts = Math.ceil(steps / partSteps);
  const tiles =
    Math.ceil(rows / (4 * tile.rowThreads * tile.rowQuads)) *
    Math.ceil(columns / (4 * tile.columnThreads * tile.columnQuads));
  const alone = partSteps * tile.depth + DEPTH_OF_EDGES;
  const join = JOIN_NANOSECONDS + (PART_ELEMENT_NANOSECONDS * parts * rows * columns) / cores;
  return {
    alone,
    shared: alone * (Math.ceil((tiles * parts) / cores) - 1),
    join: parts > 1 ? join : 0,
  };
}

/**
 * Least squares of the relative errors, so that small products count as much as large ones.
 * @param {Tile} tile
 * @param {Sample[]} samples
 * @param {number} cores
 * @returns the root mean square of those errors too. All are NaN if no workgroups shared a core.
 */
export function fitTile(tile, samples, cores) {
  // The equations `latency * a + cost * b = y`, each divided by its measured time.
  const equations = samples.map((sample) => {
    const { alone, shared, join } = termsOf(tile, sample, cores);
    const time = sample.nanoseconds;
    return { a: alone / time, b: shared / time, y: 1 - join / time };
  });
  /** @type {(left: "a" | "b", right: "a" | "b" | "y") => number} */
  const dot = (left, right) => sum(equations.map((terms) => terms[left] * terms[right]));
  const determinant = dot("a", "a") * dot("b", "b") - dot("a", "b") ** 2;
  const latency = (dot("a", "y") * dot("b", "b") - dot("b", "y") * dot("a", "b")) / determinant;
  const cost = (dot("b", "y") * dot("a", "a") - dot("a", "y") * dot("a", "b")) / determinant;
  const squares = equations.map(({ a, b, y }) => (latency * a + cost * b - y) ** 2);
  return { latency, cost, error: Math.sqrt(sum(squares) / squares.length) };
}
