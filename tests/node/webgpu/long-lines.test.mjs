// Reductions and TopK over lines that are cut into parts for several workgroups.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { randn, tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { check, checkExactly, ints, usePlainDevice } from "../support/gpu-checks.mjs";
import { onGpu } from "../support/gpu-sessions.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";

/** Random whole numbers near zero, so that many are equal and their sums are exact. */
const coarse = (shape, spread = 3) =>
  tensor(
    randn(shape).data.map((x) => Math.round(x * spread)),
    shape,
  );

const topK = (b, x, k, attributes) => b.op("TopK", [x, ints([k])], attributes, { outputs: 2 });

describe("long lines on the GPU", { skip }, () => {
  usePlainDevice();

  const layouts = [
    [[2, 50_021], 1],
    [[3001, 5], 0],
    [[2, 1500, 19], 1],
  ];

  it("are reduced in parts", async () => {
    for (const [shape, axis] of layouts) {
      await checkExactly({ x: coarse(shape) }, (b, { x }) => [
        ...["ReduceSum", "ReduceMax", "ReduceMin"].flatMap((op) => b.op(op, [x, ints([axis])])),
        b.reduceSum(x),
        ...["ArgMax", "ArgMin"].flatMap((op) =>
          [0, 1].flatMap((last) => b.op(op, [x], { axis, select_last_index: last })),
        ),
      ]);
      await check({ x: randn(shape) }, (b, { x }) => [
        b.reduceMean(b.add(x, 5), { axes: [axis] }),
        b.mul(b.softmax(x, { axis }), 1e4),
        b.logSoftmax(x, { axis }),
      ]);
    }
    await checkExactly({ x: coarse([40, 3, 500]) }, (b, { x }) => b.reduceSum(x, { axes: [0, 2] }));
  });

  it("have running sums, and exact sums of integers", async () => {
    for (const [shape, axis] of [...layouts, [[300, 7], 1]]) {
      const x = coarse(shape);
      const wide = BigInt64Array.from(x.data, (n) => BigInt(n) * 3n ** 29n);
      const feeds = {
        x,
        narrow: tensor(Int32Array.from(x.data), shape),
        wide: tensor(wide, shape),
      };
      await checkExactly(feeds, (b, inputs) =>
        Object.values(inputs).flatMap((each) => [
          b.reduceSum(each, { axes: [axis] }),
          ...b.op("CumSum", [each, ints([axis], [])], { exclusive: axis, reverse: 1 - axis }),
        ]),
      );
    }
    const factors = tensor([0, ...new Array(99).fill(1e30)]);
    await checkExactly({ factors }, (b, { factors }) => b.op("CumProd", [factors, ints([0], [])]));
  });

  it("may have parts that are masked out, and a NaN in any part", async () => {
    const x = randn([3, 20_000]);
    x.data.fill(-Infinity, 0, 19_990).fill(-Infinity, 20_000, 40_000).fill(NaN, 55_555, 55_556);
    await check({ x }, (b, { x }) => [
      b.softmax(x),
      b.logSoftmax(x),
      b.reduceMax(x, { axes: [1] }),
      b.op("ArgMax", [x], { axis: 1 })[0],
    ]);
  });

  it("give a sum of a million elements to hundreds of workgroups", async (t) => {
    const session = await sessionOf(
      { x: floats(1e6) },
      (b, { x }) => ({ y: b.reduceSum(x) }),
      onGpu,
    );
    const { mock } = t.mock.method(GPUComputePassEncoder.prototype, "dispatchWorkgroups");
    const { y } = await session.run({ x: tensor(new Float32Array(1e6).fill(2)) });
    assert.equal(y.data[0], 2e6);
    assert.ok(mock.calls[0].arguments[0] >= 200);
  });

  it("give their top k, the first of equals first", async () => {
    for (const [shape, axis, k] of [
      [[1, 150_000], 1, 300],
      [[2, 8400], 1, 300],
      [[17_000], 0, 17_000],
      [[2, 1025, 3], 1, 1],
      [[3, 1024], 1, 1024],
      [[700, 6], 1, 2],
      [[5, 1], 1, 1],
    ]) {
      await checkExactly({ x: coarse(shape, 100) }, (b, { x }) =>
        [0, 1].flatMap((largest) => topK(b, x, k, { axis, largest })),
      );
    }
  });

  it("rank NaN above infinity, and both zeros alike", async () => {
    const values = [0, NaN, -Infinity, -0, Infinity, -NaN, 1];
    const x = tensor(Array.from({ length: 2100 }, (_, i) => values[i % values.length]));
    await checkExactly({ x }, (b, { x }) =>
      [0, 1].map((largest) => topK(b, x, 2100, { largest })[1]),
    );
  });
});
