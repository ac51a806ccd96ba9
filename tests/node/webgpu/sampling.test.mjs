// GridSample's shader against the CPU.

import { describe, it } from "node:test";
import { tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { checkOp, usePlainDevice } from "../support/gpu-checks.mjs";

const everyMode = ["nearest", "linear", "cubic"].flatMap((mode) =>
  ["zeros", "border", "reflection"].flatMap((padding_mode) =>
    [0, 1].map((align_corners) => ({ mode, padding_mode, align_corners })),
  ),
);

describe("GridSample on the GPU", { skip }, () => {
  usePlainDevice();

  it("samples in every mode, inside the image and far outside", async () => {
    const places = [-1000.3, -9, -1.25, -1, -0.5, 0, 0.25, 1, 1.1, 3, 77.7, NaN];
    const grid = tensor([places.map((y) => places.map((x) => [x, y]))]);
    for (const attributes of everyMode) {
      await checkOp(
        "GridSample",
        [
          [2, 3, 9, 14],
          [2, 11, 13, 2],
        ],
        attributes,
      );
      await checkOp("GridSample", [[1, 2, 4, 1], grid], attributes);
    }
  });

  it("samples lines and volumes", async () => {
    for (const mode of ["nearest", "linear", "cubic"]) {
      await checkOp(
        "GridSample",
        [
          [2, 3, 9],
          [2, 50, 1],
        ],
        { mode },
      );
      await checkOp(
        "GridSample",
        [
          [2, 2, 4, 5, 6],
          [2, 3, 7, 5, 3],
        ],
        { mode },
      );
    }
  });

  it("weighs pixels as exactly in a wide image as in a narrow one", async () => {
    await checkOp("GridSample", [
      [1, 1, 2, 30_001],
      [1, 20, 20, 2],
    ]);
  });
});
