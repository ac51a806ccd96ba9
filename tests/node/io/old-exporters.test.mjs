// What old exporters write and the standard no longer has, or never had. The expected values are
// onnxruntime-web 1.31's, with its optimiser off.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { loadOnnx, tensor, zeros } from "heddle";
import { failure } from "../support/helpers.mjs";
import { counting, expectElements, forEachRun, parse } from "../support/text-models.mjs";

describe("tf_half_pixel_for_nn", () => {
  const resize = (attributes, scale) => `roi = Constant <value = float[0] {}> ()
    scales = Constant <value = float[2] {1, ${scale}}> ()
    y = Resize <coordinate_transformation_mode = "tf_half_pixel_for_nn", ${attributes}> (x, roi, scales)`;

  for (const [attributes, doubled, shrunk] of [
    ['nearest_mode = "floor"', [1, 1, 2, 2, 3, 3, 4, 4], [1, 3]],
    ['mode = "nearest"', [1, 2, 2, 3, 3, 4, 4, 4], [2, 3]],
    ['nearest_mode = "round_prefer_ceil"', [1, 2, 2, 3, 3, 4, 4, 4], [2, 4]],
    ['nearest_mode = "ceil"', [2, 2, 3, 3, 4, 4, 4, 4], [2, 4]],
    ['mode = "linear"', [1.25, 1.75, 2.25, 2.75, 3.25, 3.75, 4, 4], [1.8333, 3.5]],
  ]) {
    test(attributes, async () => {
      await expectElements(resize(attributes, 2), 11, counting(1, 4), doubled);
      await expectElements(resize(attributes, 0.6), 11, counting(1, 4), shrunk);
    });
  }

  test("Keras's form is exported in a mode that the standard still has", async () => {
    const nodes = resize('nearest_mode = "floor"', 2);
    const graph = await loadOnnx(parse(`g (float[1,4] x) => (float[1,8] y) { ${nodes} }`, 11));
    assert.ok(!Buffer.from(await graph.toOnnx()).includes("tf_half_pixel_for_nn"));
  });
});

describe("experimental operators", () => {
  const squares = tensor(Float32Array.of(1, 4, 9, 16, 25, 36, 49, 64), [2, 2, 1, 2]);
  for (const [node, x, expected] of [
    ["Affine <alpha = 2.0, beta = 1.0>", counting(3), [3, 5, 7]],
    ["Affine", counting(3), [1, 2, 3]],
    ["Crop <border = [1, 0, 1, 2]>", counting(1, 1, 4, 4), [2, 3, 6, 7]],
    ["Crop <border = [1, 0, 0, 0], scale = [1, 2]>", counting(1, 1, 4, 4), [2, 3]],
    ["ImageScaler <scale = 0.5, bias = [1.0, 2.0]>", counting(1, 2, 1, 2), [1.5, 2, 3.5, 4]],
    ["ParametricSoftplus <alpha = 2.0, beta = 0.5>", counting(3), [1.9482, 2.6265, 3.4028]],
    ["Scale <scale = 2.0>", counting(3), [2, 4, 6]],
    ["ScaledTanh <alpha = 2.0, beta = 0.5>", counting(3), [0.9242, 1.5232, 1.8103]],
    [
      "MeanVarianceNormalization <across_channels = 1, normalize_variance = 1>",
      squares,
      [-1.1598, -1.0178, -0.7811, -0.4497, -0.0237, 0.4971, 1.1124, 1.8225],
    ],
    [
      "MeanVarianceNormalization <across_channels = 0, normalize_variance = 0>",
      squares,
      [-15.5, -12.5, -25.5, -18.5, 8.5, 19.5, 14.5, 29.5],
    ],
  ]) {
    test(node, () => expectElements(`y = ${node} (x)`, 7, x, expected));
  }

  test("DynamicSlice", async () => {
    const nodes = `one = Constant <value = int64[1] {1}> ()
      end = Constant <value = int64[1] {3}> ()
      y = DynamicSlice (x, one, end, one)`;
    await expectElements(nodes, 9, counting(2, 3), [2, 3, 5, 6]);
  });

  test("a Crop needs four borders", async () => {
    const model = parse("g (float[1,1,4,4] x) => (float[] y) { y = Crop <border = [1]> (x) }", 7);
    await assert.rejects(loadOnnx(model), failure("invalid-model", /Crop/, /border/));
  });
});

describe("invalid attributes", () => {
  for (const [attributes, expected] of [
    ['auto_pad = "", pads = [1, 0]', [2, 3, 4, 5]],
    ['auto_pad = "VALID", pads = [1, 1]', [3, 4, 5]],
    ['auto_pad = "SAME_UPPER", pads = [2, 0]', [2, 3, 4, 5, 5]],
  ]) {
    const node = `y = MaxPool <kernel_shape = [3], ${attributes}> (x)`;
    test(attributes, () => expectElements(node, 17, counting(1, 1, 5), expected));
  }

  for (const [op, expected] of [
    ["LayerNormalization", [-1.2247, 0, 3.6742]],
    ["SimplifiedLayerNormalization", [0.4629, 1.8516, 4.1662]],
  ]) {
    const nodes = `scale = Constant <value = float[3] {1, 2, 3}> ()
      y = ${op} <stash_type = 0> (x, scale)`;
    test(`${op} with stash_type = 0`, () => expectElements(nodes, 17, counting(1, 3), expected));
  }
});

describe("Concat", () => {
  const join = (a, b) =>
    parse(`g (float[${a}] a, float[${b}] b) => (float[] y, int64[2] shape) {
      y = Concat <axis = 0> (a, b)
      shape = Shape (y)
    }`);
  const [full, empty] = [counting(2, 2), zeros([0, 3])];
  const isFull = ({ y, shape }) => {
    assert.deepEqual(y, full);
    assert.deepEqual(shape.toArray(), [2n, 2n]);
  };

  for (const [ofFull, ofEmpty] of [
    ["2,2", "0,3"],
    ["2,2", "?,?"],
    ["2,?", "?,?"],
    ["?,?", "?,?"],
  ]) {
    test(`passes over an empty [${ofEmpty}] of other sizes, beside [${ofFull}]`, async () => {
      await forEachRun(join(ofFull, ofEmpty), { a: full, b: empty }, isFull);
      await forEachRun(join(ofEmpty, ofFull), { a: empty, b: full }, isFull);
    });
  }

  test("takes the first one's sizes if all are empty", async () => {
    await forEachRun(join("?,?", "?,?"), { a: empty, b: zeros([0, 2]) }, ({ y }) =>
      assert.deepEqual(y.shape, [0, 3]),
    );
  });

  test("refuses other sizes in an operand that would add rows", async () => {
    for (const b of [counting(1, 3), zeros([3, 0])]) {
      await assert.rejects(
        forEachRun(join("?,?", "?,?"), { a: full, b }),
        failure("shape-mismatch", /off the joined axis/),
      );
    }
  });
});
