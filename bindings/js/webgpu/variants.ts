// The one table of the forms and tile sizes that shaders can take, and the choice for a device.
// src/webgpu/device/variants.h says what the numbers mean, and `npm run bench` can sweep them.

import { isSoftware, MATRICES } from "./adapter.js";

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
  readonly matrixTiles: readonly Tile[];
  readonly matrixSize: number;
  readonly productParts: readonly number[];
  readonly attentionTile: Tile;
  readonly cores: number;
  readonly dispatchWork: number;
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

/** The same for subgroup matrices. They may need more than the default limit. */
const MATRIX_TILES = [tile([16, 16], [2, 2], 32, 58, 58), tile([8, 16], [2, 1], 32, 25, 15)];

const PRODUCT_PARTS = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32];

const ATTENTION_TILE = tile([16, 8], [1, 1], 32);

/** The makers of GPUs for phones, and of most that are part of a laptop's processor. */
const OF_SMALL_GPUS = /^(arm|qualcomm|img-tec|samsung|intel)$/;

/** WebGPU does not tell a GPU's size. The largest number is an H100's, and the others are estimates. */
function coresOf(info: GPUAdapterInfo | undefined): number {
  if (isSoftware(info)) return 2;
  return OF_SMALL_GPUS.test(info?.vendor ?? "") ? 16 : 132;
}

/** Multiply-adds. This is some 15 ms on an H100, and an estimated 300 ms on a phone. */
const DISPATCH_WORK_PER_CORE = 2e9;

interface MatrixConfig {
  readonly componentType: string;
  readonly resultComponentType: string;
  readonly M: number;
  readonly N: number;
  readonly K: number;
}

type AdapterInfo = GPUAdapterInfo & { readonly subgroupMatrixConfigs?: readonly MatrixConfig[] };

const isUsable = ({ componentType, resultComponentType, M, N, K }: MatrixConfig) =>
  componentType === "f16" && resultComponentType === "f32" && M === N && M === K;

/** Whether library/matrices.wgsl can share a tile among its subgroups, and has the room. */
function suitsMatrices(tile: Tile, size: number, subgroupSize: number, room: number): boolean {
  const subgroups = (tile.rowThreads * tile.columnThreads) / subgroupSize;
  const rows = 4 * tile.rowThreads * tile.rowQuads;
  const columns = 4 * tile.columnThreads * tile.columnQuads;
  const bytes = (rows + columns) * (2 * tile.depth + 16) + 4 * subgroups * size ** 2;
  const shares = [
    subgroups / 2,
    rows / 2 / size,
    (2 * columns) / subgroups / size,
    tile.depth / size,
  ];
  return shares.every(Number.isInteger) && bytes <= room;
}

/** Under this key, the `gpu` that `init` is given may hold a function that changes the choice. */
const CHANGE = Symbol.for("heddle.variants");

/** What `init` was given. */
type Source = (GPU | GPUDevice) & { [CHANGE]?: (chosen: Variants) => Variants };

/** A choice that the device can run, whatever its features and limits. */
export function variantsFor(
  source: Source,
  device: GPUDevice,
  info: AdapterInfo | undefined,
): Variants {
  // A device does not know which extensions of WGSL its host has.
  const language = ("requestAdapter" in source ? source : globalThis.navigator?.gpu)
    ?.wgslLanguageFeatures;
  // A shader can tell which of its threads share a subgroup only with `subgroup_id`, and can count on
  // full subgroups only where they have one size.
  const hasSubgroups =
    device.features.has("subgroups") &&
    language?.has("subgroup_id") &&
    info?.subgroupMinSize === info?.subgroupMaxSize;
  const subgroupSize = (hasSubgroups && info?.subgroupMinSize) || 1;
  const halves = device.features.has("shader-f16");
  const hasMatrices = device.features.has(MATRICES) && halves && subgroupSize > 1;
  const matrixSize = (hasMatrices && info?.subgroupMatrixConfigs?.find(isUsable)?.M) || 0;
  const room = device.limits.maxComputeWorkgroupStorageSize;
  const chosen = {
    productTiles: PRODUCT_TILES,
    matrixTiles: MATRIX_TILES.filter((tile) => suitsMatrices(tile, matrixSize, subgroupSize, room)),
    matrixSize,
    productParts: PRODUCT_PARTS,
    attentionTile: ATTENTION_TILE,
    cores: coresOf(info),
    dispatchWork: coresOf(info) * DISPATCH_WORK_PER_CORE,
    subgroupSize,
    packedDot: language?.has("packed_4x8_integer_dot_product") ?? false,
    halves,
  };
  return source[CHANGE]?.(chosen) ?? chosen;
}
