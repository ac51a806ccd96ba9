// A sweep as Markdown.

import { introduceAdapter } from "../adapter.mjs";
import { formatNumber, formatRatio, formatShare, formatTable } from "../table.mjs";
import { distinctTiles, nameOf } from "./candidates.mjs";
import { fitTile } from "./fit.mjs";

/** @typedef {import("./sweep.mjs").Sweep} Sweep */

/** @param {Sweep} sweep */
function tabulateShapes({ shapes, times, trials }) {
  const rows = shapes.map(({ title }) => {
    const [best] = trials
      .filter((trial) => title in trial.times)
      .sort((a, b) => Number(a.times[title]) - Number(b.times[title]));
    const [own, least] = [Number(times[title]), Number(best?.times[title])];
    const figures = [formatNumber(own), formatNumber(least), formatRatio(own / least)];
    return [title, ...figures, best?.title ?? "-"];
  });
  return formatTable(["Shape", "Table's µs", "Best µs", "Speed", "Best candidate"], rows);
}

/**
 * All times that were measured with a product tile.
 * @param {Sweep} sweep
 * @param {string} name the tile's
 * @returns {import("./fit.mjs").Sample[]}
 */
function samplesOf({ shapes, trials }, name) {
  return trials
    .filter(({ change }) => change.productTiles?.map(nameOf).includes(name))
    .flatMap(({ change, times }) =>
      shapes.flatMap(({ title, tiledProduct: product }) => {
        const [parts, time] = [change.productParts?.[0], times[title]];
        return product && parts && time ? [{ product, parts, nanoseconds: 1000 * time }] : [];
      }),
    );
}

/** @param {Sweep} sweep */
function tabulateFits(sweep) {
  const { table, trials } = sweep;
  const tiles = distinctTiles(trials.flatMap(({ change }) => change.productTiles ?? []));
  const rows = tiles.map((tile) => {
    const name = nameOf(tile);
    const { latency, cost, error } = fitTile(tile, samplesOf(sweep, name), table.cores);
    const own = table.productTiles.find((other) => nameOf(other) === name);
    const listed = own ? `${own.latency}, ${own.cost}` : "-";
    return [name, formatNumber(latency), formatNumber(cost), formatShare(error), listed];
  });
  return formatTable(["Product tile", "Latency", "Cost", "Error", "In the table"], rows);
}

/** @param {Sweep} sweep */
export function formatSweep(sweep) {
  return [
    introduceAdapter(sweep.adapter),
    "A product is rows × depth × columns, and attention is queries × keys. A tile is threads, quads\n" +
      "and depth, as in bindings/js/webgpu/variants.ts.\n",
    tabulateShapes(sweep),
    `These fit the times best, given the table's ${sweep.table.cores} cores:\n`,
    tabulateFits(sweep),
  ].join("\n");
}
