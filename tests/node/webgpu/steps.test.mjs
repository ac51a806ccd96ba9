// How much a run asks of the GPU: the steps that are merged, the work that is spread, and the
// pipelines and submits that it takes.

import assert from "node:assert/strict";
import { after, beforeEach, describe, it } from "node:test";
import { init, ones, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { rotatedByHalves } from "../support/decoders.mjs";
import { gpu, plainDevice, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { bytes, check } from "../support/gpu-checks.mjs";
import { devicesOf, onGpu } from "../support/gpu-sessions.mjs";
import { floats, graphOf, sessionOf } from "../support/helpers.mjs";

const CONTRIB = { domain: "com.microsoft" };
const [WIDTH, HEADS, SIZE] = [64, 4, 16];

const scaled = (factor, shape) =>
  tensor(
    randn(shape).data.map((x) => x * factor),
    shape,
  );

/** Each multiplies by constant weights, and gives `columns`. */
const PRODUCTS = {
  float: (b, x, columns) => b.matmul(x, scaled(0.1, [WIDTH, columns])),
  "4-bit"(b, x, columns) {
    const operands = [
      x,
      bytes(columns, 2, 16),
      scaled(0.02, [columns * 2]),
      bytes(columns),
      null,
      randn([columns]),
    ];
    return b.op(
      "MatMulNBits",
      operands,
      { K: WIDTH, N: columns, bits: 4, block_size: 32 },
      CONTRIB,
    )[0];
  },
};

/** A Llama-style decoder, in the operators that hub exports use. */
function llama(layers, product) {
  const caches = Array.from({ length: 2 * layers }, (_, i) => i);
  const specs = {
    x: floats(1, "count", WIDTH),
    last: { dtype: "int32", shape: [1] },
    mask: floats("total"),
    ...Object.fromEntries(caches.map((i) => [`past${i}`, floats(1, 1, "past", SIZE)])),
  };
  const tables = [randn([200, SIZE / 2]), randn([200, SIZE / 2])];
  const graph = graphOf(specs, (b, inputs) => {
    const outputs = {};
    const total = b.cast(b.dim(inputs.mask, 0), "int32");
    let { x } = inputs;
    for (let i = 0; i < 2 * layers; i += 2) {
      let normal = b.rmsNorm(x);
      const parts = [HEADS, 1, 1].map((heads) => product(b, normal, heads * SIZE));
      const operands = [
        ...parts,
        inputs[`past${i}`],
        inputs[`past${i + 1}`],
        inputs.last,
        total,
        ...tables,
      ];
      const attributes = { num_heads: HEADS, kv_num_heads: 1, do_rotary: 1 };
      const [attended, keys, values] = b.op("GroupQueryAttention", operands, attributes, {
        ...CONTRIB,
        outputs: 3,
      });
      Object.assign(outputs, { [`present${i}`]: keys, [`present${i + 1}`]: values });
      x = b.add(x, product(b, attended, WIDTH));
      normal = b.rmsNorm(x);
      const gate = product(b, normal, WIDTH);
      x = b.add(
        x,
        product(b, b.mul(b.mul(gate, b.sigmoid(gate)), product(b, normal, WIDTH)), WIDTH),
      );
    }
    return { y: x, ...outputs };
  });
  return { graph, state: Object.fromEntries(caches.map((i) => [`past${i}`, `present${i}`])) };
}

/** Gives a function that has a session on the GPU and one on the CPU read so many more tokens. */
async function decoderOf({ graph, state }) {
  const session = await Session.create(graph, { ...onGpu, state });
  const reference = await Session.create(graph, { state, optimize: false });
  let total = 0;
  return async (count) => {
    total += count;
    const feeds = {
      x: randn([1, count, WIDTH]),
      last: tensor([total - 1], [1], "int32"),
      mask: ones([total]),
    };
    assertSameResults(await session.run(feeds), reference.runSync(feeds), 1e-4);
  };
}

/** The number of workgroups of each dispatch of some work. */
async function workgroupsOf(t, work) {
  const dispatch = t.mock.method(GPUComputePassEncoder.prototype, "dispatchWorkgroups");
  await work();
  dispatch.mock.restore();
  return dispatch.mock.calls.map(({ arguments: [x, y] }) => x * y);
}

describe("the steps of a run on the GPU", { skip }, () => {
  beforeEach(() => init({ gpu }));
  after(shutdown);

  for (const [kind, product] of Object.entries(PRODUCTS)) {
    it(`are ten for a token in each layer of a Llama with ${kind} weights`, async () => {
      const dispatches = [];
      for (const layers of [1, 3]) {
        const read = await decoderOf(llama(layers, product));
        await read(66);
        const token = await countGpuCalls(() => read(1));
        assert.deepEqual([token.readBacks, token.pipelines], [1, 0]);
        dispatches.push(token.dispatches);
      }
      assert.equal(dispatches[1] - dispatches[0], 2 * 10);
    });

    it(`of a Llama with ${kind} weights go to the CPU when a prompt is past the binding limit`, async () => {
      const device = await plainDevice();
      const limits = { maxBufferSize: 1 << 20, maxStorageBufferBindingSize: 1 << 15 };
      await init({ gpu: Object.defineProperty(device, "limits", { value: limits }) });
      const read = await decoderOf(llama(1, product));
      for (const count of [150, 1]) await read(count);
      device.destroy();
    });

    it(`gate a product of ${kind} weights by Gelu too`, async () => {
      const body = (b, { x }) =>
        ["none", "tanh"].map((approximate) => {
          const [gate] = b.op("Gelu", [product(b, x, 33)], { approximate });
          return b.mul(product(b, x, 33), gate);
        });
      for (const rows of [1, 9]) await check({ x: randn([rows, WIDTH]) }, body);
      const session = await sessionOf(
        { x: floats(1, WIDTH) },
        (b, inputs) => ({ ...body(b, inputs) }),
        onGpu,
      );
      const steps = await devicesOf(session, { x: randn([1, WIDTH]) });
      assert.deepEqual(
        steps.map((step) => step.includes("Gated")),
        [false, true, true],
      );
    });
  }

  it("rotate queries and keys together where that is spelled out, with no Transpose", async () => {
    const body = (b, { x, angles }) => {
      const [q, k, v] = [0, 1, 2].map(() =>
        b.transpose(b.reshape(PRODUCTS.float(b, x, WIDTH), [1, 5, HEADS, SIZE]), {
          permutation: [0, 2, 1, 3],
        }),
      );
      const keys = b.transpose(rotatedByHalves(b, k, angles), { permutation: [0, 1, 3, 2] });
      return b.matmul(b.softmax(b.matmul(rotatedByHalves(b, q, angles), keys)), v);
    };
    const feeds = { x: randn([1, 5, WIDTH]), angles: randn([5, SIZE / 2]) };
    await check(feeds, body);
    const specs = { x: floats(1, 5, WIDTH), angles: floats(5, SIZE / 2) };
    const session = await sessionOf(specs, (b, inputs) => ({ y: body(b, inputs) }), onGpu);
    const steps = await devicesOf(session, feeds);
    assert.equal(steps.filter((step) => /Rota|Transpose/.test(step)).length, 1, `${steps}`);
  });

  it("let Where replace the scores of attention, even those that are NaN", async () => {
    for (const rows of [3, 40]) {
      // The second query sees no key, and no query sees the last two.
      const isShown = (_, i) => i % 5 < 3 && Math.floor(i / 5) !== 1;
      const feeds = {
        q: randn([1, 1, rows, 1]),
        k: tensor([1, 2, -1, Number.NaN, Number.POSITIVE_INFINITY], [1, 1, 1, 5]),
        v: randn([1, 1, 5, 4]),
        shown: tensor(Array.from({ length: rows * 5 }, isShown), [rows, 5]),
      };
      for (const fill of [Number.NEGATIVE_INFINITY, -3.4028234e38, -1]) {
        await check(feeds, (b, { q, k, v, shown }) =>
          b.matmul(b.softmax(b.where(shown, b.matmul(q, k), b.constant(tensor(fill)))), v),
        );
      }
    }
  });

  it("unpack a convolution's weights for the CPU when an image is past the binding limit", async () => {
    const device = await plainDevice();
    const limits = { maxBufferSize: 1 << 20, maxStorageBufferBindingSize: 4096 };
    await init({ gpu: Object.defineProperty(device, "limits", { value: limits }) });
    const [weights, bias] = [randn([8, 8, 3, 2]), randn([8])];
    const graph = graphOf({ x: floats(1, 8, "height", 6) }, (b, { x }) => ({
      y: b.relu(b.op("Conv", [x, weights, bias])[0]),
    }));
    const [session, reference] = [await Session.create(graph, onGpu), await Session.create(graph)];
    for (const [height, place] of [
      [5, "webgpu"],
      [50, "cpu"],
    ]) {
      const feeds = { x: randn([1, 8, height, 6]) };
      assertSameResults(await session.run(feeds), reference.runSync(feeds));
      assert.equal((await devicesOf(session, feeds)).at(-1), `heddle.PackedConv ${place}`);
    }
    device.destroy();
  });

  it("spread a token's attention over 32 workgroups, with any number of heads of keys", async (t) => {
    for (const [heads, shared] of [
      [4, 1],
      [9, 3],
      [32, 1],
      [32, 8],
      [16, 16],
    ]) {
      const feeds = { q: randn([1, heads, 1, 16]), cache: randn([1, shared, 2048, 16]) };
      const specs = { q: floats(...feeds.q.shape), cache: floats(...feeds.cache.shape) };
      const session = await sessionOf(
        specs,
        (b, { q, cache }) => ({ y: b.op("Attention", [q, cache, cache])[0] }),
        onGpu,
      );
      const [attention] = await workgroupsOf(t, () => session.run(feeds));
      assert.ok(attention >= 32, `${attention} for ${shared} heads`);
    }
  });

  it("of a transposed convolution follow its result, however long its stride", async (t) => {
    const body = (b, { x }) => b.op("ConvTranspose", [x, randn([2, 8, 2])], { strides: [20_000] });
    const counts = await workgroupsOf(t, () => check({ x: randn([1, 2, 1]) }, body));
    assert.equal(Math.max(...counts), 1);
  });

  it("share a pipeline if they differ only in a constant", async () => {
    const layers = (b, { x }) => ({
      y: [2, 3, 5, 7, 11, 13].reduce((h, factor) => b.softmax(b.mul(b.cos(h), factor)), x),
    });
    await shutdown();
    await init({ gpu });
    const { pipelines } = await countGpuCalls(() =>
      check({ x: randn([3, 5]) }, (b, inputs) => layers(b, inputs).y),
    );
    assert.equal(pipelines, 2);
  });

  it("compile no pipeline for a token where none can come", async () => {
    await shutdown();
    await init({ gpu });
    const specs = { image: floats("batch", 8, 4, 4), patches: floats("batch", 9, 8) };
    const session = await sessionOf(
      specs,
      (b, { image, patches }) => ({
        convolved: b.op("Conv", [image, randn([8, 8, 1, 1])])[0],
        projected: b.matmul(patches, randn([8, 8])),
      }),
      onGpu,
    );
    const feeds = { image: randn([1, 8, 4, 4]), patches: randn([1, 9, 8]) };
    // Both are products in the same tiles.
    assert.equal((await countGpuCalls(() => session.run(feeds))).pipelines, 1);
  });

  it("compile their pipelines together, and are submitted in batches", async () => {
    await shutdown();
    await init({ gpu });
    const body = (b, { x }) => {
      let y = x;
      for (let layer = 0; layer < 40; layer++)
        y = b.softmax(b.matmul(b.layerNorm(y), randn([6, 6])));
      return { y };
    };
    const session = await sessionOf({ x: floats(2, 6) }, body, onGpu);
    const run = () => countGpuCalls(() => session.run({ x: randn([2, 6]) }));
    const [first, second] = [await run(), await run()];
    // One wait serves all three.
    assert.deepEqual([first.pipelines, first.readBacks], [3, 2]);
    // The batches have 8, 8, 16, 32 and 56.
    assert.deepEqual([second.dispatches, second.submits, second.readBacks], [120, 5, 1]);
    assert.deepEqual([second.buffers, second.bindGroups], [0, 0]);
  });

  it("share a pipeline among steps that differ in the last of many constants", async () => {
    const polynomial = (b, x, last) =>
      [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, last].reduce((y, c) => b.add(b.mul(y, x), c), x);
    const body = (b, { p, q }) => ({ y: polynomial(b, p, 13), z: polynomial(b, q, 14) });
    const session = await sessionOf({ p: floats(1), q: floats(1) }, body, onGpu);
    const { pipelines } = await countGpuCalls(async () => {
      const { y, z } = await session.run({ p: tensor([1]), q: tensor([1]) });
      assert.deepEqual([y.data[0], z.data[0]], [91, 92]);
    });
    assert.equal(pipelines, 1);
  });

  it("get a feed that is written in several pieces", () =>
    check({ x: randn([700_001]) }, (b, { x }) => b.neg(x)));
});
