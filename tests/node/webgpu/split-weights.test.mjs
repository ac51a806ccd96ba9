// Weights past the device's binding limit are cut into parts, and their steps stay on the GPU.

import assert from "node:assert/strict";
import { after, beforeEach, describe, it } from "node:test";
import { init, loadOnnx, memory, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { plainDevice, skip } from "../support/gpu.mjs";
import { devicesOf, graphFor, onGpu } from "../support/gpu-sessions.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { below } from "../support/numbers.mjs";
import { FLOAT, INT64, model, namedTensor, node, typed } from "../support/protos.mjs";

const LIMIT = 32 << 10;

const ids = (numbers, shape) => tensor(BigInt64Array.from(numbers, BigInt), shape);
const bytes = (...shape) =>
  tensor(
    Uint8Array.from(
      below(
        256,
        shape.reduce((a, b) => a * b),
      ),
    ),
    shape,
  );

/**
 * Requires the CPU's results from a session of a model's graph and from one of its file, with no step on
 * the CPU. Gives the operators of the second's steps, and the bytes of its weights on the GPU.
 */
async function checkFile(feeds, file, { tolerance = 1e-5, ...options } = {}) {
  const graph = await loadOnnx(file);
  const expected = (await Session.create(graph, { optimize: false })).runSync(feeds);
  let found;
  for (const source of [graph, file]) {
    const session = await Session.create(source, { ...onGpu, ...options });
    const { gpuBytes } = memory();
    assertSameResults(await session.run(feeds), expected, tolerance);
    const steps = await devicesOf(session, feeds);
    assert.deepEqual(
      steps.filter((step) => step.endsWith("cpu")),
      [],
    );
    found = { steps: steps.map((step) => step.split(" ")[0]), gpuBytes };
    session.dispose();
  }
  return found;
}

async function check(feeds, body, options) {
  const graph = graphFor(feeds, (b, inputs) => ({ y: body(b, inputs) }));
  return checkFile(feeds, await graph.toOnnx(), options);
}

/** A MatMulNBits of two rows. */
function blockProduct(attributes, weights) {
  const names = weights.map((tensor, i) => (tensor ? `w${i}` : ""));
  const initializers = weights.flatMap((tensor, i) =>
    tensor ? namedTensor(names[i], tensor) : [],
  );
  const nodes = node("com.microsoft.MatMulNBits", ["x", ...names], ["y"], attributes);
  return model({
    inputs: typed("x", FLOAT, [2, attributes.K]),
    initializers,
    nodes,
    outputs: ["y"],
  });
}

describe("a weight that is too large to bind", { skip }, () => {
  beforeEach(async () => {
    await shutdown();
    const device = await plainDevice();
    const value = new Proxy(device.limits, {
      get: (limits, name) => (name === "maxStorageBufferBindingSize" ? LIMIT : limits[name]),
    });
    await init({ gpu: Object.defineProperty(device, "limits", { value }) });
  });
  after(shutdown);

  it("is a factor of a MatMul, on either side and in a stack", async () => {
    for (const shape of [[70], [1, 70], [2, 3, 70]]) {
      await check({ x: randn(shape) }, (b, { x }) => b.relu(b.matmul(x, randn([70, 333]))));
    }
    for (const shape of [[70], [70, 3], [2, 70, 3]]) {
      await check({ x: randn(shape) }, (b, { x }) => b.matmul(randn([333, 70]), x));
    }
    await check({ x: randn([3, 5, 70]) }, (b, { x }) => b.matmul(x, randn([3, 70, 101])));
  });

  it("is split without the optimiser too", async () => {
    const body = (b, { x }) => b.matmul(x, randn([70, 333]));
    await check({ x: randn([2, 70]) }, body, { optimize: false });
  });

  it("is a table that is gathered from, along any axis", async () => {
    const feeds = { i: ids([0, 39, -1, 7], [2, 2]) };
    await check(feeds, (b, { i }) => b.gather(randn([500, 45]), i));
    await check(feeds, (b, { i }) => b.gather(randn([45, 500]), i, { axis: -1 }));
    await check(feeds, (b, { i }) => b.gather(randn([3, 40, 150, 2]), i, { axis: 1 }));
    await check({ i: ids([499], []) }, (b, { i }) => b.gather(bytes(500, 201), i));
  });

  it("reports a bad index against the whole table, and works after it", async () => {
    const table = randn([500, 45]);
    const graph = graphFor({ i: ids([0]) }, (b, { i }) => ({
      y: b.gather(table, i, { label: "embed" }),
    }));
    const session = await Session.create(graph, onGpu);
    for (const index of [500, -501]) {
      const mention = new RegExp(`"embed".*index ${index} is out of range for an axis of size 500`);
      await assert.rejects(session.run({ i: ids([index]) }), failure("invalid-argument", mention));
    }
    assert.deepEqual((await session.run({ i: ids([499]) })).y.data, table.data.slice(-45));
  });

  it("is a float16 table and the head that is tied to it", async () => {
    const table = randn([1000, 48], "float16");
    const body = (b, { i }) => b.matmul(b.gather(table, i), b.transpose(table));
    const { gpuBytes } = await check({ i: ids([3, 999]) }, body, { tolerance: 2e-3 });
    assert.equal(gpuBytes, 2 * table.data.byteLength);
  });

  it("is left whole if it fits as float16", async () => {
    const body = (b, { x }) => b.matmul(x, randn([64, LIMIT / 128], "float16"));
    const { steps } = await check({ x: randn([2, 64], "float16") }, body, { tolerance: 2e-3 });
    assert.ok(!steps.includes("Concat"), `${steps}`);
  });

  it("is uploaded once for all the products that read it", async () => {
    const weights = randn([128, 128]);
    const body = (b, { x }) => b.matmul(b.tanh(b.matmul(x, weights)), weights);
    const { gpuBytes } = await check({ x: randn([2, 128]) }, body);
    assert.equal(gpuBytes, weights.data.byteLength);
  });

  it("is quantised in blocks", async () => {
    const [K, N, blocks] = [96, 1501, 3];
    const attributes = { K, N, bits: 4, block_size: 32 };
    for (const rest of [
      [randn([N, blocks])],
      [randn([N * blocks]), bytes(N * 2), null, randn([N])],
      [randn([N, blocks]), randn([N, blocks])],
    ]) {
      await checkFile(
        { x: randn([2, K]) },
        blockProduct(attributes, [bytes(N, blocks, 16), ...rest]),
      );
    }
  });

  it("is a table that is quantised in blocks", async () => {
    const [rows, blocks] = [701, 6];
    const [UINT4, INT4] = [21, 22];
    const nibbles = (dtype, columns) => ({
      dtype,
      shape: [rows, columns],
      data: bytes(rows, columns / 2).data,
    });
    for (const [bits, table, zeroPoints] of [
      [4, bytes(rows, blocks * 16), null],
      [4, bytes(rows, blocks * 16), bytes(rows, blocks / 2)],
      [8, bytes(rows, blocks * 32), bytes(rows, blocks)],
      [4, nibbles(INT4, blocks * 32), null],
      [4, nibbles(UINT4, blocks * 32), nibbles(UINT4, blocks)],
    ]) {
      const initializers = [
        namedTensor("table", table),
        namedTensor("scales", randn([rows, blocks])),
      ];
      if (zeroPoints) initializers.push(namedTensor("zeros", zeroPoints));
      const operands = ["table", "i", "scales", zeroPoints ? "zeros" : ""];
      const file = model({
        inputs: typed("i", INT64, [3]),
        initializers: initializers.flat(),
        nodes: node("com.microsoft.GatherBlockQuantized", operands, ["y"], {
          bits,
          block_size: 32,
        }),
        outputs: ["y"],
      });
      await checkFile({ i: ids([0, 700, -3]) }, file);
    }
  });

  it("is the filters of a convolution, in either direction", async () => {
    for (const [op, weights] of [
      ["Conv", [301, 8, 3, 3]],
      ["Conv", [301, 7, 3, 3]],
      ["ConvTranspose", [8, 301, 2, 2]],
    ]) {
      const x = randn([1, weights[op === "Conv" ? 1 : 0], 3, 4]);
      await check({ x }, (b, { x }) => b.relu(b.op(op, [x, randn(weights), randn([301])])[0]));
    }
  });

  it("is packed filters whose last part has only one", async () => {
    await check(
      { x: randn([1, 12, 3, 4]) },
      (b, { x }) => b.op("Conv", [x, randn([129, 12, 3, 3])])[0],
    );
  });

  it("is the filters of a convolution in groups, be they small or too large themselves", async () => {
    for (const [op, group, channels, weights] of [
      ["Conv", 1001, 1001, [1001, 1, 3, 3]],
      ["Conv", 7, 56, [7 * 24, 8, 3, 3]],
      ["Conv", 2, 16, [302, 8, 3, 3]],
      ["ConvTranspose", 5, 40, [40, 60, 2, 2]],
      ["ConvTranspose", 2, 16, [16, 301, 2, 2]],
    ]) {
      const convolves = op === "Conv";
      const x = randn([1, channels, ...(convolves ? [1, 2] : [1, 1])]);
      const bias = randn([convolves ? weights[0] : weights[1] * group]);
      const attributes = { group, ...(convolves && { pads: [1, 1, 1, 1] }) };
      await check({ x, bias }, (b, inputs) =>
        b.relu(b.op(op, [inputs.x, randn(weights), inputs.bias], attributes)[0]),
      );
    }
  });

  it("refuses an image with too many channels for its groups", async () => {
    const graph = graphOf({ x: floats(1, "channels", 3, 3) }, (b, { x }) => ({
      y: b.op("Conv", [x, randn([168, 8, 3, 3])], { group: 7 })[0],
    }));
    const session = await Session.create(graph, onGpu);
    assert.deepEqual(`${await devicesOf(session, { x: randn([1, 56, 3, 3]) })}`.match(/cpu/), null);
    await assert.rejects(session.run({ x: randn([1, 64, 3, 3]) }), failure("shape-mismatch"));
  });

  it("is filters of bytes, with a zero point, a scale and a bias for each", async () => {
    const [scale, zero] = [tensor(2 ** -6), tensor(120, [], "uint8")];
    for (const [group, filters, channels] of [
      [1, 601, 8],
      [2, 1202, 8],
      [25, 500, 8],
      [1001, 1001, 1],
    ]) {
      const feeds = { x: bytes(1, group * channels, 1, 2) };
      const attributes = { group, pads: [1, 1, 1, 1] };
      const [weights, zeros] = [bytes(filters, channels, 3, 3), bytes(filters)];
      // Powers of two, so that no rounding hangs on the order of the factors.
      const scales = tensor(Float32Array.from(below(3, filters), (n) => 2 ** (-6 - n)));
      const bias = tensor(Int32Array.from(below(9000, filters)));
      const quantized = [scale, zero, weights, scales, zeros, tensor(1 / 8), zero, bias];
      const dequantized = (b, ...operands) => b.op("DequantizeLinear", operands, { axis: 0 })[0];
      for (const body of [
        (b, x) => b.op("ConvInteger", [x, weights, zero, zeros], attributes),
        (b, x) => b.op("QLinearConv", [x, ...quantized], attributes),
        (b, x) =>
          b.op(
            "Conv",
            [dequantized(b, x, scale, zero), dequantized(b, weights, scales, zeros)],
            attributes,
          ),
      ]) {
        await check(feeds, (b, { x }) => body(b, x)[0]);
      }
    }
  });

  it("is a factor of bytes, on either side and in a stack", async () => {
    const zero = tensor(120, [], "uint8");
    for (const [shape, operands] of [
      [[2, 70], (x) => [x, bytes(70, 601), zero, bytes(601)]],
      [[3, 2, 70], (x) => [x, bytes(3, 70, 201), zero, bytes(3, 1, 201)]],
      [[70, 2], (x) => [bytes(601, 70), x, bytes(601), zero]],
    ]) {
      await check({ x: bytes(...shape) }, (b, { x }) => b.op("MatMulInteger", operands(x))[0]);
    }
  });

  it("is bytes that are dequantised for a product or a convolution of floats", async () => {
    for (const [op, shape, weights, axis] of [
      ["MatMul", [2, 70], [70, 601], 1],
      ["MatMul", [2, 70], [70, 201], 1],
      ["Conv", [1, 8, 3, 4], [601, 8, 3, 3], 0],
      ["Conv", [1, 8, 3, 4], [201, 8, 3, 3], 0],
      ["ConvTranspose", [1, 8, 1, 1], [8, 601, 3, 3], 1],
    ]) {
      const operands = [bytes(...weights), randn([weights[axis]]), bytes(weights[axis])];
      await check(
        { x: randn(shape) },
        (b, { x }) => b.op(op, [x, b.op("DequantizeLinear", operands, { axis })[0]])[0],
      );
    }
  });

  it("is the weights of a dynamically quantised product", async () => {
    const operands = [bytes(70, 601), randn([601]), bytes(601), randn([601])];
    await check(
      { x: randn([2, 70]) },
      (b, { x }) =>
        b.op("DynamicQuantizeMatMul", [x, ...operands], {}, { domain: "com.microsoft" })[0],
    );
  });

  it("is the weights of experts, in floats or in blocks", async () => {
    const [experts, width, hidden] = [4, 96, 224];
    const ofFloats = (columns, depth) => [
      randn([experts, columns, depth]),
      randn([experts, columns]),
    ];
    const inBlocks = (columns, depth) => [
      bytes(experts, columns, depth / 2),
      randn([experts, columns, depth / 16]),
      randn([experts, columns]),
    ];
    const zeros = [bytes(experts, hidden, width / 32), bytes(experts, width, hidden / 32)];
    for (const [op, layers, attributes] of [
      ["MoE", [ofFloats(hidden, width), ofFloats(width, hidden)], {}],
      [
        "QMoE",
        [inBlocks(hidden, width), inBlocks(width, hidden), [null, null, null], zeros],
        { block_size: 16 },
      ],
    ]) {
      const feeds = { x: randn([3, width]), routes: randn([3, experts]) };
      await check(
        feeds,
        (b, { x, routes }) =>
          b.op(
            op,
            [x, routes, ...layers.flat()],
            { k: 2, ...attributes },
            { domain: "com.microsoft" },
          )[0],
      );
    }
  });

  it("is either matrix of a recurrent layer", async () => {
    for (const [op, gates, hidden, width] of [
      ["RNN", 1, 101, 5],
      ["GRU", 3, 101, 5],
      ["LSTM", 4, 70, 5],
      ["LSTM", 4, 8, 301],
    ]) {
      const small = (...shape) =>
        tensor(
          randn(shape).data.map((x) => x / 16),
          shape,
        );
      const weights = [width, hidden].map((depth) => small(2, gates * hidden, depth));
      const attributes = { hidden_size: hidden, direction: "bidirectional" };
      await check(
        { x: randn([3, 2, width]) },
        (b, { x }) => b.op(op, [x, ...weights], attributes)[0],
      );
    }
  });

  it("goes to the CPU if not even one column of it fits", async () => {
    const table = randn([LIMIT, 2]);
    const feeds = { i: ids([LIMIT - 1]) };
    const graph = graphFor(feeds, (b, { i }) => ({ y: b.gather(table, i) }));
    const session = await Session.create(await graph.toOnnx(), onGpu);
    assert.deepEqual((await session.run(feeds)).y.data, table.data.slice(-2));
    assert.equal((await devicesOf(session, feeds)).at(-1), "Gather cpu");
  });
});
