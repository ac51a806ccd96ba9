// The shaders of quantised models against the CPU.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { randn, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { skip } from "../support/gpu.mjs";
import {
  bytes,
  checkExactly,
  checkOp,
  ints,
  runOnBoth,
  usePlainDevice,
} from "../support/gpu-checks.mjs";
import { onGpu } from "../support/gpu-sessions.mjs";
import { failure, sessionOf } from "../support/helpers.mjs";

const contrib = { domain: "com.microsoft" };
const count = (shape) => shape.reduce((a, b) => a * b, 1);
const halfBytes = (dtype, ...shape) => tensor(bytes(count(shape) / 2).data, shape, dtype);

describe("quantisation on the GPU", { skip }, () => {
  usePlainDevice();

  it("fills words with integers of each width, across rows and blocks", async () => {
    for (const dtype of ["int4", "uint4", "int8", "uint8", "int16", "uint16"]) {
      const feeds = { x: randn([3, 7, 5]), each: randn([7]), blocks: randn([3, 4, 5]) };
      await checkExactly(feeds, (b, { x, each, blocks }) => {
        const output_dtype = { int4: 22, uint4: 21, int8: 3, uint8: 2, int16: 5, uint16: 4 }[dtype];
        return [
          b.op("QuantizeLinear", [x, tensor(1e-4)], { output_dtype }),
          b.op("QuantizeLinear", [x, each], { output_dtype }),
          b.op("QuantizeLinear", [x, blocks], { output_dtype, block_size: 2 }),
        ].flat();
      });
    }
  });

  it("chooses the CPU's scale and zero point", async () => {
    const tame = [[1], [3, 7], [16_383], [70_001]].map((shape) => randn(shape));
    const odd = [[0, 0], [1, 2, 3], [-1, -2], [1, NaN], []].map((values) => tensor(values));
    for (const x of [...tame, ...odd]) {
      const quantize = (b, { x }) => b.op("DynamicQuantizeLinear", [x], {}, { outputs: 3 });
      // Every number must agree, but a GPU may give a NaN other bits.
      assertSameResults(...(await runOnBoth({ x }, quantize)), 0);
    }
  });

  it("gathers from tables that are quantised in blocks", async () => {
    const indices = ints([4, -1, 0, 2, 2, -5], [2, 3]);
    for (const [table, scales, zeros, attributes] of [
      [bytes(5, 24), [5, 3], null, {}],
      [bytes(5, 24), [5, 3], bytes(5, 2), {}],
      [bytes(5, 40), [5, 3], bytes(5, 3), { bits: 8 }],
      [bytes(5, 20), [5, 5], bytes(5, 2), { bits: 2 }],
      [halfBytes("int4", 6, 35), [6, 3], halfBytes("int4", 6, 3), {}],
      [halfBytes("uint4", 20, 5, 3), [2, 5, 3], null, { gather_axis: 1, quantize_axis: 0 }],
    ]) {
      const operands = [table, indices, scales, zeros];
      await checkOp("GatherBlockQuantized", operands, { block_size: 16, ...attributes }, contrib);
    }
    await checkExactly({ indices, scales: randn([5, 1]) }, (b, { indices, scales }) =>
      b.op("GatherBlockQuantized", [bytes(5, 64), indices, b.cast(scales, "float16")], {}, contrib),
    );
  });

  it("reports an index that is past such a table", async () => {
    const session = await sessionOf(
      { ids: { dtype: "int64", shape: [2] } },
      (b, { ids }) => ({
        y: b.op("GatherBlockQuantized", [bytes(5, 64), ids, randn([5, 1])], {}, contrib)[0],
      }),
      onGpu,
    );
    await assert.rejects(
      session.run({ ids: ints([0, 5]) }),
      failure("invalid-argument", /GatherBlockQuantized/, /index 5/),
    );
    await session.run({ ids: ints([0, 4]) });
  });
});
