// The GPU gives what the CPU does where sizes do not divide evenly.

import { describe, test } from "node:test";
import { randn, tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { check, checkOp, usePlainDevice } from "../support/gpu-checks.mjs";

describe("uneven sizes on a GPU", { skip }, () => {
  usePlainDevice();
  const feeds = { x: randn([1, 4, 5, 7]) };

  test("resizes", async () => {
    for (const mode of ["align_corners", "tf_half_pixel_for_nn"]) {
      const attributes = { mode: "linear", coordinate_transformation_mode: mode };
      await check(feeds, (b, { x }) =>
        b.op("Resize", [x, null, tensor([1, 1, 1.5, 0.5])], attributes),
      );
    }
    await check(feeds, (b, { x }) => b.resample2d(x, { mode: "linear", scales: [1.5, 0.5] }));
  });

  test("pools", async () => {
    for (const op of ["MaxPool", "AveragePool", "LpPool"]) {
      const window = { kernel_shape: [3, 3], strides: [2, 2] };
      await checkOp(op, [[1, 4, 4, 6]], { ...window, auto_pad: "VALID", ceil_mode: 1 });
      await checkOp(op, [[1, 4, 2, 6]], window);
    }
    const window = { windowDimensions: [3, 3], strides: [3, 3], padding: [1, 1, 1, 1] };
    await check(feeds, (b, { x }) => b.maxPool2d(x, { ...window, outputShapeRounding: "ceil" }));
  });

  test("Concat with an empty operand of other sizes", async () => {
    const shapes = [
      [0, 3],
      [2, 2],
    ];
    await checkOp("Concat", [...shapes, ...shapes], { axis: 0 });
  });
});
