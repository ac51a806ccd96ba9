// Where resizes sample and where pools put their windows, when sizes do not divide evenly.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { tensor } from "heddle";
import { failure, floats, sessionOf } from "../support/helpers.mjs";
import { assertClose } from "../support/nn.mjs";
import { counting, expectElements } from "../support/text-models.mjs";

/** Checks what `body` makes of `x`, for fixed sizes and for free ones. */
async function expectBuilt(x, body, expected) {
  for (const shape of [x.shape, x.shape.map(() => null)]) {
    const session = await sessionOf({ x: floats(...shape) }, (b, { x }) => ({ y: body(b, x) }));
    const { y } = await session.run({ x });
    assert.deepEqual(y.shape, tensor(expected).shape);
    assertClose(y.toArray(), expected);
    session.dispose();
  }
}

describe("as in ONNX Runtime", () => {
  for (const mode of ["align_corners", "tf_crop_and_resize"]) {
    test(`${mode} ends on the last element, whatever the scale`, async () => {
      const resize = (scale) => `roi = Constant <value_floats = [0.0, 0.0, 1.0, 1.0]> ()
        scales = Constant <value_floats = [1.0, ${scale}]> ()
        y = Resize <mode = "linear", coordinate_transformation_mode = "${mode}"> (x, roi, scales)`;
      await expectElements(resize(0.5), 17, counting(1, 7), [1, 4, 7]);
      await expectElements(resize(1.1), 17, counting(1, 7), [1, 2, 3, 4, 5, 6, 7]);
    });
  }

  for (const [op, attributes, roundedUp, overhung] of [
    ["MaxPool", "", [2, 4, 5], [2]],
    ["AveragePool", "", [1.5, 3.5, 5], [1.5]],
    ["AveragePool", "count_include_pad = 1,", [1.5, 3.5, 5], [1.5]],
    ["LpPool", "p = 1,", [3, 7, 5], [3]],
  ]) {
    const pool = (window) => `y = ${op} <${attributes} strides = [2], ${window}> (x)`;

    test(`${op} ${attributes} rounds up with VALID padding too`, async () => {
      const window = 'kernel_shape = [2], auto_pad = "VALID", ceil_mode = 1';
      await expectElements(pool(window), 19, counting(1, 1, 5), roundedUp);
    });

    test(`${op} ${attributes} may overhang its input by less than a stride`, async () => {
      await expectElements(pool("kernel_shape = [3]"), 19, counting(1, 1, 2), overhung);
    });
  }

  test("a window that overhangs by a whole stride is refused", async () => {
    const pool = "y = MaxPool <kernel_shape = [3], strides = [2]> (x)";
    await assert.rejects(
      expectElements(pool, 19, counting(1, 1, 1)),
      failure("shape-mismatch", /at least 2/),
    );
  });

  test("the gradient of an overhanging average is shared by the elements that it has", async () => {
    const gradient = (b, x) => {
      const y = b.op("AveragePool", [x], { kernel_shape: [3], strides: [2] })[0];
      return b.gradients(b.reduceSum(y), [x])[0];
    };
    await expectBuilt(counting(1, 1, 2), gradient, [[[0.5, 0.5]]]);
  });
});

describe("as in WebNN", () => {
  // The specification's formula, which PyTorch's `interpolate` follows when it is given sizes.
  test("resample2d samples by the ratio of the rounded sizes", async () => {
    const halve = (mode) => (b, x) => b.resample2d(x, { mode, scales: [1, 0.5] });
    await expectBuilt(counting(1, 1, 1, 7), halve("linear"), [[[[5 / 3, 4, 19 / 3]]]]);
    await expectBuilt(counting(1, 1, 1, 7), halve("nearest-neighbor"), [[[[2, 4, 6]]]]);
  });

  test("resample2d makes 7 elements of 10 at a scale of 0.7", async () => {
    const shrink = (b, x) => b.resample2d(x, { scales: [1, 0.7] });
    await expectBuilt(counting(1, 1, 1, 10), shrink, [[[[1, 3, 4, 5, 7, 8, 10]]]]);
  });

  test("resample2d refuses a negative scale", async () => {
    const mirror = (b, x) => b.resample2d(x, { scales: [1, -0.5] });
    await assert.rejects(
      expectBuilt(counting(1, 1, 2, 2), mirror),
      failure("invalid-argument", /positive/),
    );
  });

  test("rounding up keeps a last window that holds no element", async () => {
    const window = { windowDimensions: [3, 3], strides: [3, 3], padding: [1, 1, 1, 1] };
    const pool = (method, options) => (b, x) => b[method](x, { ...window, ...options });
    const grid = (a, b, c, d) => [
      [
        [
          [a, b, 0],
          [c, d, 0],
          [0, 0, 0],
        ],
      ],
    ];
    const x = counting(1, 1, 5, 5);
    const up = { outputShapeRounding: "ceil" };
    await expectBuilt(x, pool("maxPool2d", up), grid(7, 10, 22, 25));
    await expectBuilt(x, pool("averagePool2d", up), grid(4, 6.5, 16.5, 19));

    const sized = await sessionOf({ x: floats(1, 1, 5, 5) }, (b, { x }) => ({
      y: pool("maxPool2d", { outputSizes: [3, 3] })(b, x),
    }));
    assert.deepEqual(sized.runSync({ x }).y.toArray(), grid(7, 10, 22, 25));
  });

  test("rounding up adds no window where the last one starts inside", async () => {
    const options = { windowDimensions: [1, 1], strides: [1, 2], outputShapeRounding: "ceil" };
    const pool = (b, x) => b.maxPool2d(x, options);
    await expectBuilt(counting(1, 1, 1, 3), pool, [[[[1, 3]]]]);
    await expectBuilt(counting(1, 1, 1, 4), pool, [[[[1, 3, 0]]]]);
  });
});
