// Results are the same, bit for bit, on any number of threads and however a run is sliced. Each case
// is large enough to be shared, and of sizes that leave every loop a remainder.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, randn, tensor } from "heddle";
import { floats, sessionOf } from "../support/helpers.mjs";
import { restartOn, runShared } from "../support/threads.mjs";

const MATRIX = [701, 333];
const IMAGE = [1, 37, 61, 67];
const HEADS = [2, 3, 131, 42];

const ints = (...values) => tensor(values, [values.length], "int64");
const bytes = (dtype, shape) =>
  tensor(
    Uint8Array.from(randn(shape).data, (x) => x * 50),
    shape,
    dtype,
  );
const op =
  (type, attributes, ...rest) =>
  (b, x) =>
    b.op(type, [x, ...rest], attributes)[0];
const conv = (shape, attributes) => (b, x) =>
  b.relu(b.op("Conv", [x, randn(shape), randn([shape[0]])], attributes)[0]);
const quantized = (b, x) => b.op("DynamicQuantizeLinear", [x], {}, { outputs: 3 });

const CASES = {
  "a dense layer": [MATRIX, (b, x) => b.gelu(b.linear(x, randn([275, 333]), randn([275])))],
  "a product of two values": [MATRIX, (b, x) => b.matmul(x, b.transpose(x))],
  "one row times a matrix": [[1, 777], (b, x) => b.matmul(x, randn([777, 2501]))],
  "a 3 x 3 convolution": [IMAGE, conv([45, 37, 3, 3], { pads: [1, 1, 1, 1] })],
  "a strided convolution": [IMAGE, conv([45, 37, 5, 3], { strides: [2, 1] })],
  "a long 1-D convolution": [[2, 37, 1501], conv([45, 37, 7], { dilations: [3], pads: [9, 4] })],
  "a short 1-D convolution": [[1, 130, 150], conv([141, 130, 5], { pads: [2, 2] })],
  "a convolution to few outputs": [IMAGE, conv([3, 37, 3, 3], { pads: [1, 1, 1, 1] })],
  "a long filter": [[1, 1, 50_001], conv([1, 1, 63], { pads: [31, 31] })],
  "a depthwise convolution": [IMAGE, conv([37, 1, 5, 5], { group: 37, pads: [2, 2, 2, 2] })],
  "a transposed convolution": [
    IMAGE,
    (b, x) => op("ConvTranspose", { strides: [2, 2] }, randn([37, 9, 3, 3]))(b, x),
  ],
  "a pool": [IMAGE, op("AveragePool", { kernel_shape: [3, 3], pads: [1, 1, 1, 1] })],
  "a resize": [IMAGE, op("Resize", { mode: "linear" }, null, tensor([1, 1, 1.7, 2.1]))],
  padding: [IMAGE, op("Pad", { mode: "reflect" }, ints(0, 0, 2, 3, 0, 0, 1, 4))],
  "a chain with a broadcast": [
    MATRIX,
    (b, x) => b.tanh(b.mul(b.exp(b.add(x, randn([333]))), b.erf(x))),
  ],
  "a chain in float64": [MATRIX, (b, x) => b.sin(b.cast(x, "float64"))],
  "sums of rows": [MATRIX, op("ReduceSum", {}, ints(1))],
  "sums of columns": [[333, 9001], op("ReduceSum", {}, ints(0))],
  softmax: [MATRIX, (b, x) => b.softmax(x)],
  "layer norm": [MATRIX, (b, x) => b.layerNorm(x, { scale: randn([333]) })],
  attention: [HEADS, (b, x) => b.attention(x, randn(HEADS), randn(HEADS), { causal: true })],
  "attention of one query": [
    [2, 8, 1, 42],
    (b, x) => b.op("Attention", [x, randn([2, 4, 1501, 42]), randn([2, 4, 1501, 42])])[0],
  ],
  "a few rows times 4-bit weights": [
    [3, 777],
    (b, x) => {
      const operands = [x, bytes("uint8", [2501, 25, 16]), randn([2501, 25])];
      const attributes = { K: 777, N: 2501, block_size: 32 };
      return b.op("MatMulNBits", operands, attributes, { domain: "com.microsoft" })[0];
    },
  ],
  "rounded rows times 4-bit weights": [
    [53, 777],
    (b, x) => {
      const operands = [x, bytes("uint8", [1001, 25, 16]), randn([1001, 25])];
      const attributes = { K: 777, N: 1001, block_size: 32, accuracy_level: 4 };
      return b.op("MatMulNBits", operands, attributes, { domain: "com.microsoft" })[0];
    },
  ],
  "an integer product": [
    MATRIX,
    (b, x) => {
      const [rounded, , zero] = quantized(b, x);
      return b.op("MatMulInteger", [rounded, bytes("uint8", [333, 275]), zero])[0];
    },
  ],
  "4-bit weights": [
    [3, 640],
    (b, x) => {
      const attributes = { K: 640, N: 501, bits: 4, block_size: 32 };
      const operands = [x, bytes("uint8", [501, 20, 16]), randn([501 * 20])];
      return b.op("MatMulNBits", operands, attributes, { domain: "com.microsoft" })[0];
    },
  ],
  "an LSTM": [
    [21, 5, 77],
    (b, x) => {
      const operands = [x, randn([2, 4 * 131, 77]), randn([2, 4 * 131, 131])];
      return b.op("LSTM", operands, { hidden_size: 131, direction: "bidirectional" })[0];
    },
  ],
  "the gradient of convolution weights": [
    IMAGE,
    (b, x) => {
      const weights = b.constant(randn([19, 37, 3, 3]));
      return b.gradients(b.reduceSum(b.tanh(b.conv2d(x, weights))), [weights])[0];
    },
  ],
  "the largest of each row": [MATRIX, (b, x) => b.topK(x, 5)[0]],
  "seeded noise": [MATRIX, op("RandomNormalLike", { seed: 7 })],
};

/** The bytes of each case's result, where `repeat(run)` decides how it is run. */
async function results(threads, repeat, options) {
  await restartOn(threads);
  manualSeed(1);
  const all = new Map();
  for (const [name, [shape, body]] of Object.entries(CASES)) {
    const session = await sessionOf({ x: floats(...shape) }, (b, { x }) => ({ y: body(b, x) }));
    const feeds = { x: randn(shape) };
    // A fork of a session that has not run draws the same random numbers each time.
    const run = async () => {
      const fork = await session.fork();
      return fork.run(feeds, options).finally(() => fork.dispose());
    };
    const { y } = await repeat(run).catch((cause) => assert.fail(`${name}: ${cause.message}`));
    all.set(name, Buffer.from(y.data.buffer));
    session.dispose();
  }
  return all;
}

const alone = await results(1, (run) => run());

for (const [threads, options] of [
  [2, {}],
  [5, {}],
  [3, { signal: new AbortController().signal }],
]) {
  test(`${threads} threads give the bits of one${options.signal ? ", in slices" : ""}`, async () => {
    const shared = await results(threads, runShared, options);
    assert.deepEqual(
      Object.keys(CASES).filter((name) => !shared.get(name).equals(alone.get(name))),
      [],
    );
  });
}
