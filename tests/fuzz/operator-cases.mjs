// Cases, in the form of the gradient cases, for the operators that have none there, and for the
// kernels that only larger or quantised operands reach.

import { ones, tensor } from "heddle";
import { node } from "../node/gradients/cases.mjs";
import { bools, int32s, ints } from "../node/gradients/operands.mjs";

const each = (names, ...rest) => names.split(" ").map((name) => node(name, ...rest));
const contrib = (name, ...rest) => node(`com.microsoft.${name}`, ...rest);
const bytes = (...shape) => ones(shape, "uint8");
const signedBytes = (...shape) => ones(shape, "int8");

const M = [2, 3];
const IMAGE = [1, 2, 5, 4];
const WORDS = tensor([["a b", "c", "d e f"]]);
const FLAGS = bools([[true, false, true]]);
const COUNTS = int32s([[1, 2, 3]]);
/** A scale and a zero point. */
const Q = [tensor(0.5), bytes()];

const plain = [
  ...each("And Or Xor", [FLAGS, FLAGS]),
  node("Not", [FLAGS]),
  ...each("Equal Less LessOrEqual Greater GreaterOrEqual", [M, [3]]),
  ...each("BitwiseAnd BitwiseOr BitwiseXor Div Mod Pow", [COUNTS, COUNTS]),
  node("BitwiseNot", [COUNTS]),
  node("BitShift", [bytes(3), bytes(3)], { direction: "LEFT" }),
  node("BitCast", [M], { to: "int32" }),
  ...each("ArgMax ArgMin IsNaN IsInf NonZero Shape Size EyeLike Bernoulli", [M]),
  ...each("RandomNormalLike RandomUniformLike heddle.StopGradient", [M]),
  ...each("RandomNormal RandomUniform", [], { shape: M }),
  node("Multinomial", [M], { sample_size: 2 }),
  ...each("BlackmanWindow HammingWindow HannWindow", [ints(5)]),
  node("MelWeightMatrix", [ints(4), ints(16), ints(8000), tensor(0), tensor(4000)]),
  node("ConstantOfShape", [ints(M)], { value: tensor([2]) }),
  node("NonMaxSuppression", [[1, 3, 4], [1, 2, 3], ints([2]), tensor([0.5]), tensor([-1])]),
  node("MaxRoiPool", [IMAGE, tensor([[0, 0, 0, 2, 3]])], { pooled_shape: [2, 2] }),
  node("StringConcat", [WORDS, WORDS]),
  node("StringSplit", [WORDS], { delimiter: " " }),
  node("Cast", [WORDS], { to: "float32" }),
  node("TfIdfVectorizer", [COUNTS], {
    mode: "TF",
    min_gram_length: 1,
    max_gram_length: 2,
    max_skip_count: 1,
    ngram_counts: [0, 2],
    ngram_indexes: [0, 1, 2],
    pool_int64s: [1, 2, 2, 3],
  }),
  node("heddle.KeyedUniform", [int32s([1, 2]), ints(M)]),
  node("heddle.ExpectClass", [ints([0, 1]), ints(2)]),
  node("heddle.ConvWeightGradient", [IMAGE, [1, 3, 4, 3], ints([2, 2])]),
  node("heddle.PoolGradient", [IMAGE, [1, 2, 4, 3]], { reduction: "max", kernel_shape: [2, 2] }),
];

const WINDOW = { pads: [1, 1, 1, 1], strides: [1, 1], dilations: [1, 1] };
const MAP = [1, 16, 6, 5];

const tuned = [
  node("Conv", [MAP, [16, 16, 3, 3], [16]], WINDOW),
  node("Conv", [MAP, [16, 1, 3, 3]], { ...WINDOW, group: 16 }),
  node("Conv", [MAP, [20, 16, 2, 1]], WINDOW),
  node("ConvTranspose", [MAP, [16, 4, 2, 2]], { ...WINDOW, strides: [2, 2] }),
  node("MatMul", [
    [2, 9, 33],
    [33, 20],
  ]),
];

const quantized = [
  ...["", "com.microsoft."].flatMap((domain) => [
    node(`${domain}QuantizeLinear`, [M, ...Q]),
    node(`${domain}DequantizeLinear`, [bytes(2, 3), ones([3]), bytes(3)]),
  ]),
  node("DequantizeLinear", [bytes(2, 4), ones([2, 2])], { block_size: 2 }),
  node("DynamicQuantizeLinear", [M]),
  node("MatMulInteger", [bytes(2, 3), signedBytes(3, 4), bytes()]),
  node("QLinearMatMul", [bytes(2, 3), ...Q, bytes(3, 4), ...Q, ...Q]),
  node("ConvInteger", [bytes(...IMAGE), bytes(3, 2, 2, 2), bytes()], WINDOW),
  node("QLinearConv", [bytes(...MAP), ...Q, bytes(16, 16, 3, 3), ...Q, ...Q], WINDOW),
  node("QLinearConv", [bytes(...MAP), ...Q, bytes(16, 1, 3, 3), ...Q, ...Q], {
    ...WINDOW,
    group: 16,
  }),
  ...["Add", "Mul"].map((op) => contrib(`QLinear${op}`, [bytes(2, 3), ...Q, bytes(3), ...Q, ...Q])),
  ...["Sigmoid", "LeakyRelu", "GlobalAveragePool"].map((op) =>
    contrib(`QLinear${op}`, [bytes(...IMAGE), ...Q, ...Q]),
  ),
  contrib("QLinearAveragePool", [bytes(...IMAGE), ...Q, ...Q], { kernel_shape: [2, 2] }),
  contrib("QLinearSoftmax", [bytes(2, 3), ...Q, ...Q], { opset: 13 }),
  contrib("QLinearConcat", [...Q, bytes(2), ...Q, bytes(3), ...Q], { axis: 0 }),
  contrib("QLinearWhere", [FLAGS, bytes(3), ...Q, bytes(3), ...Q, ...Q]),
  contrib("QLinearReduceMean", [bytes(2, 3), ...Q, ...Q], { axes: [1], keepdims: 1 }),
  contrib("QLinearConv", [bytes(...IMAGE), ...Q, bytes(3, 4, 2, 2), ...Q, ...Q], {
    channels_last: 1,
  }),
  contrib("NhwcMaxPool", [bytes(...IMAGE)], { kernel_shape: [2, 2] }),
  contrib("QAttention", [bytes(1, 3, 2), bytes(2, 6), [6], Q[0], Q[0]], { num_heads: 1 }),
  contrib("QEmbedLayerNormalization", [
    COUNTS,
    null,
    bytes(4, 2),
    bytes(3, 2),
    null,
    bytes(2),
    bytes(2),
    null,
    ...Q.flatMap((each) => [each, each, null, each, each]),
  ]),
  contrib("QGemm", [bytes(2, 3), ...Q, bytes(3, 4), ...Q, ones([4], "int32"), ...Q]),
  contrib("DynamicQuantizeMatMul", [M, bytes(3, 4), ...Q, [4]]),
  contrib("MatMulInteger16", [ones(M, "int16"), ones([3, 4], "int16")]),
  contrib("MatMulIntegerToFloat", [bytes(2, 3), bytes(3, 4), Q[0], Q[0]]),
  contrib("MatMulNBits", [[2, 64], bytes(3, 2, 16), [6], bytes(3)], {
    K: 64,
    N: 3,
    block_size: 32,
  }),
  contrib("GatherBlockQuantized", [bytes(3, 16), ints([2, 0]), [3, 2]], { block_size: 16 }),
  contrib("DynamicQuantizeLSTM", [
    [3, 1, 2],
    ...[bytes(1, 2, 8), bytes(1, 2, 8), null, null, null, null, null],
    ...[ones([1]), bytes(1), ones([1]), bytes(1)],
  ]),
];

export const operatorCases = [plain, tuned, quantized].flat();
