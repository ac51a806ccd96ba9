// At least one case for each operator that has a gradient, and the reason for each that has none.

import { tensor } from "heddle";
import { controlFlow } from "./control-flow-cases.mjs";
import { bools, exactly, int32s, ints, within } from "./operands.mjs";

/** One node. `outputs` is its number of results, and the other options are checkCase's. */
export function node(name, operands, attributes = {}, { outputs, ...options } = {}) {
  const dot = name.lastIndexOf(".");
  const domain = name.slice(0, Math.max(dot, 0));
  const build = (b, ...inputs) =>
    b.op(name.slice(dot + 1), inputs, attributes, { outputs, domain });
  return { name, operands, attributes, build, ...options };
}

const each = (names, ...rest) => names.split(" ").map((name) => node(name, ...rest));
const contrib = (name, ...rest) => node(`com.microsoft.${name}`, ...rest);

const M = [2, 3];
const CUBE = [2, 3, 4];
const IMAGE = [2, 2, 5, 4];
const WIDE = within(-4, 4, [4, 3]);
const POSITIVE = within(0.5, 2);
const FIXED = { symbolic: false };
const EXPERTS = tensor(Uint8Array.of(0x79, 0x97, 0x89, 0x78), [2, 2, 1]);
const ONCE = { twice: false };

const elementwise = [
  ...each("Neg Abs Exp Erf Sin Cos Atan Sinh Cosh Tanh Asinh Floor Ceil Round Sign", [WIDE]),
  ...each("Relu Sigmoid Gelu Swish HardSigmoid HardSwish LeakyRelu Elu Selu Celu Softplus", [WIDE]),
  ...each("Mish Softsign ThresholdedRelu Shrink Identity", [WIDE]),
  ...each("Elu Celu LeakyRelu Selu Swish", [WIDE], { alpha: 0.7 }),
  ...each("Sigmoid Softplus Mish Gelu Swish Softsign Celu", [exactly([0, 1])], {}, ONCE),
  ...each("Tan Asin Acos Atanh", [within(-0.9, 0.9)]),
  ...each("Reciprocal Sqrt Log", [POSITIVE]),
  node("Acosh", [within(1.2, 3)]),
  node("Gelu", [WIDE], { approximate: "tanh" }),
  ...["Gelu", "QuickGelu", "FastGelu"].map((name) => contrib(name, [WIDE])),
  contrib("BiasGelu", [M, [3]]),
  contrib("BiasSplitGelu", [CUBE, [4]]),
  contrib("BiasAdd", [M, [3], M]),
  contrib("GatedAdd", [M, M, [2, 1]]),
  contrib("LinearAttentionGate", [M, [3], [3], M], {}, { outputs: 2 }),
  ...each("Add Sub Mul Max Min Sum Mean", [
    [2, 1, 3],
    [4, 1],
  ]),
  ...each("Max Min Sum Mean", [M, [3], []]),
  node("Add", [[0, 3], [3]]),
  node("Div", [[2, 1], within(0.5, 2, [3])]),
  node("Mod", [WIDE, within(0.5, 2, [3])], { fmod: 1 }),
  node("Pow", [POSITIVE, [3]]),
  node("Pow", [exactly([[-2], [0], [1.5]]), ints([0, 1, 2, 3])]),
  node("Where", [bools([[true], [false]]), [3], [2, 1]]),
  node("Clip", [WIDE, within(-2, -1, []), within(1, 2, [1])]),
  node("Clip", [WIDE, null, []]),
  node("PRelu", [WIDE, [3]]),
  node("CastLike", [M, []]),
  node("Dropout", [M]),
  node("Dropout", [M, tensor(0.5), bools(false)]),
  {
    name: "Cast",
    operands: [M],
    build: (b, x) => [b.cast(b.cast(x, "float64"), x.dtype)],
  },
];

const REDUCTIONS = `ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 \
ReduceSumSquare ReduceLogSumExp`;

const reductions = [
  ...each(REDUCTIONS, [CUBE, ints([-1, 0])], { keepdims: 0 }),
  ...each(REDUCTIONS, [M]),
  node("ReduceSum", [M], { noop_with_empty_axes: 1 }),
  node("ReduceLogSum", [POSITIVE, ints([1])]),
  node(
    "ReduceProd",
    [
      exactly([
        [2, 0, 3],
        [0, 0, 3],
      ]),
      ints([1]),
    ],
    {},
    ONCE,
  ),
  ...[0, 1].flatMap((exclusive) =>
    [0, 1].flatMap((reverse) => [
      ...each("CumSum CumProd", [M, ints(-1)], { exclusive, reverse }),
      node("CumProd", [exactly([2, 0, 3, 0, 1.5]), ints(0)], { exclusive, reverse }, ONCE),
    ]),
  ),
  ...each("Softmax LogSoftmax Hardmax", [CUBE], { axis: 1 }),
  ...each("Softmax LogSoftmax", [CUBE]),
  node("TopK", [CUBE, ints([2])], { axis: 1 }),
  node("NegativeLogLikelihoodLoss", [
    CUBE,
    ints([
      [0, 2, 1, 1],
      [2, 2, 0, 1],
    ]),
  ]),
  node(
    "SoftmaxCrossEntropyLoss",
    [[4, 3], ints([0, 2, 1, 2]), within(0.5, 2, [3])],
    { ignore_index: 1 },
    { outputs: 2 },
  ),
];

const normalizations = [
  node("LayerNormalization", [CUBE, [4], [4]]),
  node("LayerNormalization", [CUBE, [3, 1]], { axis: 1 }),
  {
    name: "LayerNormalization",
    operands: [M, [3]],
    build: (b, x, scale) =>
      b.op("LayerNormalization", [x, scale], { stash_type: x.dtype }, { outputs: 3 }),
  },
  node("RMSNormalization", [CUBE, [4]]),
  node("BatchNormalization", [CUBE, [3], [3], [3], within(0.5, 2, [3])]),
  node("BatchNormalization", [CUBE, [3], [3], [3], [3]], { training_mode: 1 }, { outputs: 3 }),
  ...[CUBE, [4, 3]].map((shape) => ({
    name: "BatchNormalization",
    operands: [shape, [3], [3], [3], [3]],
    build: (b, ...inputs) =>
      b.op("BatchNormalization", inputs, { training_mode: 1 }, { outputs: 3 }).slice(0, 1),
  })),
  node("InstanceNormalization", [CUBE, [3], [3]]),
  node("GroupNormalization", [[2, 4, 3], [4], [4]], { num_groups: 2 }),
  ...[1, 2].map((p) => node("LpNormalization", [M], { p })),
  node("MeanVarianceNormalization", [IMAGE]),
  node("LRN", [[1, 4, 2, 2]], { size: 3, alpha: 0.5 }),
  contrib("SkipLayerNormalization", [CUBE, CUBE, [4], [4], [4]]),
  contrib("SkipSimplifiedLayerNormalization", [CUBE, CUBE, [4]]),
  contrib("GatedRMSNorm", [CUBE, [2], CUBE]),
  contrib("GroupNorm", [IMAGE, [4], [4]], { groups: 2, activation: 1 }),
  contrib("SkipGroupNorm", [IMAGE, [4], [4], [2, 4], [4]], { groups: 2, activation: 0 }),
  contrib("EmbedLayerNormalization", [int32s([[2, 0, 2]]), null, [3, 4], [3, 4], null, [4], [4]]),
];

const PICKS = ints([
  [2, -1],
  [0, 1],
]);

const movement = [
  node("Reshape", [CUBE, ints([4, -1])]),
  node("Flatten", [CUBE]),
  node("Squeeze", [[2, 1, 3], ints([1])]),
  node("Unsqueeze", [M, ints([1])]),
  node("Transpose", [CUBE], { perm: [1, 2, 0] }),
  node("Transpose", [CUBE]),
  node("Expand", [[3, 1], ints([2, 1, 4])]),
  node("Tile", [M, ints([2, 3])]),
  node("Concat", [M, [2, 0], [2, 2]], { axis: -1 }),
  node("Split", [[2, 5]], { axis: 1, num_outputs: 3 }, { outputs: 3 }),
  node("Slice", [CUBE, ints([1, -9]), ints([9, -1])]),
  node("Slice", [CUBE, int32s([-3, 7]), int32s([3, 9]), int32s([-1, 0])]),
  node("Slice", [CUBE, ints([-1, 0]), ints([-9, 3]), ints([2, 1]), ints([-2, 2])]),
  node("Pad", [M, ints([1, -1, 0, 2]), []]),
  ...["reflect", "edge", "wrap"].map((mode) =>
    node("Pad", [M, ints([2, 1]), null, ints([1])], { mode }),
  ),
  node("Pad", [M, ints([0, 2, 1, 0]), []], { mode: "edge" }),
  ...[0, 1, -1].map((axis) => node("Gather", [[3, 3, 3], PICKS], { axis })),
  node("Gather", [M, int32s(1)], { axis: 1 }),
  node("GatherElements", [M, PICKS], { axis: 1 }),
  node("GatherND", [[3, 3, 2], PICKS]),
  node("GatherND", [CUBE, ints([[2], [0]])], { batch_dims: 1 }),
  node(
    "ScatterElements",
    [
      M,
      ints([
        [2, 0],
        [0, 1],
      ]),
      [2, 2],
    ],
    { axis: 1 },
  ),
  node("ScatterND", [[3, 2], ints([[2], [0]]), [2, 2]]),
  ...["add", "mul", "max", "min"].flatMap((reduction) => [
    node("ScatterElements", [M, PICKS, [2, 2]], { axis: 1, reduction }),
    node("ScatterND", [[3, 2], ints([[2], [0], [2]]), [3, 2]], { reduction }),
  ]),
  node(
    "ScatterElements",
    [[2], ints([0, 0, 1, 1]), exactly([0, 2, 0, 0])],
    { reduction: "mul" },
    ONCE,
  ),
  node("TensorScatter", [[2, 4, 2], [2, 2, 2], ints([3, 1])], { mode: "circular" }),
  node("ReverseSequence", [[3, 2], ints([3, 2])]),
  node("Compress", [M, bools([true, false, true])], { axis: 1 }),
  node("Unique", [M]),
  node("Unique", [M], { axis: 1 }),
  node("Trilu", [M]),
  node("OneHot", [ints([2, 0]), ints(3), [2]]),
  node("DepthToSpace", [[1, 4, 2, 1]], { blocksize: 2 }),
  node("SpaceToDepth", [[1, 1, 2, 4]], { blocksize: 2 }),
  node("CenterCropPad", [M, ints([4, 2])]),
  node("Col2Im", [[1, 4, 4], ints([3, 3]), ints([2, 2])]),
  node("Range", [exactly(0.1), exactly(2), exactly(0.5)]),
];

const WINDOWS = [
  {},
  { pads: [1, 1, 1, 1] },
  { strides: [2, 2] },
  { strides: [2, 1], dilations: [1, 2], pads: [0, 1, 1, 0] },
  { strides: [2, 3], auto_pad: "SAME_UPPER" },
  { strides: [4, 1], auto_pad: "SAME_LOWER" },
];

const products = [
  ...[
    [M, [3, 4]],
    [CUBE, [4, 2]],
    [M, [2, 3, 2]],
    [
      [2, 1, 2, 3],
      [3, 3, 2],
    ],
    [[3], CUBE],
    [CUBE, [4]],
    [[3], [3]],
    [
      [0, 3],
      [3, 2],
    ],
  ].map((shapes) => node("MatMul", shapes)),
  node("Gemm", [M, [4, 3], [4]], { transB: 1 }),
  node(
    "Gemm",
    [
      [3, 2],
      [3, 4],
      [2, 1],
    ],
    { transA: 1, alpha: 0.5, beta: 2 },
  ),
  contrib("FusedMatMul", [CUBE, [2, 2, 4]], { transB: 1, alpha: 0.5 }),
  contrib("TransposeMatMul", [CUBE, [2, 2, 4]], { transB: 1, alpha: 0.5 }),
  contrib("CDist", [M, [4, 3]]),
  contrib("CDist", [M, [4, 3]], { metric: "euclidean" }),
  contrib("ExpandDims", [M, int32s(1)]),
  contrib("GatherND", [
    CUBE,
    ints([
      [1, 0],
      [0, 2],
    ]),
  ]),
  contrib("Pad", [M, ints([1, 0, 0, 2]), [1]]),
  contrib("Range", [exactly(0.1), exactly(2), exactly(0.5)]),
  contrib("Trilu", [M, ints(1)]),
  contrib(
    "SparseAttention",
    [
      [1, 3, 4],
      [1, 3, 2],
      [1, 3, 2],
      [1, 1, 4, 2],
      [1, 1, 4, 2],
      int32s([[0, 1, 2]]),
      int32s([[0, 1]]),
      int32s(3),
      int32s([3]),
    ],
    { num_heads: 2, kv_num_heads: 1, sparse_block_size: 2 },
  ),
  contrib("FusedGemm", [M, [3, 2], [2]], { activation: "Tanh" }),
  contrib("Inverse", [
    exactly([
      [1, 3],
      [2, -1],
    ]),
  ]),
  contrib("MatMulBnb4", [M, tensor(Uint8Array.of(7, 90, 201)), [1]], {
    K: 3,
    N: 2,
    block_size: 16,
    quant_type: 1,
  }),
  contrib(
    "MoE",
    [
      M,
      exactly([
        [1, 0, 2],
        [2, 1, 0],
      ]),
      [3, 2, 3],
      [3, 2],
      [3, 3, 2],
    ],
    { k: 2, activation_type: "silu" },
    FIXED,
  ),
  contrib(
    "QMoE",
    [[1, 2], exactly([[1, 0]]), EXPERTS, [2, 2], null, EXPERTS, [2, 2]],
    { k: 2, activation_type: "silu" },
    FIXED,
  ),
  node("Einsum", [CUBE, [2, 4, 2]], { equation: "bij,bjk->bik" }),
  node("Einsum", [[3, 3]], { equation: "ii->i" }),
  node("Det", [[2, 3, 3]]),
  node("Det", [
    exactly([
      [1, 2],
      [2, 4],
    ]),
  ]),
  ...WINDOWS.flatMap((window) => [
    node("Conv", [IMAGE, [3, 2, 3, 2], [3]], window),
    node("ConvTranspose", [[2, 2, 3, 2], [2, 3, 3, 2], [3]], window),
  ]),
  node(
    "Conv",
    [
      [2, 4, 5],
      [6, 2, 2],
    ],
    { group: 2, strides: [2] },
  ),
  node(
    "Conv",
    [
      [1, 3, 4, 4],
      [3, 1, 3, 3],
    ],
    { group: 3, pads: [1, 1, 1, 1] },
  ),
  node(
    "Conv",
    [
      [1, 2, 3, 3, 3],
      [2, 2, 2, 1, 2],
    ],
    { pads: [1, 0, 0, 0, 0, 1] },
  ),
  node("Conv", [
    [0, 2, 3],
    [2, 2, 2],
  ]),
  node(
    "ConvTranspose",
    [
      [1, 4, 3],
      [4, 3, 2],
    ],
    { group: 2, strides: [2], output_padding: [1] },
  ),
  node(
    "ConvTranspose",
    [
      [1, 2, 3],
      [2, 1, 2],
    ],
    { dilations: [3], output_padding: [2] },
  ),
  ...[4, 9].map((size) =>
    node(
      "ConvTranspose",
      [
        [1, 2, 3],
        [2, 2, 3],
      ],
      { strides: [2], output_shape: [size] },
    ),
  ),
  contrib("FusedConv", [IMAGE, [2, 2, 3, 3], [2]], { activation: "Tanh" }),
  node("DeformConv", [[1, 2, 3, 3], [2, 2, 2, 2], [1, 8, 2, 2], [2], [1, 4, 2, 2]]),
  node("CausalConvWithState", [[1, 2, 4], [2, 1, 3], [2], [1, 2, 2]], {}, FIXED),
  contrib(
    "CausalConvWithState",
    [
      [1, 2, 4],
      [2, 1, 2],
    ],
    { dilation: 2 },
    FIXED,
  ),
  contrib("NhwcConv", [IMAGE, [2, 2, 2, 4], [2]]),
  contrib("GridSample", [IMAGE, [2, 1, 2, 2]]),
  node("heddle.ConvWeightGradient", [IMAGE, [2, 3, 2, 2], ints([3, 2])], { strides: [2, 2] }),
  contrib(
    "MatMulNBits",
    [
      [2, 16],
      tensor(
        Uint8Array.from({ length: 16 }, (_, i) => i * 37),
        [2, 1, 8],
      ),
      within(0.05, 0.1, [2]),
    ],
    { K: 16, N: 2, block_size: 16 },
    FIXED,
  ),
];

const pools = [
  ...[...WINDOWS, { strides: [3, 3], ceil_mode: 1 }].flatMap((window) => [
    ...each("MaxPool AveragePool LpPool", [IMAGE], { kernel_shape: [3, 2], ...window }),
    node("AveragePool", [IMAGE], { kernel_shape: [3, 2], count_include_pad: 1, ...window }),
  ]),
  node("MaxPool", [[1, 5, 7]], { kernel_shape: [2], strides: [2] }, { outputs: 2 }),
  node("MaxPool", [[1, 9, 2, 3, 3]], { kernel_shape: [2, 2, 2] }),
  // A Relu's gradient moves ahead of that of a MaxPool, if nothing else reads the Relu.
  ...[["MaxPool"], ["AveragePool"], ["MaxPool", "LpPool"]].map((names) => ({
    name: "Relu",
    operands: [within(-1, 0.4, IMAGE)],
    build(b, x) {
      const y = b.relu(x);
      return names.flatMap((name) => b.op(name, [y], { kernel_shape: [2, 2], pads: [1, 0, 0, 1] }));
    },
  })),
  ...[1, 3].map((p) => node("LpPool", [CUBE], { kernel_shape: [2], p })),
  ...each("GlobalAveragePool GlobalMaxPool GlobalLpPool", [CUBE]),
  node("MaxUnpool", [[1, 1, 2], ints([[[1, 2]]])], { kernel_shape: [2], strides: [2] }),
  ...["max", "sum"].map((reduction) =>
    node("heddle.PoolGradient", [CUBE, [2, 3, 3]], { kernel_shape: [2], reduction }),
  ),
];

const SMALL = [1, 2, 3, 4];

const sampling = [
  ...["nearest", "linear", "cubic"].flatMap((mode) => [
    node("Resize", [SMALL, null, tensor([1, 1, 2, 0.6])], { mode }),
    node("Resize", [SMALL, null, null, ints([5, 2])], {
      mode,
      axes: [3, 2],
      coordinate_transformation_mode: "align_corners",
    }),
    ...["zeros", "border", "reflection"].flatMap((padding_mode) =>
      [0, 1].map((align_corners) =>
        node("GridSample", [SMALL, within(-1.6, 1.6, [1, 2, 3, 2])], {
          mode,
          padding_mode,
          align_corners,
        }),
      ),
    ),
  ]),
  node("Resize", [SMALL, null, tensor([1, 1, 1.2, 0.5])], { mode: "linear", antialias: 1 }),
  node("Resize", [M, tensor([0.2, -0.3, 0.9, 0.8]), null, ints([2, 4])], {
    mode: "linear",
    coordinate_transformation_mode: "tf_crop_and_resize",
    extrapolation_value: 3,
  }),
  node("GridSample", [
    [2, 1, 2, 3, 2],
    [2, 1, 2, 1, 3],
  ]),
  ...[
    {},
    { sampling_ratio: 2, spatial_scale: 0.7, coordinate_transformation_mode: "output_half_pixel" },
  ].map((attributes) => ({
    name: "RoiAlign",
    operands: [IMAGE],
    build(b, x) {
      const rois = tensor(
        [0.3, 0.2, 3.1, 4.7, -3, 1.2, 1.1, 1.5, 2.2, 2.1, 6.5, 7.3],
        [3, 4],
        x.dtype,
      );
      const bins = { output_height: 2, output_width: 3 };
      return b.op("RoiAlign", [x, rois, ints([1, 0, 1])], { ...bins, ...attributes });
    },
  })),
  node("AffineGrid", [[2, 2, 3], ints([2, 1, 2, 3])]),
  ...[null, ints(3), ints(6)].flatMap((length) => [
    node("DFT", [[2, 4, 2], length]),
    node("DFT", [[2, 4, 1], length], { onesided: 1 }),
    node("DFT", [[2, 4, 2], length], { inverse: 1 }),
    node("DFT", [[3, 2, 2], length, ints(0)], { inverse: 1, onesided: 1 }),
  ]),
  node("STFT", [[1, 8, 1], ints(2), [4]]),
];

const HEADS = [1, 2, 3, 2];
const TOKENS = [1, 3, 4];
const LENGTHS = int32s([3, 2]);
const STEPS = [3, 2, 2];

const sequences = [
  node("Attention", [HEADS, HEADS, HEADS], { is_causal: 1 }),
  node(
    "Attention",
    [HEADS, [1, 1, 3, 2], [1, 1, 3, 2], [3, 4], [1, 1, 1, 2], [1, 1, 1, 2]],
    { softcap: 2 },
    { outputs: 3 },
  ),
  node("RotaryEmbedding", [HEADS, [4, 1], [4, 1], ints([[1, 3, 0]])]),
  node("LinearAttention", [TOKENS, TOKENS, TOKENS, [1, 2, 2, 2], [1, 3, 2], [1, 3, 2]], {
    q_num_heads: 2,
    kv_num_heads: 2,
  }),
  contrib("RotaryEmbedding", [HEADS, ints([[1, 3, 0]]), [4, 1], [4, 1]]),
  contrib(
    "MRotaryEmbedding",
    [[1, 1, 1, 4], ints([[[1]], [[0]], [[2]]]), [3, 2], [3, 2]],
    { mrope_section: [1, 0, 1] },
    FIXED,
  ),
  contrib(
    "GatedDeltaNet",
    [[1, 2, 1, 2], [1, 2, 1, 2], [1, 2, 2, 2], null, [1, 2, 2], [1, 2, 2]],
    { qk_l2_norm: 1 },
    FIXED,
  ),
  contrib(
    "VarlenCausalConvWithState",
    [[3, 2], [2, 1, 2], int32s([0, 2, 3]), [2], [2, 2, 1]],
    {},
    { outputs: 2 },
  ),
  contrib("LinearAttention", [TOKENS, TOKENS, TOKENS], {
    q_num_heads: 2,
    kv_num_heads: 2,
    update_rule: "linear",
  }),
  contrib("Attention", [TOKENS, [4, 12], [12]], { num_heads: 2 }),
  contrib("MultiHeadAttention", [TOKENS, TOKENS, TOKENS], { num_heads: 2 }),
  contrib(
    "GroupQueryAttention",
    [TOKENS, [1, 3, 2], [1, 3, 2], null, null, int32s([2]), int32s(3)],
    { num_heads: 2, kv_num_heads: 1 },
  ),
  node("RNN", [STEPS, [1, 2, 2], [1, 2, 2], [1, 4]], { direction: "reverse" }, { outputs: 2 }),
  ...[0, 1].map((linear_before_reset) =>
    node(
      "GRU",
      [STEPS, [1, 6, 2], [1, 6, 2], [1, 12], null, [1, 2, 2]],
      { linear_before_reset },
      { outputs: 2 },
    ),
  ),
  node(
    "LSTM",
    [STEPS, [2, 8, 2], [2, 8, 2], [2, 16], LENGTHS, [2, 2, 2], [2, 2, 2], [2, 6]],
    { direction: "bidirectional" },
    { outputs: 3 },
  ),
];

const classical = [
  node("ai.onnx.ml.ArrayFeatureExtractor", [[2, 3], ints([2, 0, 2])]),
  node("ai.onnx.ml.Imputer", [[2, 3]], {
    imputed_value_floats: [1, 2, 3],
    replaced_value_float: 9,
  }),
];

export const cases = [
  elementwise,
  reductions,
  normalizations,
  movement,
  products,
  pools,
  sampling,
  sequences,
  controlFlow,
  classical,
].flat();

/** The operators that have no case, by reason. Those whose results are never floats need none. */
export const withoutCase = {
  "its results do not depend on the elements of a float operand": `Bernoulli BlackmanWindow
    ConstantOfShape EyeLike HammingWindow HannWindow Multinomial RandomNormal RandomNormalLike
    RandomUniform RandomUniformLike SequenceEmpty heddle.KeyedUniform`,
  "it is a step function of its float operands": "MelWeightMatrix TfIdfVectorizer",
  "its gradient is zero by definition, which differences do not show": "heddle.StopGradient",
  "it reads bits, not numbers": "BitCast",
  "it works on quantised numbers, and a gradient through those is refused": `DequantizeLinear
    DynamicQuantizeLinear QuantizeLinear com.microsoft.DequantizeLinear
    com.microsoft.DynamicQuantizeLSTM com.microsoft.DynamicQuantizeMatMul
    com.microsoft.GatherBlockQuantized com.microsoft.QAttention
    com.microsoft.QEmbedLayerNormalization
    com.microsoft.MatMulIntegerToFloat com.microsoft.QGemm com.microsoft.QuantizeLinear`,
  "gradients are tensors, so one through a sequence or an optional is refused": `ConcatFromSequence
    Optional OptionalGetElement SequenceAt SequenceConstruct SequenceErase SequenceInsert
    SequenceMap SplitToSequence`,
  "it is a step function, a look-up or works on maps": `ai.onnx.ml.Binarizer ai.onnx.ml.CastMap
    ai.onnx.ml.CategoryMapper ai.onnx.ml.DictVectorizer ai.onnx.ml.LabelEncoder
    ai.onnx.ml.OneHotEncoder ai.onnx.ml.TreeEnsemble ai.onnx.ml.TreeEnsembleClassifier
    ai.onnx.ml.TreeEnsembleRegressor ai.onnx.ml.ZipMap`,
  "its scores are float32 for any input, too coarse for differences; its parts have cases": `ai.onnx.ml.FeatureVectorizer
    ai.onnx.ml.LinearClassifier ai.onnx.ml.LinearRegressor ai.onnx.ml.Normalizer
    ai.onnx.ml.SVMClassifier ai.onnx.ml.SVMRegressor ai.onnx.ml.Scaler`,
  "it does not tell which element won a bin": "MaxRoiPool",
};
