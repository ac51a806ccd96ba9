// Inputs on which other runtimes have given wrong answers. Each runs with the optimiser on and off,
// on operands that are fed, so that nothing is folded away.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { failure, floats, sessionOf } from "../support/helpers.mjs";

const int64s = (...values) => tensor(BigInt64Array.from(values, BigInt));
const [INT32, BOOL] = [6, 9];

/** Calls `check` with a run of the result that `body(op, inputs)` builds. */
async function eachRun(feeds, body, check) {
  const specs = Object.entries(feeds).map(([name, { dtype, shape }]) => [name, { dtype, shape }]);
  const build = (b, inputs) => ({ y: body((...node) => b.op(...node)[0], inputs) });
  for (const optimize of [true, false]) {
    const session = await sessionOf(Object.fromEntries(specs), build, { optimize });
    await check(session.run(feeds).finally(() => session.dispose()));
  }
}

const gives = (feeds, body, expected, tolerance = 0) =>
  eachRun(feeds, body, async (run) => {
    const { y } = await run;
    const close = (value, i) => (Math.abs(value - expected[i]) <= tolerance ? expected[i] : value);
    assert.deepEqual([y.toArray()].flat(Infinity).map(Number).map(close), expected);
  });

function spelledLayerNorm(op, x, keepdims) {
  const mean = (value) => op("ReduceMean", [value, int64s(-1)], { keepdims });
  const centred = op("Sub", [x, mean(x)]);
  return op("Div", [centred, op("Sqrt", [op("Add", [mean(op("Pow", [centred, 2])), 1e-5])])]);
}

test("zero padding is not a pool's own padding", () =>
  gives(
    { x: tensor([[[-1, -2]]]) },
    (op, { x }) =>
      op("MaxPool", [op("Pad", [x, int64s(0, 0, 1, 0, 0, 1)])], {
        kernel_shape: [2],
        strides: [2],
      }),
    [0, 0],
  ));

test("a chain like a layer norm, but with keepdims=0, gives what it says", () =>
  // The rows' means, 2 and 6, go across the columns. The mean squares are then 5 and 4.
  gives(
    { x: tensor(Float32Array.of(1, 3, 4, 8), [2, 2]) },
    (op, { x }) => spelledLayerNorm(op, x, 0),
    [-1 / Math.sqrt(5), -3 / 2, 2 / Math.sqrt(5), 2 / 2],
    1e-4,
  ));

test("a layer norm spelled out in float16 is computed in float32", () =>
  // Each square is far above the largest float16.
  gives(
    { x: tensor([[800, -800, 800, -800]], undefined, "float16") },
    (op, { x }) => spelledLayerNorm(op, x, 1),
    [1, -1, 1, -1],
  ));

test("a lossy cast is not merged away", () =>
  gives(
    { x: tensor([-0.2, -1.2]) },
    (op, { x }) => op("Cast", [op("Cast", [x], { to: INT32 })], { to: BOOL }),
    [0, 1],
  ));

test("an empty matrix times a vector is empty", () =>
  eachRun(
    { a: tensor(new Float32Array(0), [0, 2]), v: tensor([1, 2]) },
    (op, { a, v }) => op("MatMul", [a, v]),
    async (run) => assert.deepEqual((await run).y.shape, [0]),
  ));

test("a NaN is the maximum wherever it stands", () => {
  const size = 37;
  const rows = Array.from({ length: size }, (_, row) =>
    Array.from({ length: size }, (_, column) => (row === column ? Number.NaN : column)),
  );
  const along = (axis) =>
    gives(
      { x: tensor(rows) },
      (op, { x }) => op("ReduceMax", [x, int64s(axis)]),
      Array(size).fill(Number.NaN),
    );
  return Promise.all([0, 1].map(along));
});

test("what ceil_mode adds to a window is not counted as padding", () =>
  gives(
    { x: tensor([[[1, 2, 3, 4, 5]]]) },
    (op, { x }) =>
      op("AveragePool", [x], {
        kernel_shape: [2],
        strides: [2],
        ceil_mode: 1,
        count_include_pad: 1,
      }),
    [1.5, 3.5, 5],
  ));

test("a backward slice that ends at the largest int64 runs to the start", () =>
  gives(
    { x: tensor([1, 2, 3]), end: int64s(2n ** 63n - 1n) },
    (op, { x, end }) => op("Slice", [x, int64s(-1), end, int64s(0), int64s(-1)]),
    [3, 2, 1],
  ));

test("an index is checked even if the slice that it picks is empty", async () => {
  const x = tensor(new Float32Array(0), [3, 0]);
  const updates = tensor(new Float32Array(0), [1, 0]);
  const bodies = [
    (op, { x, at }) => op("Gather", [x, at]),
    (op, { x, at }) => op("GatherND", [x, at]),
    (op, { x, at, updates }) => op("ScatterND", [x, at, updates]),
  ];
  for (const body of bodies) {
    await gives({ x, updates, at: tensor([[2]], undefined, "int32") }, body, []);
    await eachRun({ x, updates, at: tensor([[3]], undefined, "int32") }, body, (run) =>
      assert.rejects(run, failure("invalid-argument", /index 3 is out of range/)),
    );
  }
});

test("a loss refuses a target that is neither a class nor ignored", async () => {
  const x = tensor(Float32Array.of(-1, -2, -3, -4), [2, 2]);
  const loss = (name, attributes) => (op, inputs) => op(name, [inputs.x, inputs.t], attributes);
  for (const name of ["NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"]) {
    for (const target of [-1, 2]) {
      await eachRun({ x, t: int64s(0, target) }, loss(name), (run) =>
        assert.rejects(run, failure("invalid-argument", RegExp(name), RegExp(`target ${target} `))),
      );
    }
  }
  await gives(
    { x, t: int64s(1, -1) },
    loss("NegativeLogLikelihoodLoss", { ignore_index: -1 }),
    [2],
  );
});

for (const dtype of ["uint2", "int4", "float4e2m1"]) {
  test(`a Transpose of ${dtype} stays before the cast that packs its elements`, async () => {
    const session = await sessionOf({ x: floats(2, 3) }, (b, { x }) => ({
      y: b.transpose(b.cast(x, dtype)),
    }));
    const { y } = await session.run({ x: tensor([1, 1, 0, 0, 1, 0], [2, 3]) });
    assert.deepEqual(
      [y.shape, y.toArray().flat()],
      [
        [3, 2],
        [1, 0, 1, 1, 0, 0],
      ],
    );
  });
}

// The expected values are those of PyTorch's max_unpool2d, and of ONNX Runtime.
test("MaxUnpool puts each maximum back where a pool of an odd size found it", () => {
  const feeds = { x: tensor([[[[5, 6]], [[7, 8]]]]), at: tensor([[[[6n, 3n]], [[15n, 23n]]]]) };
  const window = { kernel_shape: [2, 2], strides: [2, 2] };
  const expected = Object.assign(Array(30).fill(0), { 6: 5, 3: 6, 15: 7, 23: 8 });
  const unpool = (op, { x, at }) => op("MaxUnpool", [x, at, int64s(1, 2, 3, 5)], window);
  return gives(feeds, unpool, expected);
});

test("sizes that depend on data must fit, in a composite and in a node read for its shape", async () => {
  const bodies = [
    (op, few, many) => op("PRelu", [few, many]),
    (op, few, many) => op("LayerNormalization", [few, many]),
    (op, few, many) => op("Shape", [op("Add", [op("Concat", [few, few], { axis: 0 }), many])]),
  ];
  for (const body of bodies) {
    const build = (op, { x, few, many }) =>
      body(op, op("Compress", [x, few]), op("Compress", [x, many]));
    const [x, few] = [tensor([1, 2, 3]), tensor([true, false, false])];
    await eachRun({ x, few, many: few }, build, (run) => assert.doesNotReject(run));
    await eachRun({ x, few, many: tensor([true, true, true]) }, build, (run) =>
      assert.rejects(run, failure("shape-mismatch", /PRelu|LayerNormalization|Add/, /broadcast/)),
    );
  }
});
