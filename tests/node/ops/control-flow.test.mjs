// Subgraphs, sequences and unknown ranks, in forms that exporters write and the node suite lacks.
// Each model runs with the optimiser on, with it off, and after export.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadOnnx, Session, tensor } from "heddle";
import { python } from "../support/helpers.mjs";
import { parse } from "../support/text-models.mjs";

/** Each run is the feeds, and the nested arrays that the output `y` must hold. */
async function expectRuns(model, ...runs) {
  const exported = await (await loadOnnx(model)).toOnnx();
  for (const [source, optimize] of [
    [model, true],
    [model, false],
    [exported, true],
  ]) {
    const session = await Session.create(source, { optimize });
    for (const [feeds, expected] of runs) {
      assert.deepEqual((await session.run(feeds)).y.toArray(), expected);
    }
    session.dispose();
  }
  return exported;
}

/** The declared shapes of the outputs of the body of a Loop or Scan, if onnx.checker accepts it. */
function checkedBodyShapes(model) {
  const script = `import sys, onnx
model = onnx.load_from_string(bytes.fromhex(sys.argv[1]))
onnx.checker.check_model(model, full_check=True)
owner = next(node for node in model.graph.node if node.op_type in ("Loop", "Scan"))
body = onnx.helper.get_node_attr_value(owner, "body")
print([[dim.dim_value for dim in value.type.tensor_type.shape.dim] for value in body.output])`;
  return JSON.parse(python("-c", script, Buffer.from(model).toString("hex")));
}

const int64 = (value) => tensor(value, undefined, "int64");
const bool = (value) => tensor(value, undefined, "bool");
const matrix = [
  [1, 2],
  [3, 4],
];
const x = tensor(matrix);

test("PyTorch's unbind, a split of 1 without keepdims, drops the axis", () =>
  expectRuns(
    parse(`g (float[n, 2] x) => (float[2] y) <int64 one = {1}> {
      rows = SplitToSequence <keepdims = 0> (x, one)
      y = SequenceAt (rows, one)
    }`),
    [{ x }, [3, 4]],
  ));

test("a loop's iteration and condition may be vectors of one element", async () => {
  const exported = await expectRuns(
    parse(`g (int64[1] n, bool[1] go, float[2, 2] x) => (float[?, 1, 2] y) {
      y = Loop (n, go) <body = b (int64[1] i, bool[1] c) => (bool[1] d, float[1, 2] row) {
        d = Identity (c)
        row = Gather (x, i)
      }>
    }`),
    [{ n: int64([2]), go: bool([true]), x }, [[[1, 2]], [[3, 4]]]],
    [{ n: int64([2]), go: bool([false]), x }, []],
  );
  assert.deepEqual(checkedBodyShapes(exported).at(-1), [1, 2]);
});

test("an export declares the sizes of a stacked value that no iteration changes", async () => {
  const exported = await expectRuns(
    parse(`g (int64 n, float[2, 2] x) => (float[?, 2] last, float[?, ?, 2] y) {
      last, y = Loop (n, "", x) <body = b (int64 i, bool c, float[?, 2] v)
          => (bool c, float[?, 2] grown, float[?, 2] item) {
        grown = Concat <axis = 0> (v, x)
        item = Identity (v)
      }>
    }`),
    [{ n: int64(1), x }, [matrix]],
  );
  assert.deepEqual(checkedBodyShapes(exported).at(-1), [0, 2]);
});

test("an export declares the shapes that a Scan's body gives", async () => {
  const model = parse(`g (float[n, 2] x) => (float[n, 2] y) {
    y = Scan (x) <num_scan_inputs = 1, body = b (float[2] row) => (float[2] z) { z = Neg (row) }>
  }`);
  assert.deepEqual(checkedBodyShapes(await (await loadOnnx(model)).toOnnx()), [[2]]);
});

test("an inner name hides an outer one, at any depth", () =>
  expectRuns(
    parse(`g (int64 n, float x) => (float y) {
      start = Neg (x)
      y = Loop (n, "", start) <body = outer (int64 n, bool c, float x) => (bool c, float next) {
        next = Loop (n, c, x) <body = inner (int64 i, bool c, float x) => (bool c, float twice) {
          twice = Add (x, x)
        }>
      }>
    }`),
    [{ n: int64(3), x: tensor(1) }, -8],
    [{ n: int64(0), x: tensor(1) }, -1],
  ));

test("an old Softmax follows a carried value whose rank changes", () =>
  expectRuns(
    parse(
      `g (int64 n, float[2, 2] x) => (float[] y) {
        y = Loop (n, "", x) <body = b (int64 i, bool c, float[] v) => (bool c, float[] higher) {
          weights = Softmax <axis = 1> (v)
          higher = Unsqueeze <axes = [0]> (weights)
        }>
      }`,
      11,
    ),
    [
      { n: int64(2), x: tensor(new Float32Array(4), [2, 2]) },
      [
        [
          [
            [0.25, 0.25],
            [0.25, 0.25],
          ],
        ],
      ],
    ],
  ));

test("a merged decoder takes either branch, each with weights of its own", () =>
  expectRuns(
    parse(`g (bool[1] cached, float[s, 2] x, float[p, 2] past) => (float[t, 2] y) {
      y = If (cached) <
        then_branch = later () => (float[t, 2] keys) <float[2, 2] w = {0, 1, 1, 0}> {
          key = MatMul (x, w)
          keys = Concat <axis = 0> (past, key)
        },
        else_branch = first () => (float[s, 2] keys) <float[2, 2] w = {2, 0, 0, 2}> {
          keys = MatMul (x, w)
        }>
    }`),
    [
      { cached: bool([false]), x, past: tensor(new Float32Array(0), [0, 2]) },
      [
        [2, 4],
        [6, 8],
      ],
    ],
    [{ cached: bool([true]), x: tensor([[5, 6]]), past: x }, [...matrix, [6, 5]]],
  ));

test("Scan stacks along any axis what has no known rank", () =>
  expectRuns(
    parse(`g (float[] x) => (float[] y) {
      y = Scan (x) <num_scan_inputs = 1, scan_output_axes = [-1],
          body = b (float[] row) => (float[] negated) { negated = Neg (row) }>
    }`),
    [
      { x },
      [
        [-1, -3],
        [-2, -4],
      ],
    ],
  ));

test("quantised operators take a value of unknown rank", () =>
  expectRuns(
    parse(`g (float[] x) => (float[] y)
        <float half = {0.5}, uint8 zero = {0}, uint8[2, 1] w = {2, 4}> {
      bytes = QuantizeLinear (x, half, zero)
      real = DequantizeLinear (bytes, half, zero)
      again = com.microsoft.QuantizeLinear (real, half, zero)
      y = com.microsoft.QGemm (again, half, zero, w, half, zero)
    }`),
    [{ x }, [[5], [11]]],
  ));
