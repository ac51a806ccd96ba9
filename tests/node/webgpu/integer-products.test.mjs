// Products and convolutions of bytes, and the networks that quantisers make of them, against the CPU.

import assert from "node:assert/strict";
import { after, describe, it } from "node:test";
import { init, rand, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { plainDevice, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { checkExactly, ints, usePlainDevice } from "../support/gpu-checks.mjs";
import { devicesOf, graphFor, onGpu } from "../support/gpu-sessions.mjs";
import { VARIANTS } from "../support/gpu-variants.mjs";
import { floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { specOf } from "../support/numbers.mjs";

const contrib = { domain: "com.microsoft" };
const ARRAYS = { int8: Int8Array, uint8: Uint8Array, int32: Int32Array };
const everyPair = ["uint8", "int8"].flatMap((left) =>
  ["int8", "uint8"].map((right) => [left, right]),
);

/** Integers that take any value of a byte. */
const random = (dtype, ...shape) =>
  tensor(
    ARRAYS[dtype].from(rand(shape).data, (x) => x * 256),
    shape,
  );
const scalar = (dtype, value) => tensor(ARRAYS[dtype].of(value), []);

/** Powers of two, by which every order of multiplying gives the same bits. */
const scales = (count, largest) =>
  tensor(Array.from({ length: count }, (_, i) => largest / 2 ** (i % 3)));

/** Holds a network against the CPU, which must compute none of it. Gives the steps' operators. */
async function checkNetwork(feeds, body, tolerance = 0) {
  const graph = graphFor(feeds, (b, inputs) => ({ y: body(b, inputs) }));
  const session = await Session.create(graph, onGpu);
  const plain = await Session.create(graph, { optimize: false });
  assertSameResults(await session.run(feeds), plain.runSync(feeds), tolerance);
  assert.equal((await countGpuCalls(() => session.run(feeds))).readBacks, 1);
  const { steps } = await session.profile(feeds);
  assert.deepEqual(
    steps.filter(({ device }) => device === "cpu"),
    [],
  );
  return steps.map(({ op }) => op).filter((op) => !["Upload", "Reshape"].includes(op));
}

for (const packedDot of [true, false]) {
  describe(`integer products, ${packedDot ? "with" : "without"} dot4I8Packed`, { skip }, () => {
    usePlainDevice({ packedDot });

    it("multiply bytes of either sign, in a few rows and across the edges of tiles", async () => {
      for (const [i, [rows, depth, columns]] of [
        [1, 592, 70],
        [3, 75, 9],
        [70, 80, 132],
        [33, 131, 65],
        [4, 16, 8],
        [5, 4100, 3],
      ].entries()) {
        const [left, right] = everyPair[i % everyPair.length];
        const w = random(right, depth, columns);
        const feeds = { x: random(left, 1, rows, depth), zero: random(left) };
        await checkExactly(feeds, (b, { x, zero }) => {
          const zeroPoints = i % 3 === 2 ? [] : [zero, random(right, columns)];
          return b.op("MatMulInteger", [x, w, ...zeroPoints]);
        });
      }
    });

    it("multiply stacks, vectors and nothing, with a zero point for each row", async () => {
      for (const shapes of [
        [
          [2, 1, 9, 6],
          [3, 6, 5],
          [2, 1, 9, 1],
          [3, 1, 5],
        ],
        [[2, 7], [7, 4], [2], [4]],
        [[7], [2, 7, 3], [], []],
        [[2, 6, 7], [7], [6], [1]],
        [[6, 0], [0, 5], [], []],
      ]) {
        const feeds = { ...shapes.map((shape) => random("uint8", ...shape)) };
        await checkExactly(feeds, (b, inputs) => b.op("MatMulInteger", Object.values(inputs)));
      }
    });

    it("keep sums that float32 could not", async () => {
      const filled = (value, ...shape) =>
        tensor(new Uint8Array(shape[0] * shape[1]).fill(value), shape);
      for (const rows of [1, 8]) {
        const x = filled(255, rows, 30_001);
        const session = await sessionOf(
          { x: specOf(x) },
          (b, { x }) => ({ y: b.op("MatMulInteger", [x, filled(253, 30_001, 4)])[0] }),
          onGpu,
        );
        const { y } = await session.run({ x });
        assert.deepEqual([...new Set(y.data)], [255 * 253 * 30_001]);
      }
    });

    it("convolve bytes, with the zero point as padding", async () => {
      const window = { strides: [2, 1], dilations: [1, 2], pads: [1, 0, 2, 3] };
      for (const [i, [image, filters, attributes]] of [
        [[2, 6, 17, 12], [70, 3, 3, 2], { ...window, group: 2 }],
        [[2, 6, 17, 12], [12, 1, 3, 3], { ...window, group: 6 }],
        [[1, 32, 8, 10], [40, 32, 1, 1], {}],
        [[1, 2, 5, 6, 7], [9, 2, 2, 3, 2], { pads: [1, 1, 0, 0, 1, 1] }],
        [[1, 3, 150], [9, 3, 64], {}],
      ].entries()) {
        const [left, right] = everyPair[i % everyPair.length];
        const w = random(right, ...filters);
        await checkExactly({ x: random(left, ...image), zero: random(left) }, (b, { x, zero }) => {
          const zeroPoints = i === 2 ? [] : [zero, random(right, filters[0])];
          return b.op("ConvInteger", [x, w, ...zeroPoints], attributes);
        });
      }
    });

    it("take the scaling of a dynamically quantised layer as their epilogue", async () => {
      for (const rows of [1, 40]) {
        const layer = (b, { x }) => {
          const [bytes, scale, zero] = b.op("DynamicQuantizeLinear", [x], {}, { outputs: 3 });
          const [sums] = b.op("MatMulInteger", [
            bytes,
            random("int8", 48, 48),
            zero,
            scalar("int8", 0),
          ]);
          const product = b.mul(b.cast(sums, "float32"), b.mul(scale, rand([48])));
          return b.add(b.add(product, randn([48])), x);
        };
        const steps = await checkNetwork({ x: randn([1, rows, 48]) }, layer, 1e-6);
        assert.deepEqual(steps, ["DynamicQuantizeLinear", "heddle.ByteMatMul"]);
      }
    });

    it("keep a token of a dynamically quantised decoder on the GPU", async () => {
      const dense = (b, x, columns) => {
        const operands = [x, random("int8", 32, columns), scales(columns, 2 ** -8)];
        return b.op("DynamicQuantizeMatMul", operands, {}, contrib)[0];
      };
      const feeds = { ids: ints([7], [1, 1]), mask: ints([0, 1, 1, 1], [1, 4]) };
      const token = (b, { ids, mask }) => {
        const embed = (table, indices) =>
          b.op("DequantizeLinear", [b.op("Gather", [table, indices])[0], tensor(1 / 64)])[0];
        const position = b.reduceSum(mask, { axes: [1], keepDimensions: true });
        const x = b.add(embed(random("int8", 50, 32), ids), embed(random("int8", 9, 32), position));
        const logits = dense(b, b.add(x, b.relu(dense(b, x, 32))), 20_000);
        return b.op("TopK", [logits, ints([40])], {}, { outputs: 2 })[0];
      };
      await checkNetwork(feeds, token);
    });

    it("join the dynamically quantised products of a decoder, for a token and for a prompt", async () => {
      for (const [depth, dtype] of [
        [1056, "int8"],
        [70, "uint8"],
      ]) {
        const specs = {
          x: floats(1, "count", depth),
          keys: floats(1, 1, "past", 8),
          values: floats(1, 1, "past", 8),
        };
        const graph = graphOf(specs, (b, { x, keys, values }) => {
          const dense = (columns) => {
            const operands = [x, random(dtype, depth, columns), scales(columns, 2 ** -11)];
            if (dtype === "uint8") operands.push(random(dtype, columns));
            return b.op("DynamicQuantizeMatMul", operands, {}, contrib)[0];
          };
          const operands = [b.add(dense(16), randn([16])), dense(8), dense(8), null, keys, values];
          const heads = { q_num_heads: 2, kv_num_heads: 1 };
          const [attended, nextKeys, nextValues] = b.op("Attention", operands, heads, {
            outputs: 3,
          });
          const gate = dense(37);
          return {
            attended,
            nextKeys,
            nextValues,
            gated: b.mul(b.mul(gate, b.sigmoid(gate)), dense(37)),
          };
        });
        const state = { keys: "nextKeys", values: "nextValues" };
        const session = await Session.create(graph, { ...onGpu, state });
        const plain = await Session.create(graph, { state, optimize: false });
        for (const count of [40, 1, 3]) {
          const feeds = { x: randn([1, count, depth]) };
          assertSameResults(await session.run(feeds), plain.runSync(feeds), 1e-4);
        }
        const steps = await devicesOf(session, { x: randn([1, 1, depth]) });
        assert.deepEqual(steps.filter((step) => /Dynamic|Byte/.test(step)).sort(), [
          "heddle.DynamicProduct webgpu",
          "heddle.GatedDynamicProduct webgpu",
        ]);
      }
    });

    it("run a detector of QuantizeLinear and DequantizeLinear pairs", async () => {
      const rounded = (b, x, scale = 1 / 16) => {
        const parameters = [tensor(scale), scalar("int8", -9)];
        const [bytes] = b.op("QuantizeLinear", [x, ...parameters]);
        return b.op("DequantizeLinear", [bytes, ...parameters])[0];
      };
      const block = (b, x, channels, filters) => {
        const real = (integers, scale) =>
          b.op("DequantizeLinear", [integers, scales(filters, scale)], { axis: 0 })[0];
        const w = real(random("int8", filters, channels, 3, 3), 2 ** -9);
        const bias = real(random("int32", filters), 2 ** -9);
        const y = rounded(b, b.op("Conv", [x, w, bias], { pads: [1, 1, 1, 1] })[0]);
        return rounded(b, b.mul(y, rounded(b, b.sigmoid(y), 1 / 128)));
      };
      const feeds = { x: randn([1, 3, 12, 12]) };
      feeds.x.data[5] = NaN;
      const chain = (b, { x }) => block(b, block(b, rounded(b, x), 3, 16), 16, 8);
      assert.deepEqual(await checkNetwork(feeds, chain), [
        "FusedElementwise",
        "heddle.ByteConv",
        "heddle.ByteConv",
      ]);
      await checkNetwork(feeds, (b, inputs) => {
        const y = rounded(b, b.op("MaxPool", [chain(b, inputs)], { kernel_shape: [3, 3] })[0]);
        const [w] = b.op("DequantizeLinear", [random("int8", 10, 7), scales(7, 2 ** -8)]);
        return b.matmul(y, w);
      });
    });

    it("keep to what bytes can hold, in an empty window and at zero", async () => {
      const rounded = (b, x, between = (bytes) => bytes) => {
        const [bytes] = b.op("QuantizeLinear", [x, tensor(0.25)], { output_dtype: 3 });
        return b.op("DequantizeLinear", [between(bytes), tensor(0.25)])[0];
      };
      const feeds = { x: tensor([-0.01, 0.01, 3, -2], [1, 1, 2, 2]) };
      const window = { kernel_shape: [2, 2], pads: [2, 2, 0, 0] };
      await checkNetwork(feeds, (b, { x }) =>
        rounded(b, x, (q) => b.op("MaxPool", [q], window)[0]),
      );
      await checkNetwork(feeds, (b, { x }) => b.div(1, rounded(b, x)));
    });

    it("run a detector of QLinear operators", async () => {
      const q = [tensor(1 / 16), scalar("uint8", 120)];
      const convolve = (b, x, channels, filters, group = 1) => {
        const w = [
          random("int8", filters, channels, 3, 3),
          scales(filters, 2 ** -9),
          scalar("int8", 0),
        ];
        const operands = [x, ...q, ...w, ...q, random("int32", filters)];
        return b.op("QLinearConv", operands, { pads: [1, 1, 1, 1], group })[0];
      };
      const steps = await checkNetwork({ x: randn([1, 3, 12, 12]) }, (b, { x }) => {
        const y = convolve(b, b.op("QuantizeLinear", [x, ...q])[0], 3, 16);
        const [gate] = b.op("QLinearSigmoid", [y, ...q, ...q], {}, contrib);
        const [fine] = b.op("QLinearMul", [y, ...q, gate, ...q, ...q], {}, contrib);
        const [pooled] = b.op("MaxPool", [convolve(b, fine, 1, 16, 16)], {
          kernel_shape: [2, 2],
          strides: [2, 2],
        });
        const [coarse] = b.op("Resize", [pooled, null, tensor([1, 1, 2, 2])]);
        const both = [...q, fine, ...q, coarse, ...q];
        const map = convolve(b, b.op("QLinearConcat", both, { axis: 1 }, contrib)[0], 32, 9);
        const [rows] = b.op("Reshape", [map, ints([9, 144])]);
        const w = [random("uint8", 144, 5), tensor(2 ** -10), scalar("uint8", 131)];
        return b.op("QLinearMatMul", [rows, ...q, ...w, ...q])[0];
      });
      assert.ok(!steps.includes("DequantizeLinear") && !steps.includes("Cast"), `${steps}`);
    });
  });
}

describe("integer products, on a device that", { skip }, () => {
  after(shutdown);

  /** A convolution and a product with every operand, and an epilogue. */
  function layers(b, { x }) {
    const q = [tensor(1 / 16), scalar("uint8", 120)];
    const weights = (count, ...shape) => [
      random("int8", ...shape),
      scales(count, 2 ** -11),
      random("int8", count),
    ];
    const operands = [x, ...q, ...weights(20, 20, 24, 3, 3), ...q, random("int32", 20)];
    const [map] = b.op("QLinearConv", operands, { pads: [1, 1, 1, 1] });
    const [rows] = b.op("Reshape", [map, ints([20, 225])]);
    const gemm = [rows, ...q, ...weights(70, 225, 70), random("int32", 70)];
    return b.relu(b.op("QGemm", gemm, {}, contrib)[0]);
  }

  const feeds = { x: random("uint8", 1, 24, 15, 15) };

  it("takes any of its tiles and splits their depth, are exact", async () => {
    for (let tile = 0, tiles = 1; tile < tiles; tile++) {
      const device = await plainDevice();
      device[VARIANTS] = (chosen) => {
        tiles = chosen.productTiles.length;
        return { ...chosen, productTiles: [chosen.productTiles[tile]], productParts: [3] };
      };
      await init({ gpu: device });
      await checkNetwork(feeds, layers);
      device.destroy();
    }
  });

  async function useSmallBindings() {
    const device = await plainDevice();
    const limits = {
      maxBufferSize: 1 << 20,
      maxStorageBufferBindingSize: 4096,
      maxComputeWorkgroupStorageSize: 16_384,
    };
    await init({ gpu: Object.defineProperty(device, "limits", { value: limits }) });
    return device;
  }

  it("cannot bind a matrix whole, take its columns in parts", async () => {
    const device = await useSmallBindings();
    const steps = await checkNetwork({ x: random("uint8", 2, 40) }, (b, { x }) => {
      const w = [random("int8", 40, 300), scales(300, 2 ** -9), random("int8", 300)];
      const operands = [x, tensor(1 / 16), scalar("uint8", 120), ...w, random("int32", 300)];
      return b.op("QGemm", operands, {}, contrib)[0];
    });
    assert.ok(steps.includes("Concat"), `${steps}`);
    device.destroy();
  });

  it("cannot bind a convolution's tensors, are computed by the CPU", async () => {
    const device = await useSmallBindings();
    const graph = graphOf({ x: specOf(feeds.x) }, (b, inputs) => ({ y: layers(b, inputs) }));
    const session = await Session.create(graph, onGpu);
    const plain = await Session.create(graph, { optimize: false });
    assert.deepEqual(await session.run(feeds), plain.runSync(feeds));
    assert.ok((await devicesOf(session, feeds)).includes("heddle.ByteConv cpu"));
    device.destroy();
  });
});
