// Every entry of the table of variants against the CPU. A device chooses among them by the sizes at
// hand, so here each is forced in turn, on sizes that cross the edges of its tiles.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { init, randn, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { openGpu, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { bytes, check, checkOp, runOnBoth } from "../support/gpu-checks.mjs";
import { doubler } from "../support/gpu-sessions.mjs";
import { titleOf, VARIANTS } from "../support/gpu-variants.mjs";

// This toggle offers subgroup matrices, where the adapter has them.
const gpu = !skip && (await openGpu("allow_unsafe_apis"));

/** Starts afresh with some variants changed, and gives those that the device would have had. */
async function startWith(changes) {
  await shutdown();
  let own;
  gpu[VARIANTS] = (chosen) => {
    own = chosen;
    return { ...chosen, ...changes };
  };
  await init({ gpu });
  await doubler();
  return own;
}

const table = skip ? { productTiles: [], matrixTiles: [] } : await startWith({});

const CONTRIB = { domain: "com.microsoft" };

/** One node for each way in which a tile is loaded and stored. `random` makes the weights. */
function products(b, { x, odd, image }, random) {
  return [
    b.tanh(b.add(b.matmul(x, random(72, 140)), random(140))),
    b.matmul(b.transpose(x), x),
    b.matmul(odd, b.transpose(odd, { permutation: [0, 2, 1] })),
    b.op(
      "MatMulNBits",
      [x, bytes(1400, 3, 16), random(1400 * 3)],
      { K: 72, N: 1400, bits: 4, block_size: 32 },
      CONTRIB,
    )[0],
    b.op("Conv", [image, random(68, 12, 3, 2), random(68)], { pads: [1, 0, 2, 1] })[0],
    b.op("ConvTranspose", [image, random(12, 40, 3, 3)], { strides: [2, 2] })[0],
  ];
}

const factors = (dtype) => ({
  x: randn([132, 72], dtype),
  odd: randn([2, 67, 41], dtype),
  image: randn([2, 12, 12, 12], dtype),
});

describe("variants", { skip }, () => {
  after(shutdown);

  for (const [i, tile] of table.productTiles.entries()) {
    const parts = i % 2 === 0 ? 1 : 3;
    it(`multiply in tiles of ${titleOf(tile)}, in ${parts} parts`, async () => {
      await startWith({ productTiles: [tile], productParts: [parts] });
      await check(factors("float32"), (b, inputs) =>
        products(b, inputs, (...shape) => randn(shape)),
      );
    });
  }

  for (const [i, tile] of table.matrixTiles.entries()) {
    it(`multiply float16 on subgroup matrices, in tiles of ${titleOf(tile)}`, async (t) => {
      await startWith({ matrixTiles: [tile], productParts: [1 + i] });
      const compile = t.mock.method(GPUDevice.prototype, "createShaderModule");
      const body = (b, inputs) => products(b, inputs, (...shape) => randn(shape, "float16"));
      assertSameResults(
        ...(await runOnBoth(factors("float16"), body, { precision: "fast" })),
        2e-3,
      );
      const sources = compile.mock.calls.map((call) => call.arguments[0].code);
      assert.ok(sources.filter((code) => code.includes("subgroup_matrix")).length >= 5);
    });
  }

  it("cut a dispatch with much work into pieces, each of which is done once", async () => {
    const feeds = { ...factors("float32"), updates: randn([70_000]) };
    const rows = tensor(BigInt64Array.from({ length: 70_000 }, (_, i) => BigInt(i % 7000)));
    const body = (b, inputs) => [
      ...products(b, inputs, (...shape) => randn(shape)),
      b.op("ScatterElements", [randn([7000]), rows, inputs.updates], { reduction: "add" })[0],
    ];
    const counts = [];
    for (const dispatchWork of [table.dispatchWork, 50_000]) {
      await startWith({ dispatchWork });
      counts.push((await countGpuCalls(() => check(feeds, body))).dispatches);
    }
    assert.ok(counts[1] > 3 * counts[0], `${counts}`);
  });

  it("cut a pool by the taps of its windows", async () => {
    await startWith({ dispatchWork: 50_000 });
    const dispatchesFor = async (side) => {
      const body = (b, { x }) =>
        b.op("MaxPool", [x], { kernel_shape: [side, side], auto_pad: "SAME_UPPER" });
      return (await countGpuCalls(() => check({ x: randn([1, 4, 32, 32]) }, body))).dispatches;
    };
    assert.ok((await dispatchesFor(13)) > 8 * (await dispatchesFor(3)));
  });

  for (const subgroupSize of new Set([1, table.subgroupSize])) {
    it(`reduce with subgroups of ${subgroupSize}`, async () => {
      await startWith({ subgroupSize });
      for (const shape of [
        [3, 2000],
        [300, 7],
        [130, 130],
      ]) {
        await check({ x: randn(shape) }, (b, { x }) => [
          ...[0, 1].map((axis) => b.softmax(x, { axis })),
          b.op("ArgMax", [b.floor(x)], { axis: 1 })[0],
          b.layerNorm(x, { scale: randn([shape[1]]), bias: randn([shape[1]]) }),
        ]);
      }
    });

    it(`multiply a few rows with subgroups of ${subgroupSize}`, async () => {
      await startWith({ subgroupSize });
      await check({ x: randn([3, 1100]), odd: randn([1, 75]) }, (b, { x, odd }) => [
        b.matmul(x, randn([1100, 24])),
        b.matmul(x, b.transpose(x)),
        b.matmul(odd, randn([75, 7])),
      ]);
      for (const [K, bits, size] of [
        [1056, 4, 32],
        [200, 4, 16],
        [256, 8, 128],
        [100, 2, 16],
        [128, 2, 64],
      ]) {
        const [N, blocks] = [22, Math.ceil(K / size)];
        const operands = [
          [2, K],
          bytes(N, blocks, (size * bits) / 8),
          [N, blocks],
          bytes(N, Math.ceil((blocks * bits) / 8)),
        ];
        await checkOp("MatMulNBits", operands, { K, N, bits, block_size: size }, CONTRIB);
      }
    });

    for (const cores of [1, 100]) {
      it(`attend with subgroups of ${subgroupSize}, as on ${cores} cores`, async () => {
        await startWith({ subgroupSize, cores });
        // Only the last keys are visible, and none at all to the first query.
        const visible = (rows) =>
          tensor(
            Uint8Array.from({ length: rows * 300 }, (_, i) => i >= 300 && i % 300 > 270),
            [rows, 300],
            "bool",
          );
        for (const rows of [3, 37]) {
          await checkOp("Attention", [
            [2, 4, rows, 40],
            [2, 2, 300, 40],
            [2, 2, 300, 36],
            visible(rows),
          ]);
          const [fresh, past] = [
            [1, 1, rows, 6],
            [1, 1, 400, 6],
          ];
          await checkOp("Attention", [[1, 3, rows, 6], fresh, fresh, null, past, past], {
            is_causal: 1,
          });
        }
      });
    }
  }
});
