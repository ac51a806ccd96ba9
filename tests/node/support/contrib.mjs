// A small graph for each of ONNX Runtime's own operators.

import { GraphBuilder, manualSeed, rand, tensor } from "heddle";

export const ramp = (Type, shape) => {
  const length = shape.reduce((a, b) => a * b, 1);
  return tensor(
    Type.from({ length }, (_, i) => (i * 37) % 101),
    shape,
  );
};
const int32s = (...values) => tensor(Int32Array.from(values));

/** For each operator: its operands, of which the first is fed, and its attributes. */
function contribNodes() {
  manualSeed(1);
  const x = rand([1, 3, 16]);
  const row = rand([16]);
  const bytes = ramp(Uint8Array, [3, 16]);
  const weights = ramp(Int8Array, [16, 4]);
  const [scale, zero] = [tensor(0.02), tensor(Uint8Array.of(9), [])];
  const cache = rand([1, 2, 2, 8]);
  const angles = rand([8, 4]);
  return {
    Attention: [[x, rand([16, 48]), rand([48]), int32s(2)], { num_heads: 2 }],
    BiasGelu: [[x, row]],
    DynamicQuantizeMatMul: [[x, weights, scale]],
    EmbedLayerNormalization: [
      [tensor(Int32Array.of(2, 0), [1, 2]), null, rand([3, 16]), rand([4, 16]), null, row, row],
    ],
    FastGelu: [[x, row]],
    FusedConv: [[x, rand([2, 3, 3])], { activation: "Relu" }],
    FusedMatMul: [[x, rand([4, 16])], { transB: 1, alpha: 0.5 }],
    GatherBlockQuantized: [
      [ramp(Uint8Array, [3, 8]), int32s(2, 0), rand([3, 1])],
      { block_size: 16 },
    ],
    GroupQueryAttention: [
      [x, x, x, cache, cache, int32s(4), int32s(5)],
      { num_heads: 2, kv_num_heads: 2 },
    ],
    MatMulIntegerToFloat: [[bytes, weights, scale, scale, zero]],
    MatMulNBits: [[x, ramp(Uint8Array, [4, 1, 8]), rand([4])], { K: 16, N: 4, block_size: 16 }],
    MultiHeadAttention: [[x, x, x], { num_heads: 2, unidirectional: 1 }],
    QLinearAdd: [[bytes, scale, zero, bytes, scale, zero, scale, zero]],
    QuickGelu: [[x]],
    RotaryEmbedding: [[x, tensor(BigInt64Array.of(1n)), angles, angles]],
    SkipLayerNormalization: [[x, x, row, row]],
    SkipSimplifiedLayerNormalization: [[x, x, row]],
  };
}

/** For each operator: its name, a graph from `x` to `y`, and a value for `x`. */
export function contribGraphs() {
  return Object.entries(contribNodes()).map(([op, [[x, ...others], attributes]]) => {
    const b = new GraphBuilder();
    const input = b.input("x", { dtype: x.dtype, shape: ["batch", ...x.shape.slice(1)] });
    const outputs = { EmbedLayerNormalization: 2, GroupQueryAttention: 3 }[op];
    const [y] = b.op(op, [input, ...others], attributes, { domain: "com.microsoft", outputs });
    return { op, graph: b.build({ y }), x };
  });
}
