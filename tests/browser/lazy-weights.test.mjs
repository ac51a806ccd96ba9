// Weights that go from a download to the GPU, in a page and in a worker.
// tests/node/webgpu/lazy-weights.test.mjs has the rest.

import assert from "node:assert/strict";
import { test } from "node:test";
import { site, withPage } from "./support.mjs";

/** Runs in the page: gives the last row of a matrix that counts up, and is large enough to be lazy. */
async function lastRow(options) {
  const { GraphBuilder, init, Session, tensor } = await import("/heddle/index.js");
  await init();
  const size = 256;
  const weights = tensor(Float32Array.from(Array(size * size).keys()), [size, size]);
  const b = new GraphBuilder();
  const y = b.matmul(b.input("x", { dtype: "float32", shape: [size] }), weights);
  const session = await Session.create(new Blob([await b.build({ y }).toOnnx()]), options);
  const results = await session.run({ x: tensor(new Float32Array(size).with(-1, 1)) });
  session.dispose();
  return [...results.y.data];
}

test("a model's files stay open until its weights are on the device", () =>
  withPage(site(), async (page) => {
    const expected = Array.from({ length: 256 }, (_, i) => 255 * 256 + i);
    for (const worker of [false, true]) {
      for (const device of ["webgpu", "auto"]) {
        assert.deepEqual(await page.evaluate(lastRow, { device, worker }), expected);
      }
    }
  }));
