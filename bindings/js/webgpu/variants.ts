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

/**
 * Threads, quads to a thread, depth, and times that were fitted to a sweep on an NVIDIA H100. All fit
 * WebGPU's default limits. Tiles that need more workgroup memory were no faster.
 */
const PRODUCT_TILES = [
  tile([8, 16], [2, 2], 16, 69, 56),
  tile([8, 16], [2, 1], 16, 44, 30),
  tile([8, 16], [1, 1], 32, 23, 19),
  tile([4, 16], [1, 1], 16, 23, 11),
];

const PRODUCT_PARTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];

const ATTENTION_TILE = tile([16, 8], [1, 1], 32);

/** WebGPU does not tell a GPU's size. Too many parts cost a small one little. */
const CORES = { hardware: 132, software: 2 };

/** Under this key, the `gpu` that `init` is given may hold a function that changes the choice. */
const CHANGE = Symbol.for("heddle.variants");

/** What `init` was given. */
type Source = (GPU | GPUDevice) & { [CHANGE]?: (chosen: Variants) => Variants };

/** A choice that the device can run, whatever its features and limits. */
export function variantsFor(device: GPUDevice, source: Source): Variants {
  // A device does not know which extensions of WGSL its host has.
  const language = ("requestAdapter" in source ? source : globalThis.navigator?.gpu)
    ?.wgslLanguageFeatures;
  // Without `subgroup_id`, a shader cannot know which of its threads share a subgroup.
  const hasSubgroups = device.features.has("subgroups") && language?.has("subgroup_id");
  const chosen = {
    productTiles: PRODUCT_TILES,
    productParts: PRODUCT_PARTS,
    attentionTile: ATTENTION_TILE,
    cores: isSoftware(device.adapterInfo) ? CORES.software : CORES.hardware,
    subgroupSize: (hasSubgroups && device.adapterInfo.subgroupMinSize) || 1,
    packedDot: language?.has("packed_4x8_integer_dot_product") ?? false,
    halves: device.features.has("shader-f16"),
  };
  return source[CHANGE]?.(chosen) ?? chosen;
}
