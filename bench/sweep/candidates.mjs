// The changes to the table of bindings/js/webgpu/variants.ts that are tried.

/**
 * @typedef {import("../../bindings/js/webgpu/variants.js").Variants} Variants
 * @typedef {import("../../bindings/js/webgpu/variants.js").Tile} Tile
 * @typedef {import("./shapes.mjs").Shape} Shape
 *
 * @typedef {object} Candidate
 * @property {string} title
 * @property {Partial<Variants>} change
 * @property {Shape[]} shapes those that it is tried on
 */

/** @type {(threads: [number, number], quads: [number, number], depth: number) => Tile} */
function tile([rowThreads, columnThreads], [rowQuads, columnQuads], depth) {
  return { rowThreads, columnThreads, rowQuads, columnQuads, depth, latency: 0, cost: 0 };
}

/**
 * Tried besides the table's own. Threads load equal shares of a tile, so `columnThreads` must divide
 * `rowQuads * depth`, and `rowThreads` must divide `columnQuads * depth`.
 */
const OTHER_PRODUCT_TILES = [
  tile([16, 16], [2, 2], 16),
  tile([8, 16], [2, 1], 32),
  tile([16, 16], [1, 1], 32),
  tile([8, 8], [1, 1], 32),
];

/** These also have one quad of columns to a thread, and are as deep as they have columns. */
const OTHER_ATTENTION_TILES = [
  tile([8, 8], [1, 1], 32),
  tile([8, 8], [2, 1], 32),
  tile([16, 4], [1, 1], 16),
  tile([16, 16], [1, 1], 64),
];

const PARTS = [1, 2, 4, 8, 16, 32];

/** Half of what every device can bind. The engine would not split a product whose parts do not fit. */
const MOST_BYTES_OF_PARTS = 2 ** 26;

/**
 * The first three arguments of `tile` in variants.ts.
 * @param {Tile} tile
 */
export function nameOf({ rowThreads, columnThreads, rowQuads, columnQuads, depth }) {
  return `[${rowThreads}, ${columnThreads}], [${rowQuads}, ${columnQuads}], ${depth}`;
}

/**
 * The workgroup memory of the two tiles of src/webgpu/shaders/library/tiles.wgsl.
 * @param {Tile} tile
 */
const productBytes = ({ rowThreads, columnThreads, rowQuads, columnQuads, depth }) =>
  16 * depth * (rowThreads * rowQuads + columnThreads * columnQuads + 2);

/**
 * In attention, each thread also has a quad through which it exchanges sums.
 * @param {Tile} tile
 */
const attentionBytes = (tile) => productBytes(tile) + 16 * tile.rowThreads * tile.columnThreads;

/** @param {Tile[]} tiles */
export const distinctTiles = (tiles) => [
  ...new Map(tiles.map((tile) => [nameOf(tile), tile])).values(),
];

/**
 * @param {Shape} shape
 * @param {Tile} tile
 * @param {number} parts
 */
function canSplit({ tiledProduct }, tile, parts) {
  if (!tiledProduct) return false;
  const { rows, depth, columns } = tiledProduct;
  return (
    parts <= Math.ceil(depth / tile.depth) && 4 * parts * rows * columns <= MOST_BYTES_OF_PARTS
  );
}

/**
 * @param {Variants} table its choice for the device
 * @param {Shape[]} shapes
 * @param {number} workgroupBytes the device's limit, past which a tile is left out
 * @returns {Candidate[]}
 */
export function listCandidates(table, shapes, workgroupBytes) {
  const products = distinctTiles([...table.productTiles, ...OTHER_PRODUCT_TILES])
    .filter((tile) => productBytes(tile) <= workgroupBytes)
    .flatMap((tile) =>
      PARTS.map((parts) => ({
        title: `${nameOf(tile)} in ${parts === 1 ? "1 part" : `${parts} parts`}`,
        change: { productTiles: [tile], productParts: [parts] },
        shapes: shapes.filter((shape) => canSplit(shape, tile, parts)),
      })),
    );
  const attention = distinctTiles([table.attentionTile, ...OTHER_ATTENTION_TILES])
    .filter((tile) => attentionBytes(tile) <= workgroupBytes)
    .map((tile) => ({
      title: nameOf(tile),
      change: { attentionTile: tile },
      shapes: shapes.filter((shape) => shape.isTiledAttention),
    }));
  const withoutSubgroups = {
    title: "no subgroups",
    change: { subgroupSize: 1 },
    // A tiled product makes no use of them.
    shapes: table.subgroupSize > 1 ? shapes.filter((shape) => !shape.tiledProduct) : [],
  };
  return [...products, ...attention, withoutSubgroups].filter(({ shapes }) => shapes.length > 0);
}
