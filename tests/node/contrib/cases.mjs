// Small models of com.microsoft operators. Run record.mjs after changing one.

import { tensor } from "heddle";
import { int32s, ints } from "../gradients/operands.mjs";

const filled = (Type, shape, element) =>
  tensor(
    Type.from({ length: shape.reduce((a, b) => a * b, 1) }, (_, i) => element(i)),
    shape,
  );
const wave = (phase, ...shape) =>
  filled(Float32Array, shape, (i) => Math.sin(phase + 0.37 * i * i));
const scales = (...shape) => filled(Float32Array, shape, (i) => 0.02 + 0.01 * Math.sin(1 + i));
const bytes = (...shape) => filled(Uint8Array, shape, (i) => 120 + i * 167 + (i >> 3) * i);
const signedBytes = (...shape) => filled(Int8Array, shape, (i) => 3 + i * 89 + (i >> 3) * i);

const step = (op, inputs, outputs, attributes = {}) => ({
  op,
  inputs: inputs.split(" "),
  outputs: outputs.split(" "),
  attributes,
});

/** One node, with operands x0, x1 and so on, and results y0, y1 and so on. */
function single(op, title, operands, attributes = {}, { results = 1, ...rest } = {}) {
  const inputs = operands.map((operand, i) => (operand ? `x${i}` : ""));
  const outputs = Array.from({ length: results }, (_, i) => `y${i}`);
  const named = inputs.map((name, i) => [name, operands[i]]).filter(([name]) => name);
  return {
    name: `${op.replace("com.microsoft.", "")}, ${title}`,
    nodes: [{ op, inputs, outputs, attributes }],
    tensors: Object.fromEntries(named),
    outputs,
    ...rest,
  };
}

// `reference` is what ONNX Runtime runs in place of a node that it has no CPU kernel for, with the
// further weights in `extra`. `onCpu` marks a case that needs the CPU for a step on a GPU too.
export const contrib = (op, ...rest) => single(`com.microsoft.${op}`, ...rest);
const TWO = { results: 2 };
const THREE = { results: 3 };

const GEMM = [wave(1, 2, 4), wave(2, 3, 4), wave(3, 3)];
const BNB = { K: 24, N: 3, block_size: 16 };

const matrices = [
  ...[
    { activation: "Relu", alpha: 0.5 },
    { activation: "LeakyRelu", activation_alpha: 0.3, beta: 1.5 },
    { activation: "HardSigmoid", activation_alpha: 0.3, activation_beta: 0.4 },
    { activation: "Selu", activation_alpha: 1.5, activation_gamma: 1.1 },
  ].map((options) => contrib("FusedGemm", options.activation, GEMM, { transB: 1, ...options })),
  contrib("Inverse", "a batch", [wave(1, 2, 1, 3, 3)]),
  contrib("Inverse", "zeros on the diagonal", [tensor([0, 2, 1, 0, 0, -4, 3, 1, 0], [3, 3])]),
  ...["FP4", "NF4"].map((title, quant_type) =>
    contrib("MatMulBnb4", title, [wave(1, 1, 2, 24), bytes(36), wave(2, 5)], {
      ...BNB,
      quant_type,
    }),
  ),
  contrib("MatMulNBits", "not prepacked", [wave(1, 2, 16), bytes(2, 1, 8), scales(2)], {
    K: 16,
    N: 2,
    block_size: 16,
    weight_prepacked: 0,
  }),
];

const shorts = (...shape) =>
  tensor(
    [...signedBytes(...shape).data].map((x) => x * 7),
    shape,
    "int16",
  );

const forerunners = [
  contrib("TransposeMatMul", "both transposed", [wave(1, 2, 4, 3), wave(2, 5, 4)], {
    transA: 1,
    transB: 1,
    alpha: 0.5,
  }),
  contrib("MatMulInteger16", "a product", [shorts(2, 5), shorts(5, 3)], {}, { onCpu: true }),
  ...["euclidean", "sqeuclidean"].map((metric) =>
    contrib("CDist", metric, [wave(1, 3, 4), wave(2, 2, 4)], { metric }),
  ),
  contrib("ExpandDims", "a negative axis", [wave(1, 2, 3), int32s(-2)]),
  contrib("GatherND", "int32 indices", [
    wave(1, 2, 3, 2),
    int32s([
      [1, 2],
      [0, 1],
    ]),
  ]),
  contrib("Pad", "a value", [wave(1, 2, 3), ints([0, 2, 1, 0]), tensor([0.5])]),
  contrib("Pad", "reflected", [wave(1, 2, 3), ints([0, 2, 1, 0])], { mode: "reflect" }),
  contrib("Range", "no delta", [tensor([1.5]), tensor([5])], {}, { onCpu: true }),
  contrib("Trilu", "lower", [wave(1, 2, 3, 4), tensor(1n)], { upper: 0 }),
];

const IMAGE = wave(1, 2, 2, 3, 4);
const NORM = [IMAGE, wave(2, 4), wave(3, 4)];
const toFirst = (from, to) => step("Transpose", from, to, { perm: [0, 3, 1, 2] });
const toLast = (from, to) => step("Transpose", from, to, { perm: [0, 2, 3, 1] });
const groupNormOf = (x, y) => [
  toFirst(x, "first"),
  step("GroupNormalization", "first x1 x2", "normal", { num_groups: 2 }),
  toLast("normal", y),
];
const WINDOW = { pads: [1, 0, 0, 1], strides: [1, 2] };

const images = [
  ...["bilinear", "nearest", "bicubic"].map((mode) =>
    contrib("GridSample", mode, [IMAGE, wave(2, 2, 1, 3, 2)], { mode, align_corners: 1 }),
  ),
  contrib(
    "GroupNorm",
    "with SiLU",
    NORM,
    { groups: 2, activation: 1 },
    {
      reference: [...groupNormOf("x0", "n"), step("Sigmoid", "n", "s"), step("Mul", "n s", "y0")],
    },
  ),
  contrib(
    "GroupNorm",
    "channels first",
    [wave(1, 1, 4, 2, 3), ...NORM.slice(1)],
    { groups: 2, activation: 0, channels_last: 0 },
    { reference: [step("GroupNormalization", "x0 x1 x2", "y0", { num_groups: 2 })] },
  ),
  contrib(
    "SkipGroupNorm",
    "a skip for each channel",
    [...NORM, wave(4, 2, 4), wave(5, 4)],
    { groups: 2, activation: 0 },
    {
      ...TWO,
      extra: { axes: ints([1, 2]) },
      reference: [
        step("Unsqueeze", "x3 axes", "skip"),
        step("Sum", "x0 x4 skip", "y1"),
        ...groupNormOf("y1", "y0"),
      ],
    },
  ),
  contrib(
    "BiasAdd",
    "a sum",
    [wave(1, 1, 2, 4), wave(2, 4), wave(3, 1, 2, 4)],
    {},
    {
      reference: [step("Sum", "x0 x1 x2", "y0")],
    },
  ),
  contrib(
    "BiasSplitGelu",
    "two halves",
    [wave(1, 1, 2, 6), wave(2, 6)],
    {},
    {
      reference: [
        step("Add", "x0 x1", "sum"),
        step("Split", "sum", "left right", { axis: 2, num_outputs: 2 }),
        step("Gelu", "right", "gate"),
        step("Mul", "left gate", "y0"),
      ],
    },
  ),
  contrib(
    "NhwcConv",
    "in groups",
    [IMAGE, wave(2, 2, 2, 3, 2), wave(3, 2)],
    { ...WINDOW, group: 2 },
    {
      reference: [
        toFirst("x0", "x"),
        toFirst("x1", "w"),
        step("Conv", "x w x2", "y", { ...WINDOW, group: 2 }),
        toLast("y", "y0"),
      ],
    },
  ),
];

/** A scale and a zero point. */
const Q = [scales(), bytes()];
const IDS = int32s([[2, 0, 1]]);
const MASK = int32s([[1, 1, 0]]);
const PROJECTION = [bytes(1, 3, 4), signedBytes(4, 12), wave(1, 12), tensor(0.005)];

const quantized = [
  contrib(
    "QLinearAveragePool",
    "windows that reach past the padding",
    [bytes(1, 2, 4, 5), ...Q, tensor(0.031), bytes()],
    {
      kernel_shape: [2, 3],
      strides: [3, 3],
      pads: [1, 0, 1, 0],
      ceil_mode: 1,
      count_include_pad: 1,
    },
  ),
  contrib("QAttention", "a mask", [...PROJECTION, scales(), MASK, bytes(), signedBytes()], {
    num_heads: 2,
  }),
  contrib(
    "QAttention",
    "a past, and a scale for each column",
    [...PROJECTION, scales(12), null, bytes(), signedBytes(12), wave(2, 2, 1, 2, 1, 2)],
    { num_heads: 2, unidirectional: 1 },
    TWO,
  ),
  contrib(
    "QEmbedLayerNormalization",
    "segments and a mask",
    [
      ...[IDS, MASK, bytes(3, 4), bytes(4, 4), bytes(2, 4), bytes(4), bytes(4), MASK],
      ...[0.01, 0.02, 0.03, 0.004, 0.005].map((scale) => tensor(scale)),
      ...[100, 110, 120, 130, 140].map((zero) => tensor(zero, [], "uint8")),
    ],
    { epsilon: 1e-5 },
    TWO,
  ),
  contrib(
    "QLinearConv",
    "channels last",
    [bytes(1, 2, 3, 4), ...Q, bytes(3, 4, 2, 2), ...Q, tensor(0.3), bytes()],
    { ...WINDOW, channels_last: 1 },
  ),
  contrib(
    "NhwcMaxPool",
    "padded",
    [bytes(1, 2, 3, 4)],
    { ...WINDOW, kernel_shape: [2, 2] },
    { onCpu: true },
  ),
  contrib(
    "QLinearReduceMean",
    "one axis",
    [bytes(2, 3, 2), ...Q, ...Q],
    { axes: [1], keepdims: 0 },
    {
      extra: { axes: ints([1]) },
      reference: [
        step("DequantizeLinear", "x0 x1 x2", "x"),
        step("ReduceMean", "x axes", "mean", { keepdims: 0 }),
        step("QuantizeLinear", "mean x3 x4", "y0"),
      ],
    },
  ),
];

const TOKENS = wave(1, 1, 3, 4);
const TAPS = [wave(2, 4, 1, 3), wave(3, 4)];

const states = [
  contrib(
    "CausalConvWithState",
    "with SiLU",
    [wave(1, 1, 4, 3), ...TAPS, wave(4, 1, 4, 2)],
    { activation: "silu", ndim: 1 },
    TWO,
  ),
  contrib(
    "CausalConvWithState",
    "dilated",
    [wave(1, 1, 4, 3), ...TAPS, wave(4, 1, 4, 4)],
    { dilation: 2 },
    TWO,
  ),
  contrib(
    "CausalConvWithState",
    "channels last",
    [wave(1, 1, 3, 2, 2), ...TAPS, wave(4, 1, 2, 2, 2)],
    { channels_last: 1 },
    TWO,
  ),
  contrib(
    "LinearAttention",
    "the gated delta rule",
    [
      TOKENS,
      wave(2, 1, 3, 4),
      wave(3, 1, 3, 6),
      wave(4, 1, 2, 2, 3),
      wave(5, 1, 3, 2),
      wave(6, 1, 3, 2),
    ],
    { q_num_heads: 2, kv_num_heads: 2, state_window: 0 },
    TWO,
  ),
  contrib(
    "LinearAttention",
    "value heads that share queries and keys",
    [TOKENS, wave(2, 1, 3, 4), wave(3, 1, 3, 8)],
    { q_num_heads: 2, kv_num_heads: 4, update_rule: "linear" },
    TWO,
  ),
  contrib(
    "LinearAttentionGate",
    "both gates",
    [TOKENS, wave(2, 4), wave(3, 4), wave(4, 1, 3, 4)],
    {},
    TWO,
  ),
  ...["silu", "sigmoid"].map((activation) =>
    contrib("GatedRMSNorm", activation, [TOKENS, wave(2, 2), wave(3, 1, 3, 4)], { activation }),
  ),
  contrib("GatedAdd", "a gate for each token", [TOKENS, wave(2, 1, 3, 4), wave(3, 1, 3, 1)]),
  ...[-1, 1].map((axis) =>
    single(
      "SimplifiedLayerNormalization",
      `both results from axis ${axis}`,
      [TOKENS, axis < 0 ? wave(2, 4) : wave(2, 3, 4)],
      { axis, epsilon: 0.01 },
      TWO,
    ),
  ),
];

/** Two key heads and four value heads, under the leading axes `tokens`. */
const deltaHeads = (...tokens) => [
  wave(1, ...tokens, 2, 2),
  wave(2, ...tokens, 2, 2),
  wave(3, ...tokens, 4, 3),
];
const DELTA_STATE = wave(6, 2, 4, 3, 2);
const RATES = [wave(7, 4), wave(8, 4)];
const BOUNDS = int32s([0, 3, 4]);
const ACTIVATED = { qk_l2_norm: 1, beta_activation: "sigmoid" };

const gatedDelta = [
  contrib(
    "GatedDeltaNet",
    "as the builder writes it",
    [...deltaHeads(2, 2), null, wave(4, 2, 2, 4), wave(5, 2, 2, 4), DELTA_STATE, ...RATES],
    { ...ACTIVATED, gate_activation: "softplus" },
    TWO,
  ),
  contrib(
    "GatedDeltaNet",
    "sequences of two lengths, and a decay for each element of a key",
    [...deltaHeads(4), BOUNDS, wave(4, 4, 4, 2), wave(5, 4, 4), DELTA_STATE, RATES[0], wave(8, 8)],
    { ...ACTIVATED, gate_activation: "sigmoid", gate_lower_bound: -1.5 },
    { ...TWO, onCpu: true },
  ),
  contrib(
    "GatedDeltaNet",
    "packed projections",
    [wave(1, 4, 20), null, null, null, wave(4, 4, 4), wave(5, 4, 4), DELTA_STATE],
    { scale: 0.5 },
    TWO,
  ),
  contrib(
    "GatedDeltaNet",
    "no gates and no state",
    deltaHeads(1, 3),
    { update_rule: "linear" },
    TWO,
  ),
  ...[1, 2].map((dilation) =>
    contrib(
      "VarlenCausalConvWithState",
      `dilation ${dilation}`,
      [wave(1, 4, 4), TAPS[0], BOUNDS, TAPS[1], wave(4, 2, 4, 2 * dilation)],
      { dilation, activation: dilation > 1 ? "silu" : "none" },
      { ...TWO, onCpu: true },
    ),
  ),
];

const STREAMS = ints([[[0, 1]], [[2, 3]], [[4, 2]]]);

const rotary = [
  contrib(
    "RotaryEmbedding",
    "attributes that change nothing",
    [wave(1, 1, 2, 8), ints([[1, 3]]), wave(2, 4, 4), wave(3, 4, 4)],
    { scale: 1.5, is_packed_batching: 1 },
  ),
  contrib(
    "RotaryEmbedding",
    "caches wider than the rotated part",
    [wave(1, 1, 2, 8), ints([[1, 3]]), wave(2, 4, 4), wave(3, 4, 4)],
    { num_heads: 1, rotary_embedding_dim: 4 },
  ),
  ...[0, 1].map((mrope_layout) =>
    contrib(
      "MRotaryEmbedding",
      `layout ${mrope_layout}`,
      [wave(1, 1, 2, 16), STREAMS, wave(2, 5, 6), wave(3, 5, 6)],
      {
        num_heads: 1,
        rotary_embedding_dim: 12,
        mrope_section: [3, 2, 1],
        mrope_layout,
        interleaved: mrope_layout,
        scale: 1.5,
      },
    ),
  ),
];

const HEADS = { num_heads: 2, kv_num_heads: 1 };
const projections = (batch, count) => [
  wave(1, batch, count, 16),
  wave(2, batch, count, 8),
  wave(3, batch, count, 8),
];
const caches = (batch, length) => [wave(4, batch, 1, length, 8), wave(5, batch, 1, length, 8)];
/** Two new tokens, after a cache of two. */
export const DECODING = [...projections(1, 2), ...caches(1, 2), int32s([3]), int32s(4)];

/** Two layouts of 4 blocks: the first block and the latest, and the latest two. */
const LAYOUTS = [
  int32s([
    [0, 1, 3, 5, 7],
    [0, 1, 3, 5, 7],
  ]),
  int32s([
    [0, 0, 1, 0, 2, 0, 3],
    [0, 0, 1, 1, 2, 2, 3],
  ]),
];
const SPARSE = { num_heads: 4, kv_num_heads: 1, sparse_block_size: 2 };
/** Caches with room for 8 tokens, which hold `length` and then zeros. */
const buffers = (batch, size, length) =>
  [4, 5].map((phase) => {
    const { data, shape } = wave(phase, batch, 1, 8, size);
    return filled(Float32Array, shape, (i) => (i % (8 * size) < length * size ? data[i] : 0));
  });

// The sequences of a batch have one length: ONNX Runtime misreads its own weights otherwise.
const sparse = [
  contrib(
    "SparseAttention",
    "a prompt, packed and rotated",
    [
      wave(1, 1, 7, 96),
      null,
      null,
      ...buffers(1, 16, 0),
      ...LAYOUTS,
      int32s(7),
      int32s([7]),
      wave(6, 8, 8),
      wave(7, 8, 8),
    ],
    { ...SPARSE, do_rotary: 1 },
    { ...THREE, onCpu: true },
  ),
  contrib(
    "SparseAttention",
    "a token for two sequences, in caches with room to spare",
    [
      wave(1, 2, 1, 32),
      ...projections(2, 1).slice(1),
      ...buffers(2, 8, 6),
      ...LAYOUTS,
      int32s(7),
      int32s([7, 7]),
    ],
    { ...SPARSE, scale: 0.5 },
    { ...THREE, onCpu: true },
  ),
];

/** Feeds `counts` tokens at a time through a sliding cache, and gives each step's attention. */
function sliding(capacity, counts) {
  const [key0, value0] = [4, 5].map((phase) => wave(phase, 1, 1, capacity, 16));
  const tensors = { key0, value0, cos: wave(6, 12, 8), sin: wave(7, 12, 8) };
  const attributes = {
    num_heads: 1,
    kv_num_heads: 1,
    do_rotary: 1,
    local_window_size: 3,
    sliding_window_cache: 1,
  };
  let total = 0;
  const nodes = counts.map((count, i) => {
    total += count;
    tensors[`x${i}`] = wave(i, 1, count, 48);
    tensors[`last${i}`] = int32s([total - 1]);
    tensors[`total${i}`] = int32s(total);
    const inputs = `x${i}   key${i} value${i} last${i} total${i} cos sin`;
    return step(
      "com.microsoft.GroupQueryAttention",
      inputs,
      `y${i} key${i + 1} value${i + 1}`,
      attributes,
    );
  });
  const outputs = [...counts.map((_, i) => `y${i}`), `value${counts.length}`];
  return { name: `GroupQueryAttention, a sliding cache of ${capacity}`, nodes, tensors, outputs };
}

const normOfHeads = (x, weight, y, epsilon) => [
  step("Reshape", `${x} split`, `${y}Heads`),
  step("SimplifiedLayerNormalization", `${y}Heads ${weight}`, `${y}Normal`, { epsilon }),
  step("Reshape", `${y}Normal merged`, y),
];
const normsOutside = (keyEpsilon) => ({
  ...THREE,
  extra: { split: ints([0, 0, -1, 8]), merged: ints([0, 0, -1]) },
  reference: [
    ...normOfHeads("x0", "x14", "q", 0.01),
    ...normOfHeads("x1", "x15", "k", keyEpsilon),
    step("com.microsoft.GroupQueryAttention", "q k x2 x3 x4 x5 x6", "y0 y1 y2", HEADS),
  ],
});

const quantizedCache = (kv_cache_bit_width, type, cache, scale) =>
  contrib(
    "GroupQueryAttention",
    `a cache of ${kv_cache_bit_width} bits, ${type}`,
    [...DECODING.with(3, cache).with(4, cache), ...Array(5).fill(null), scale, scale],
    { ...HEADS, kv_cache_bit_width, k_quant_type: type, v_quant_type: type },
    { ...THREE, onCpu: true },
  );

const groupQuery = [
  contrib(
    "GroupQueryAttention",
    "defaults written out",
    DECODING,
    {
      ...HEADS,
      causal: 1,
      sliding_window_cache: 0,
      k_quant_type: "NONE",
      v_quant_type: "NONE",
      kv_cache_bit_width: 0,
      qk_norm_epsilon: 1e-6,
    },
    THREE,
  ),
  contrib(
    "GroupQueryAttention",
    "not causal, with room in the cache",
    [...projections(1, 2), ...caches(1, 5), int32s([3]), int32s(4)],
    { ...HEADS, causal: 0 },
    THREE,
  ),
  contrib(
    "GroupQueryAttention",
    "norms of queries and keys",
    [...DECODING, ...Array(7).fill(null), wave(6, 8), wave(7, 8)],
    { ...HEADS, qk_norm_epsilon: 0.01 },
    normsOutside(0.01),
  ),
  contrib(
    "GroupQueryAttention",
    "an epsilon for each norm",
    [...DECODING, ...Array(7).fill(null), wave(6, 8), wave(7, 8)],
    { ...HEADS, q_norm_epsilon: 0.01, k_norm_epsilon: 0.5 },
    normsOutside(0.5),
  ),
  ...[1, 2].map((qk_output) =>
    contrib(
      "GroupQueryAttention",
      `qk_output ${qk_output}`,
      [...DECODING, null, null, null, wave(6, 1, 1, 2, 4), wave(7, 2)],
      { ...HEADS, qk_output, softcap: 1.5, local_window_size: 3 },
      { results: 4 },
    ),
  ),
  quantizedCache(8, "PER_TENSOR", signedBytes(1, 1, 2, 8), tensor([0.007])),
  quantizedCache(8, "PER_CHANNEL", signedBytes(1, 1, 2, 8), scales(1, 1, 1, 8)),
  quantizedCache(4, "PER_TENSOR", bytes(1, 1, 2, 4), tensor([0.11])),
  contrib(
    "GroupQueryAttention",
    "a bias beside a sliding cache",
    [...DECODING.slice(0, 5), int32s([5]), int32s(6), null, null, null, wave(6, 1, 2, 2, 6)],
    { ...HEADS, local_window_size: 2, sliding_window_cache: 1 },
    THREE,
  ),
  sliding(3, [4, 1, 2]),
  sliding(5, [2, 3, 1, 4, 1]),
];

const ONE_TOKEN = [1, 2, 3].map((phase) => wave(phase, 1, 1, 8));
const pastOf = (length) => [4, 5].map((phase) => wave(phase, 1, 2, length, 4));

const multiHead = [
  ["the result qk", [...ONE_TOKEN, null, MASK, wave(6, 1, 2, 1, 3), ...pastOf(2)], { results: 4 }],
  ["a past with room to spare", [...ONE_TOKEN, null, null, null, ...pastOf(5), int32s([2])], THREE],
  [
    "a past beside keys in heads",
    [ONE_TOKEN[0], ...pastOf(3), null, null, null, ...pastOf(2)],
    THREE,
  ],
  [
    "a mask with cumulative lengths",
    [TOKENS, wave(2, 1, 3, 4), wave(3, 1, 3, 4), null, int32s([2, 0, 3, 0, 3])],
    { onCpu: true },
  ],
].map(([title, operands, rest]) =>
  contrib("MultiHeadAttention", title, operands, { num_heads: 2 }, rest),
);

const LOGITS = wave(9, 3, 4);
const SWIGLU = {
  activation_type: "swiglu",
  swiglu_fusion: 1,
  activation_alpha: 1.702,
  activation_beta: 0.5,
  swiglu_limit: 0.8,
};
/** Four experts, whose first layer has `width` results and whose second has six operands. */
export const floatExperts = (width) => [
  TOKENS,
  LOGITS,
  wave(2, 4, width, 4),
  wave(3, 4, width),
  wave(4, 4, 4, 6),
  wave(5, 4, 4),
];

/** Four experts with SwiGLU, whose layers both take `size` elements. */
function quantizedExperts(size, bits, blocks, tokens = 2) {
  const layer = (width) => [
    bytes(4, width, (size * bits) / 8),
    blocks ? scales(4, width, blocks) : scales(4, width),
    wave(width, 4, width),
  ];
  return [wave(1, tokens, size), wave(9, tokens, 4), ...layer(2 * size), ...layer(size)];
}
const QMOE = { ...SWIGLU, k: 2, normalize_routing_weights: 1 };
const NO_THIRD_LAYER = [null, null, null];

/**
 * Experts in a form that only ONNX Runtime's GPU kernels take. Its CPU computes every expert on every
 * token with standard operators instead. `activation` makes `hidden` from `first`.
 */
const spelledOut = (title, operands, attributes, activation) =>
  contrib(
    "MoE",
    title,
    operands,
    { k: 4, ...attributes },
    {
      extra: { low: tensor(-0.8), high: tensor(0.8) },
      reference: [
        step("Einsum", "x0 x2", "product", { equation: "bti,eoi->teo" }),
        step("Add", "product x3", "first"),
        ...activation,
        step("Einsum", "hidden x4", "down", { equation: "tei,eoi->teo" }),
        step("Add", "down x5", "results"),
        step("Softmax", "x1", "weights"),
        step("Einsum", "results weights", "sums", { equation: "teo,te->to" }),
        step("Shape", "x0", "shape"),
        step("Reshape", "sums shape", "y0"),
      ],
    },
  );
const HALVES = step("Split", "first", "gate value", { axis: 2, num_outputs: 2 });
const THIRD = [
  step("Identity", "first", "gate"),
  step("Einsum", "x0 x6", "third", { equation: "bti,eoi->teo" }),
  step("Add", "third x7", "value"),
];
const SWISH = [step("Sigmoid", "gate", "sigmoid"), step("Mul", "gate sigmoid", "opened")];
const GATED = step("Mul", "opened value", "hidden");

const experts = [
  ...["silu", "swiglu"].map((activation_type) =>
    spelledOut(
      `fc3 with ${activation_type}`,
      [...floatExperts(6), wave(6, 4, 6, 4), wave(7, 4, 6)],
      { activation_type },
      [...THIRD, ...SWISH, GATED],
    ),
  ),
  spelledOut("GeGLU in halves", floatExperts(12), { activation_type: "geglu", swiglu_fusion: 2 }, [
    HALVES,
    step("Gelu", "gate", "opened", { approximate: "tanh" }),
    GATED,
  ]),
  spelledOut(
    "SwiGLU in halves, limited after its activation",
    floatExperts(12),
    {
      activation_type: "swiglu",
      swiglu_fusion: 2,
      swiglu_limit: 0.8,
      swiglu_limit_after_activation: 1,
    },
    [
      HALVES,
      ...SWISH,
      step("Min", "opened high", "limited"),
      step("Clip", "value low high", "clipped"),
      step("Mul", "limited clipped", "hidden"),
    ],
  ),
  spelledOut("relu2", floatExperts(6), { activation_type: "relu2" }, [
    step("Relu", "first", "positive"),
    step("Mul", "positive positive", "hidden"),
  ]),
  contrib(
    "MoE",
    "a prompt",
    floatExperts(6)
      .with(0, wave(1, 2, 9, 4))
      .with(1, wave(9, 18, 4)),
    { k: 2 },
  ),
  contrib("QMoE", "a prompt", quantizedExperts(16, 4, 1, 18), { ...QMOE, block_size: 16 }),
  contrib("QMoE", "2 bits", quantizedExperts(16, 2, 1, 9), {
    ...QMOE,
    block_size: 16,
    expert_weight_bits: 2,
  }),
  contrib("QMoE", "columns that fill no panel", quantizedExperts(6, 4, 0, 9), QMOE),
  contrib(
    "QMoE",
    "a zero point for each row",
    [...quantizedExperts(8, 4), ...NO_THIRD_LAYER, bytes(4, 8), bytes(4, 4)],
    QMOE,
  ),
  // ONNX Runtime's CPU kernel ignores the attribute. The weights are those of transformers' PhiMoE.
  contrib(
    "QMoE",
    "use_sparse_mixer",
    quantizedExperts(8, 4, 0, 3).with(
      1,
      tensor([1, 2, 1.99, 1.96, -1, -1.01, -3, -1.025, 3, 0, 1, 0.99], [3, 4]),
    ),
    { ...QMOE, use_sparse_mixer: 1 },
    {
      extra: {
        mixer: tensor(
          [0, 0.3388866, 0.5074994, 0, 0.5025, 0.5037499, 0, 0, 1, 0, 0.5025, 0],
          [3, 4],
        ),
      },
      reference: [
        step("com.microsoft.QMoE", "x0 x1 x2 x3 x4 x5 x6 x7       mixer", "y0", {
          ...SWIGLU,
          k: 2,
        }),
      ],
    },
  ),
  ...["relu", "gelu", "silu", "identity"].map((activation_type) =>
    contrib("MoE", activation_type, floatExperts(6), { activation_type, k: 2 }),
  ),
  contrib("MoE", "SwiGLU and normalised weights", floatExperts(12), {
    ...SWIGLU,
    k: 3,
    normalize_routing_weights: 1,
  }),
  contrib(
    "MoE",
    "equal logits",
    floatExperts(6).with(1, tensor([0, 0, 0, 0, 1, 2, 1, 1, 3, 3, 3, 0], [3, 4])),
    { k: 2, activation_type: "silu" },
  ),
  contrib("QMoE", "a scale for each row", quantizedExperts(24, 4), QMOE),
  contrib("QMoE", "8 bits", quantizedExperts(8, 8), { ...QMOE, expert_weight_bits: 8 }),
  contrib("QMoE", "blocks", quantizedExperts(32, 4, 2), { ...QMOE, block_size: 16 }),
  contrib(
    "QMoE",
    "zero points",
    [...quantizedExperts(32, 4, 2), ...NO_THIRD_LAYER, bytes(4, 64, 1), bytes(4, 32, 1)],
    { ...QMOE, block_size: 16 },
  ),
  contrib("QMoE", "no normalisation asked for", quantizedExperts(8, 4), { ...SWIGLU, k: 2 }),
  contrib(
    "QMoE",
    "equal logits",
    quantizedExperts(8, 4).with(1, tensor([0, 0, 0, 0, 1, 2, 1, 1], [2, 4])),
    QMOE,
  ),
  ...[0, 1].map((normalize_routing_weights) =>
    contrib(
      "QMoE",
      `router_weights, normalised ${normalize_routing_weights}`,
      [...quantizedExperts(8, 4), ...Array(6).fill(null), scales(2, 4)],
      { ...QMOE, normalize_routing_weights },
    ),
  ),
];

export const cases = [
  matrices,
  forerunners,
  images,
  quantized,
  states,
  gatedDelta,
  rotary,
  groupQuery,
  sparse,
  multiHead,
  experts,
].flat();
