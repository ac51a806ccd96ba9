// The operations that are swept, each at the sizes that it has in some model.

/**
 * @typedef {{ rows: number, depth: number, columns: number }} Product
 *
 * @typedef {object} Operand
 * @property {number[]} shape
 * @property {"float32" | "uint8"} dtype
 * @property {boolean} isWeight whether it is a constant of the graph, and not an input
 *
 * @typedef {object} Shape
 * @property {string} title
 * @property {string} op
 * @property {string} [domain]
 * @property {Operand[]} operands
 * @property {import("heddle").Attributes} [attributes]
 * @property {Product} [tiledProduct] its sizes as a matrix product, if it takes a product tile
 * @property {boolean} [isTiledAttention] whether it takes the attention tile
 */

/** Up to these many rows, src/webgpu/planners/tiles.cpp and attention.cpp use shaders without tiles. */
const MOST_UNTILED_ROWS = { product: 4, attention: 16 };

const BLOCK_SIZE = 32;

/** @type {(...shape: number[]) => Operand} */
const input = (...shape) => ({ shape, dtype: "float32", isWeight: false });
/** @type {(...shape: number[]) => Operand} */
const weight = (...shape) => ({ shape, dtype: "float32", isWeight: true });

/** @type {(rows: number, depth: number, columns: number) => Shape} */
const product = (rows, depth, columns) => ({
  title: `Product, ${rows} × ${depth} × ${columns}`,
  op: "MatMul",
  operands: [input(rows, depth), weight(depth, columns)],
  tiledProduct: rows > MOST_UNTILED_ROWS.product ? { rows, depth, columns } : undefined,
});

/** @type {typeof product} */
function fourBitProduct(rows, depth, columns) {
  const blocks = depth / BLOCK_SIZE;
  return {
    ...product(rows, depth, columns),
    title: `4-bit product, ${rows} × ${depth} × ${columns}`,
    op: "MatMulNBits",
    domain: "com.microsoft",
    operands: [
      input(rows, depth),
      { ...weight(columns, blocks, BLOCK_SIZE / 2), dtype: "uint8" },
      weight(columns * blocks),
    ],
    attributes: { K: depth, N: columns, bits: 4, block_size: BLOCK_SIZE },
  };
}

/**
 * Of a square image, which keeps its size. The channels are a multiple of four.
 * @type {(kernel: number, channels: number, filters: number, side: number) => Shape}
 */
const convolution = (kernel, channels, filters, side) => ({
  title: `${kernel} × ${kernel} convolution, ${channels} to ${filters} channels, ${side}²`,
  op: "Conv",
  operands: [input(1, channels, side, side), weight(filters, channels, kernel, kernel)],
  attributes: { pads: Array(4).fill(kernel >> 1) },
  tiledProduct: { rows: filters, depth: channels * kernel ** 2, columns: side ** 2 },
});

/**
 * @param {{ heads: number, keyHeads?: number, size: number, keys: number, queries?: number, isCausal?: boolean }} sizes
 * @returns {Shape}
 */
function attention({ heads, keyHeads = heads, size, keys, queries = keys, isCausal = false }) {
  const name = isCausal ? "Causal attention" : "Attention";
  const sharing = keyHeads === heads ? "" : `/${keyHeads}`;
  const keysOrValues = input(1, keyHeads, keys, size);
  return {
    title: `${name}, ${queries} × ${keys}, ${heads}${sharing} heads of ${size}`,
    op: "Attention",
    operands: [input(1, heads, queries, size), keysOrValues, keysOrValues],
    attributes: { is_causal: Number(isCausal) },
    isTiledAttention: (queries * heads) / keyHeads > MOST_UNTILED_ROWS.attention,
  };
}

export const MODEL_SHAPES = [
  product(1024, 768, 3072), // BERT-base, 8 × 128 tokens
  product(1024, 3072, 768),
  product(1500, 512, 512), // Whisper base
  product(128, 384, 1536), // MiniLM
  product(128, 1536, 384),
  product(16, 768, 768), // GPT-2, a short prompt
  product(1, 768, 3072), // GPT-2, a token
  product(1, 3072, 768),
  product(3136, 96, 384), // ConvNeXt-Tiny, the first stage and the last
  product(49, 3072, 768),
  convolution(3, 64, 64, 192), // U-Net
  convolution(3, 256, 256, 48),
  convolution(3, 64, 64, 56), // ResNet-50
  convolution(3, 512, 512, 7),
  convolution(1, 64, 256, 56),
  convolution(1, 1024, 256, 14),
  fourBitProduct(512, 1024, 3072), // Qwen3-0.6B, a prompt and a token
  fourBitProduct(512, 3072, 1024),
  fourBitProduct(1, 1024, 3072),
  fourBitProduct(1, 4096, 14336), // Llama 3 8B, a token
  attention({ heads: 8, size: 64, keys: 1500 }), // Whisper base
  attention({ heads: 12, size: 32, keys: 128 }), // MiniLM
  attention({ heads: 16, keyHeads: 8, size: 128, keys: 512, isCausal: true }), // Qwen3-0.6B
  attention({ heads: 16, keyHeads: 8, size: 128, keys: 512, queries: 1 }),
  attention({ heads: 4, keyHeads: 1, size: 256, keys: 2048, queries: 1 }), // Gemma 3 1B
];

/** Each kind once or twice, for a software adapter. */
export const SMALL_SHAPES = [
  product(128, 64, 256),
  product(16, 256, 64),
  product(1, 256, 256),
  convolution(3, 16, 32, 16),
  fourBitProduct(32, 128, 128),
  attention({ heads: 2, size: 32, keys: 64 }),
  attention({ heads: 4, keyHeads: 1, size: 32, keys: 128, queries: 1 }),
];
