// Shaders against the CPU, where the conformance suite's tensors are too small or too tame: across the
// edges of tiles and workgroups, and on values that WGSL's own functions leave undefined.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { randn, Session, tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { bytes, check, checkOp, ints, runOnBoth, usePlainDevice } from "../support/gpu-checks.mjs";
import { graphOf } from "../support/helpers.mjs";

const HARD = [
  0,
  1e-30,
  1e-4,
  0.2,
  0.3,
  0.5,
  0.999,
  1,
  1.5,
  2,
  2.5,
  3,
  7,
  20,
  88,
  100,
  12345.678,
  Infinity,
];
const hard = [...HARD, ...HARD.map((x) => -x), NaN];

/** Each element is right in proportion to its own size, and one that is not finite is exactly right. */
function assertSameElements(op, found, wanted, describeOperands) {
  for (const [i, x] of wanted.data.entries()) {
    const y = found.data[i];
    const isClose = Number.isFinite(x) && Math.abs(y - x) <= 2e-5 * Math.abs(x) + 3e-7;
    assert.ok(Object.is(x, y) || isClose, `${op}(${describeOperands(i)}) is ${y}, not ${x}`);
  }
}

describe("shaders", { skip }, () => {
  usePlainDevice();

  it("compute functions of one argument over all of float32", async () => {
    const ops =
      `Abs Neg Sign Floor Ceil Round Reciprocal Sqrt Exp Log Erf Sin Cos Tan Asin Acos Atan
      Sinh Cosh Tanh Asinh Acosh Atanh Relu Sigmoid HardSigmoid Gelu IsNaN`.split(/\s+/);
    const results = await runOnBoth({ x: tensor(hard) }, (b, { x }) =>
      ops.map((op) => b.op(op, [x])[0]),
    );
    for (const [k, op] of ops.entries())
      assertSameElements(op, results[0][k], results[1][k], (i) => hard[i]);
    await checkOp("Gelu", [tensor([-Infinity, -1, NaN])], { approximate: "tanh" });
  });

  it("compute functions of two", async () => {
    const ops = ["Pow", "Div", "Min", "Max", "Equal", "Less", "GreaterOrEqual"];
    const feeds = { x: tensor(hard, [hard.length, 1]), y: tensor(hard) };
    const results = await runOnBoth(feeds, (b, { x, y }) => ops.map((op) => b.op(op, [x, y])[0]));
    const operands = (i) => [hard[Math.floor(i / hard.length)], hard[i % hard.length]];
    for (const [k, op] of ops.entries())
      assertSameElements(op, results[0][k], results[1][k], operands);
  });

  it("cast and count with the CPU's very bits", async () => {
    const x = tensor([...hard, 3e-8, 6e-6, 1 + 2 ** -11, 65519, 65520, 3e9, -3e9, 1e19, -1e19]);
    const dtypes = ["float16", "int64", "int32", "int8", "uint8", "bool"];
    const casts = await runOnBoth({ x }, (b, { x }) => dtypes.map((dtype) => b.cast(x, dtype)));
    assert.deepEqual(...casts);

    await checkOp("QuantizeLinear", [x, tensor(0.5), tensor(Int8Array.of(3), [])]);

    const wide = [0n, 1n, -1n, 2n ** 31n, -(2n ** 32n), 2n ** 32n - 1n, 3n ** 39n, -(2n ** 63n)];
    const ops = ["Add", "Sub", "Mul", "Max", "Less", "Equal"];
    const feeds = { x: ints(wide, [wide.length, 1]), y: ints(wide) };
    assert.deepEqual(
      ...(await runOnBoth(feeds, (b, { x, y }) => ops.map((op) => b.op(op, [x, y])[0]))),
    );
  });

  it("multiply matrices across the edges of tiles", async () => {
    for (const shapes of [
      [
        [33, 17],
        [17, 65],
      ],
      [
        [2, 3, 70],
        [70, 130],
      ],
      [
        [2, 1, 40, 5],
        [3, 5, 9],
      ],
      [
        [3, 1000],
        [1000, 7],
      ],
      [[600], [2, 600, 3]],
      [[2, 9, 31], [31]],
      [
        [6, 0],
        [0, 5],
      ],
    ]) {
      await checkOp("MatMul", shapes);
    }
    for (const rows of [2, 37]) {
      await check(
        { x: randn([20, rows]), w: randn([70, 20]), r: randn([rows, 70]) },
        (b, { x, w, r }) => b.tanh(b.add(b.matmul(b.transpose(x), b.transpose(w)), r)),
      );
    }
  });

  it("multiply by weights of a few bits", async () => {
    const [K, N, blocks] = [75, 67, 3];
    for (const [rows, bits, zeros] of [
      [1, 4, null],
      [3, 4, bytes(N, 2)],
      [35, 4, bytes(N, 2)],
      [2, 8, [N, blocks]],
      [9, 8, null],
      [1, 2, bytes(N, 1)],
    ]) {
      const operands = [[rows, K], bytes(N, blocks, 4 * bits), [N, blocks], zeros, null, [N]];
      await checkOp(
        "MatMulNBits",
        operands,
        { K, N, bits, block_size: 32 },
        { domain: "com.microsoft" },
      );
    }
  });

  it("convolve and pool", async () => {
    const window = { strides: [2, 1], dilations: [1, 2], pads: [1, 0, 2, 3] };
    await checkOp("Conv", [[2, 6, 17, 12], [70, 3, 3, 2], [70]], { ...window, group: 2 });
    await checkOp("Conv", [[2, 6, 17, 12], [12, 1, 3, 3], [12]], { ...window, group: 6 });
    await checkOp("Conv", [
      [1, 2, 150],
      [9, 2, 64],
    ]);
    await checkOp(
      "Conv",
      [
        [1, 2, 5, 6, 7],
        [8, 2, 2, 3, 2],
      ],
      { pads: [1, 1, 0, 0, 1, 1] },
    );
    await checkOp("ConvTranspose", [[2, 6, 7, 9], [6, 35, 3, 2], [70]], {
      ...window,
      group: 2,
      output_padding: [1, 0],
    });
    await checkOp(
      "ConvTranspose",
      [
        [2, 4, 7, 9],
        [4, 1, 3, 3],
      ],
      { ...window, group: 4 },
    );
    const pool = { kernel_shape: [3, 2], strides: [2, 2], pads: [1, 0, 1, 1], ceil_mode: 1 };
    await checkOp("MaxPool", [[2, 3, 12, 13]], pool, { outputs: 2 });
    await checkOp("AveragePool", [[2, 3, 12, 13]], { ...pool, count_include_pad: 1 });
    await checkOp("AveragePool", [[1, 1, 2]], { kernel_shape: [2], dilations: [3], pads: [1, 1] });
  });

  it("reduce long lines, short lines and lines across rows", async () => {
    for (const shape of [
      [3, 5000],
      [300, 7],
      [2000, 3],
      [130, 130],
    ]) {
      await check({ x: randn(shape) }, (b, { x }) => [
        ...[0, 1].flatMap((axis) => [
          b.reduceSum(x, { axes: [axis] }),
          b.softmax(x, { axis }),
          b.op("ArgMax", [b.floor(x)], { axis, select_last_index: axis })[0],
        ]),
        b.reduceMax(x),
        b.layerNorm(x),
        b.rmsNorm(x),
      ]);
    }
    const x = tensor([
      [1, -Infinity, 3],
      [NaN, 1, 2],
      [-Infinity, -Infinity, -Infinity],
      [1e30, 0, -1e30],
    ]);
    await check({ x }, (b, { x }) => [
      b.softmax(x),
      b.logSoftmax(x),
      b.reduceMax(x, { axes: [1] }),
    ]);
  });

  it("attend over several blocks of keys", async () => {
    await checkOp("Attention", [
      [2, 4, 19, 24],
      [2, 2, 150, 24],
      [2, 2, 150, 70],
      [2, 1, 19, 150],
    ]);
    await checkOp(
      "Attention",
      [
        [1, 2, 70, 80],
        [1, 2, 70, 80],
        [1, 2, 70, 8],
      ],
      { is_causal: 1, softcap: 2 },
    );
    const past = [1, 1, 129, 8];
    await checkOp("Attention", [[1, 3, 1, 8], [1, 1, 1, 8], [1, 1, 1, 8], null, past, past], {
      is_causal: 1,
    });
    const hidden = tensor(
      Uint8Array.from({ length: 200 }, (_, i) => i > 180),
      [2, 100],
      "bool",
    );
    await checkOp("Attention", [[1, 1, 2, 8], [1, 1, 100, 8], [1, 1, 100, 8], hidden]);
  });

  it("append to a cache whose sequences differ in length, and attend within a window", async () => {
    const past = [2, 2, 70, 16];
    const feeds = {
      q: randn([2, 1, 64]),
      k: randn([2, 1, 32]),
      v: randn([2, 1, 32]),
      pastKeys: randn(past),
      pastValues: randn(past),
      lengths: tensor([70, 33], [2], "int32"),
    };
    const attributes = { num_heads: 4, kv_num_heads: 2, do_rotary: 1, local_window_size: 40 };
    await check(feeds, (b, inputs) => {
      const operands = [
        ...Object.values(inputs),
        tensor(71, [], "int32"),
        randn([80, 8]),
        randn([80, 8]),
      ];
      return b.op("GroupQueryAttention", operands, attributes, {
        domain: "com.microsoft",
        outputs: 3,
      });
    });
  });

  it("add the updates that meet at an element", async () => {
    const indices = ints(
      Array.from({ length: 500 }, (_, i) => (i % 7) - 3),
      [500, 1],
    );
    await checkOp("ScatterND", [[4, 3], indices, [500, 3]], { reduction: "add" });
  });

  it("leave nothing of a buffer's last use beside an odd number of half bytes", async () => {
    const graph = graphOf({ x: { dtype: "float32", shape: ["n"] } }, (b, { x }) => ({
      y: b.op("QuantizeLinear", [x, tensor(1), tensor(Uint8Array.of(0), [], "uint4")])[0],
    }));
    const session = await Session.create(graph, { device: "webgpu" });
    await session.run({ x: tensor([15, 15, 15, 15]) });
    const { y } = await session.run({ x: tensor([1, 2, 3]) });
    assert.deepEqual([...y.data], [0x21, 0x03]);
  });

  it("cover more workgroups than one dimension holds", async () => {
    const size = 128 * 65_536 + 5;
    const x = tensor(new Float32Array(size).fill(1).fill(3, -2));
    await check({ x }, (b, { x }) => b.slice(b.neg(x), [size - 300], [300]));
  });
});
