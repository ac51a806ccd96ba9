// How a float16 model is stored on the GPU. Some of this needs an adapter with shader-f16, which
// HEDDLE_GPU=lavapipe gives.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { init, memory, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { devicesOf, graphFor, onGpu } from "../support/gpu-sessions.mjs";
import { graphOf } from "../support/helpers.mjs";

const hasHalves = !skip && (await gpu.requestAdapter()).features.has("shader-f16");

const asHalves = (values) => tensor(values, undefined, "float16");
const randomHalves = (...shape) => randn(shape, "float16");

/** Starts afresh on a device that has these features, and perhaps a lower binding limit. */
async function startWith(requiredFeatures, maxStorageBufferBindingSize) {
  await shutdown();
  const device = await (await gpu.requestAdapter()).requestDevice({ requiredFeatures });
  if (maxStorageBufferBindingSize) {
    const value = { maxBufferSize: 1 << 20, maxStorageBufferBindingSize };
    Object.defineProperty(device, "limits", { value });
  }
  await init({ gpu: device });
}

/** Gives the results of the GPU and of the CPU, and the session of the first. */
async function runOnBoth(feeds, body, precision = "exact") {
  const graph = graphFor(feeds, body);
  const session = await Session.create(graph, { ...onGpu, precision });
  const expected = (await Session.create(graph, { optimize: false })).runSync(feeds);
  return { found: await session.run(feeds), expected, session };
}

for (const features of [[], ["shader-f16"]]) {
  const lacking = features.length > 0 && !hasHalves && "the adapter has no shader-f16";

  describe(`float16 on a device with [${features}]`, { skip: skip || lacking }, () => {
    after(shutdown);

    it("is loaded and stored by the shaders that compute, bit for bit", async () => {
      await startWith(features);
      const bits = Uint16Array.from({ length: 65535 }, (_, i) => i);
      const isNumber = (x) => (x & 0x7fff) <= 0x7c00;
      const feeds = { x: tensor(bits.filter(isNumber), undefined, "float16") };
      const { found, expected, session } = await runOnBoth(feeds, (b, { x }) => ({
        y: b.mul(x, 3),
      }));
      assert.deepEqual(found, expected);
      assert.deepEqual(await devicesOf(session, feeds), ["Upload webgpu", "Mul webgpu"]);
    });

    for (const precision of ["exact", "fast"]) {
      const bytes = precision === "fast" && features.length > 0 ? 2 : 4;
      it(`has activations of ${bytes} bytes with the precision "${precision}"`, async () => {
        await startWith(features);
        const [rows, width] = [2048, 64];
        const [up, down] = [randomHalves(2, width), randomHalves(width, 2)];
        const body = (b, { x }) => ({
          y: b.matmul(b.reshape(b.relu(b.matmul(x, up)), [2, rows / 2, width]), down),
        });
        const { found, expected } = await runOnBoth({ x: randomHalves(rows, 2) }, body, precision);
        assertSameResults(found, expected, 2e-3);
        assert.equal(Math.floor(memory().gpuBytes / (rows * width)), bytes);
      });
    }

    it("has activations past float16's range by default, as the CPU has", async () => {
      await startWith(features);
      const mask = asHalves([[-65504, -65504, -65504]]);
      const feeds = { x: asHalves([[300, 1, -2]]), padding: mask, causal: mask };
      const { found, expected } = await runOnBoth(feeds, (b, { x, padding, causal }) => {
        const large = b.matmul(b.transpose(x), x);
        return { weights: b.softmax(b.add(b.add(x, padding), causal)), normal: b.layerNorm(large) };
      });
      assert.ok(Object.values(expected).every((y) => y.toArray().flat().every(Number.isFinite)));
      assertSameResults(found, expected, 1e-3);
    });

    it("sums in float32, and keeps the squares of a norm in it", async () => {
      await startWith(features);
      const feeds = { x: asHalves([Array(3000).fill(1), [800, ...Array(2999).fill(-790)]]) };
      const { found, expected } = await runOnBoth(
        feeds,
        (b, { x }) => {
          const meanSquare = b.reduceMean(b.mul(x, x), { axes: [1] });
          return {
            sum: b.matmul(b.slice(x, [0, 0], [1, 3000]), asHalves(Array(3000).fill([1]))),
            scaled: b.div(b.transpose(x), b.sqrt(b.add(meanSquare, 1))),
          };
        },
        "fast",
      );
      assert.deepEqual(found.sum.toArray(), [[3000]]);
      assertSameResults(found, expected, 1e-3);
    });

    it("leaves float32 what a model casts to it", async () => {
      await startWith(features);
      const weights = tensor([[300.25], [0.001]]);
      const { found, expected } = await runOnBoth(
        { x: asHalves([[800, 3]]) },
        (b, { x }) => {
          const large = b.matmul(b.cast(b.neg(x), "float32"), weights);
          return { y: b.matmul(large, tensor([[1 / 1024]])) };
        },
        "fast",
      );
      assertSameResults(found, expected, 1e-6);
    });

    it("is computed by the CPU past the binding limit", async () => {
      await startWith(features, 1024);
      const [up, down] = [randomHalves(8, 64), randomHalves(64, 4)];
      const feeds = { x: randomHalves(40, 8) };
      const { found, expected, session } = await runOnBoth(feeds, (b, { x }) => ({
        y: b.softmax(b.matmul(b.tanh(b.matmul(x, up)), down)),
      }));
      assertSameResults(found, expected, 1e-2);
      assert.deepEqual((await devicesOf(session, feeds)).slice(-2), [
        "MatMul cpu",
        "Softmax webgpu",
      ]);
    });

    it("is a cache that stays narrow, and grows in place", async () => {
      await startWith(features);
      const specs = {
        x: { dtype: "float16", shape: [1, 2, "count", 8] },
        past: { dtype: "float16", shape: [1, 2, "length", 8] },
      };
      const graph = graphOf(specs, (b, { x, past }) => {
        const present = b.concat([past, b.tanh(x)], 2);
        return { y: b.attention(x, present, present), present };
      });
      const state = { past: "present" };
      const session = await Session.create(graph, { ...onGpu, state });
      const reference = await Session.create(graph, { state, optimize: false });
      const check = async (count, outputs = ["y"]) => {
        const feeds = { x: randomHalves(1, 2, count, 8) };
        const expected = reference.runSync(feeds, { outputs });
        assertSameResults(await session.run(feeds, { outputs }), expected, 2e-3);
      };
      await check(33);
      const { dispatches } = await countGpuCalls(() => check(1));
      await check(2, ["y", "present"]);
      // In place, they are Tanh, the new row, and the attention in parts with their joining.
      assert.equal(dispatches, 4);
    });

    it("adds the updates that meet in a scatter", async () => {
      await startWith(features);
      const indices = tensor(BigInt64Array.of(1n, 1n, 2n), [3, 1]);
      const { found } = await runOnBoth({ x: asHalves([1, 2, 4]) }, (b, { x }) => ({
        y: b.op("ScatterND", [x, indices, b.neg(x)], { reduction: "add" })[0],
      }));
      assert.deepEqual(found.y.toArray(), [1, -1, 0]);
    });
  });
}
