// Products, the layers around them, 8-bit arithmetic, and loops.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {import("../sketch.mjs").Sketch} Sketch
 * @typedef {import("heddle").Value} Value
 */

/** @type {(dtype: import("heddle").DType) => Cases[string]} */
const productOf = (dtype) => (s) => {
  const depth = s.about(128);
  const left = s.uniform(dtype, [s.long(200), depth]);
  return s.op("MatMul", [left, s.uniform(dtype, [depth, s.about(128)])]);
};

/** @type {(count: number, rows: number, depth: number, columns: number) => Cases[string]} */
const batch = (count, rows, depth, columns) => (s) => {
  const length = s.long(count);
  return s.op("MatMul", [s.floats([length, rows, depth]), s.floats([length, depth, columns])]);
};

/** @type {Cases} */
export const products = {
  "MatMul by weights": (s) => s.op("MatMul", [s.floats([s.long(130), 384]), s.weights([384, 768])]),
  "MatMul of one row": (s) => s.op("MatMul", [s.floats([1, 384]), s.weights([384, s.long(1500)])]),
  "MatMul of a few rows": (s) =>
    s.op("MatMul", [s.floats([5, 768]), s.weights([768, s.long(1500)])]),
  "MatMul after a ReLU": (s) =>
    s.op("MatMul", [s.op("Relu", [s.floats([s.long(130), 768])]), s.weights([768, 384])]),
  "MatMul by a vector": (s) => s.op("MatMul", [s.floats([s.long(2000), 384]), s.floats([384, 1])]),
  "MatMul of heads": batch(10, 128, 64, 128),
  "MatMul of 4×4 matrices": batch(10_000, 4, 4, 4),
  "MatMul of 3×3 matrices by points": batch(20_000, 3, 3, 1),
  "MatMul of pixels by a 3×3 matrix": (s) =>
    s.op("MatMul", [s.floats([s.long(200_000), 3]), s.weights([3, 3])]),
  "MatMul of float64": productOf("float64"),
  "MatMul of int32": productOf("int32"),
  "MatMul of int64": productOf("int64"),
  "Gemm, small": (s) =>
    s.op("Gemm", [s.floats([s.long(10), 64]), s.weights([10, 64]), s.weights([10])], { transB: 1 }),
  "Einsum of masks": (s) =>
    s.op("Einsum", [s.floats([1, 100, 64]), s.floats([1, 64, s.long(60), s.about(60)])], {
      equation: "bqc,bchw->bqhw",
    }),
  Det: (s) => s.op("Det", [s.floats([s.long(5000), 3, 3])]),
};

/** @param {Sketch} s */
const features = (s) => s.floats([1, 64, s.long(80), s.about(80)]);
/** @type {(s: Sketch, count: number, length: number) => Value[]} */
const parameters = (s, count, length) =>
  Array.from({ length: count }, () => s.weights([length], 0.5, 1.5));

/** @type {(op: string, gates: number) => Cases[string]} */
const recurrent = (op, gates) => (s) => {
  const weights = () => s.weights([1, gates * 128, 128], -0.1, 0.1);
  return s.op(op, [s.floats([s.long(100), 1, 128]), weights(), weights()], { hidden_size: 128 });
};

/** @type {Cases} */
export const layers = {
  "Softmax of rows": (s) => s.op("Softmax", [s.floats([12, s.long(200), s.about(200)])]),
  "Softmax of two": (s) => s.op("Softmax", [s.floats([s.long(100_000), 2])]),
  "Softmax over classes": (s) =>
    s.op("Softmax", [s.floats([1, 21, s.long(120), s.about(120)])], { axis: 1 }),
  "LogSoftmax of logits": (s) => s.op("LogSoftmax", [s.floats([s.long(10), s.about(32_000)])]),
  LayerNormalization: (s) =>
    s.op("LayerNormalization", [s.floats([s.long(500), 768]), ...parameters(s, 2, 768)]),
  InstanceNormalization: (s) =>
    s.op("InstanceNormalization", [features(s), ...parameters(s, 2, 64)]),
  GroupNormalization: (s) =>
    s.op("GroupNormalization", [features(s), ...parameters(s, 2, 64)], { num_groups: 8 }),
  BatchNormalization: (s) => s.op("BatchNormalization", [features(s), ...parameters(s, 4, 64)]),
  LpNormalization: (s) => s.op("LpNormalization", [s.floats([s.long(1000), 384])]),
  LRN: (s) => s.op("LRN", [features(s)], { size: 5 }),
  PRelu: (s) => s.op("PRelu", [features(s), s.weights([64, 1, 1])]),
  LSTM: recurrent("LSTM", 4),
  GRU: recurrent("GRU", 3),
  STFT: (s) =>
    s.op("STFT", [
      s.floats([1, s.long(32_000), 1]),
      s.ints(160),
      s.weights([512], 0, 1),
      s.ints(512),
    ]),
  DFT: (s) => s.op("DFT", [s.floats([s.long(100), 400, 1])]),
};

/** @type {(s: Sketch, scale: number) => Value[]} */
const byteRange = (s, scale) => [s.constant(scale), s.constant(128, "uint8")];

/** @type {(body: (s: Sketch, x: Value) => Value) => Cases[string]} */
const betweenBytes = (body) => (s) => {
  // A result near a half may round to either side.
  s.tolerance = 1 / 128;
  const bytes = s.bytes([1, 32, s.long(60), s.about(60)]);
  const x = s.op("DequantizeLinear", [bytes, ...byteRange(s, 0.02)]);
  return s.op("QuantizeLinear", [body(s, x), ...byteRange(s, 0.015)]);
};

/** @type {Cases} */
export const quantized = {
  QuantizeLinear: (s) => s.op("QuantizeLinear", [features(s), ...byteRange(s, 1 / 64)]),
  DequantizeLinear: (s) =>
    s.op("DequantizeLinear", [s.bytes([s.long(500), s.about(768)]), ...byteRange(s, 0.02)]),
  DynamicQuantizeLinear: (s) => {
    // A quotient may round to either side of a half.
    s.tolerance = 1 / 255;
    return s.b.op("DynamicQuantizeLinear", [features(s)]);
  },
  AveragePool: betweenBytes((s, x) =>
    s.op("AveragePool", [x], { kernel_shape: [3, 3], pads: [1, 1, 1, 1] }),
  ),
  "Resize, linear": betweenBytes((s, x) =>
    s.op("Resize", [x, null, s.constant([1, 1, 2, 2])], { mode: "linear" }),
  ),
  MatMulInteger: (s) =>
    s.op("MatMulInteger", [s.bytes([s.long(130), 384]), s.weights([384, 768], -64, 64, "int8")]),
  "MatMulInteger of one row": (s) =>
    s.op("MatMulInteger", [s.bytes([1, 768]), s.weights([768, s.long(3000)], -64, 64, "int8")]),
  ConvInteger: (s) =>
    s.op(
      "ConvInteger",
      [s.bytes([1, 32, s.long(50), 50]), s.weights([32, 32, 3, 3], 0, 128, "uint8")],
      { pads: [1, 1, 1, 1] },
    ),
};

/**
 * The last value of a loop that counts its steps, and carries one value more.
 * @param {Sketch} s
 * @param {number} steps
 * @param {Value} initial
 * @param {(carried: Value, step: Value) => Value} body
 */
function repeat(s, steps, initial, body) {
  const end = s.fed("int64", [], () => steps);
  const [, last] = s.b.whileLoop(
    [s.ints(0), initial],
    (step) => s.op("Less", [step, end]),
    (step, carried) => [s.op("Add", [step, s.ints(1)]), body(carried, step)],
  );
  return /** @type {Value} */ (last);
}

/** @type {Cases} */
export const loops = {
  "a state that decays": (s) => {
    const x = s.floats([256]);
    return repeat(s, s.long(1000), x, (state) => s.op("Tanh", [s.op("Add", [state, x])]));
  },
  "appending to a sequence": (s) => {
    const x = s.floats([64]);
    const append = (/** @type {Value} */ list) => s.op("SequenceInsert", [list, x]);
    const list = repeat(s, s.long(1000), s.op("SequenceEmpty", []), append);
    return s.op("ConcatFromSequence", [list], { axis: 0 });
  },
  "appending to a tensor": (s) => {
    const x = s.floats([1, 256]);
    return repeat(s, s.long(1000), x, (rows) => s.op("Concat", [rows, x], { axis: 0 }));
  },
  "appending along an inner axis": (s) => {
    const x = s.floats([4, 1, 64]);
    return repeat(s, s.long(1000), x, (rows) => s.op("Concat", [rows, x], { axis: 1 }));
  },
  "appending at every other step": (s) => {
    const x = s.floats([1, 256]);
    return repeat(s, s.long(1000), x, (rows, step) => {
      const isEven = s.op("Equal", [s.op("Mod", [step, s.ints(2)]), s.ints(0)]);
      const append = () => [s.op("Concat", [rows, x], { axis: 0 })];
      return /** @type {Value} */ (s.b.cond(isEven, append, () => [rows])[0]);
    });
  },
  "scattering into a tensor": (s) => {
    const steps = s.long(1000);
    const [table, x] = [s.floats([steps, 256]), s.floats([1, 256])];
    return repeat(s, steps, table, (rows, step) =>
      s.op("ScatterND", [rows, s.op("Reshape", [step, s.ints([1, 1])]), x]),
    );
  },
  "Scan of rows": (s) => {
    const rows = s.floats([s.long(1000), 64]);
    const { outputs } = s.b.scan([s.floats([64])], [rows], (totals, items) => {
      const total = s.op("Add", [...totals, ...items]);
      return { carried: [total], outputs: [total] };
    });
    return outputs;
  },
};
