// The one table of the forms and tile sizes that shaders can take, and the choice for a device.
// src/webgpu/variants.h says what the numbers mean, and `npm run bench` can sweep them.

import { isSoftware } from "./adapter.js";

export interface Tile {
  readonly rowThreads: number;
  readonly columnThreads: number;
  readonly rowQuads: number;
  readonly columnQuads: number;
  readonly depth: number;
  readonly latency: number;
  readonly cost: number;
}

export interface Variants {
  readonly productTiles: readonly Tile[];
  readonly productParts: readonly number[];
  readonly attentionTile: Tile;
  readonly cores: number;
  /** How many neighbouring threads can exchange values directly. It is 1 without subgroups. */
  readonly subgroupSize: number;
  readonly packedDot: boolean;
  /** Whether a shader can store one float16 without atomics. */
  readonly halves: boolean;
}

type Pair = readonly [rows: number, columns: number];

function tile(threads: Pair, quads: Pair, depth: number, latency = 0, cost = 0): Tile {
  const [[rowThreads, columnThreads], [rowQuads, columnQuads]] = [threads, quads];
  return { rowThreads, columnThreads, rowQuads, columnQuads, depth, latency, cost };
}

const PRODUCT_TILES = [
  tile([16, 16], [2, 2], 16, 150, 120),
  tile([8, 16], [2, 1], 16, 70, 40),
  tile([8, 8], [1, 1], 16, 50, 14),
  tile([4, 16], [1, 1], 16, 50, 15),
];

const PRODUCT_PARTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];

/** The first that fits is taken. */
const ATTENTION_TILES = [tile([16, 16], [1, 1], 64), tile([16, 8], [1, 1], 32)];

/** WebGPU does not tell a GPU's size. Too many parts cost a small one little. */
const CORES = { hardware: 132, software: 2 };

/** The workgroup memory of library/tiles.wgsl, in which each line of quads has one to spare. */
function bytesOf({ rowThreads, columnThreads, rowQuads, columnQuads, depth }: Tile): number {
  return 16 * depth * (rowThreads * rowQuads + columnThreads * columnQuads + 2);
}

/** Under this key, the `gpu` that `init` is given may hold a function that changes the choice. */
const CHANGE = Symbol.for("heddle.variants");

/** What `init` was given. */
type Source = (GPU | GPUDevice) & { [CHANGE]?: (chosen: Variants) => Variants };

/** A choice that the device can run, whatever its features and limits. */
export function variantsFor(device: GPUDevice, source: Source): Variants {
  // A device does not know which extensions of WGSL its host has.
  const language = ("requestAdapter" in source ? source : globalThis.navigator?.gpu)?.wgslLanguageFeatures;
  const room = device.limits.maxComputeWorkgroupStorageSize;
  // Attention also passes a quad for each thread through workgroup memory.
  const fitsAttention = (tile: Tile) =>
    bytesOf(tile) + 16 * tile.rowThreads * tile.columnThreads <= room;
  // Without `subgroup_id`, a shader cannot know which of its threads share a subgroup.
  const hasSubgroups = device.features.has("subgroups") && language?.has("subgroup_id");
  const chosen = {
    productTiles: PRODUCT_TILES.filter((tile) => bytesOf(tile) <= room),
    productParts: PRODUCT_PARTS,
    attentionTile: ATTENTION_TILES.find(fitsAttention)!,
    cores: isSoftware(device.adapterInfo) ? CORES.software : CORES.hardware,
    subgroupSize: (hasSubgroups && device.adapterInfo.subgroupMinSize) || 1,
    packedDot: language?.has("packed_4x8_integer_dot_product") ?? false,
    halves: device.features.has("shader-f16"),
  };
  return source[CHANGE]?.(chosen) ?? chosen;
}
