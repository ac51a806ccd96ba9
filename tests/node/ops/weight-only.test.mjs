// Products with weights of 4 and 8 bits, against the same products in float64.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { tensor } from "heddle";
import { floats, sessionOf } from "../support/helpers.mjs";
import { assertClose, below, signed, stepsOf } from "../support/numbers.mjs";

const NBITS = "com.microsoft.MatMulNBits";

/** Bytes of values of so many bits, the first in the lowest. */
function packed(values, bits) {
  const bytes = new Uint8Array(Math.ceil((values.length * bits) / 8));
  values.forEach((value, i) => {
    bytes[(i * bits) >> 3] |= (value & (2 ** bits - 1)) << ((i * bits) & 7);
  });
  return bytes;
}

/** Calls `term(x, k, column, row)` for each product of each element of the result, and sums. */
function sums(x, columns, term) {
  const [rows, depth] = x.shape;
  return Array.from({ length: rows * columns }, (_, i) => {
    const row = Math.floor(i / columns);
    let sum = 0;
    for (let k = 0; k < depth; k++) sum += term(x.data[row * depth + k], k, i % columns, row);
    return sum;
  });
}

/** The largest magnitude among the `length` activations of a row that are rounded with this one. */
function peakAround(row, k, length) {
  const first = k - (k % length);
  return Math.max(...row.subarray(first, first + length).map(Math.abs));
}

/** A session of MatMulNBits, and a check of it on some rows, which gives the result. */
async function productOf(form) {
  const { bits, K, N, size, level = 0, precision = "exact", zeros, bfloat16, fill } = form;
  const blocks = Math.ceil(K / size);
  const values = below(2 ** bits, N * blocks * size).map((value) => fill ?? value);
  const scales = signed(N, blocks);
  if (bfloat16) {
    const words = new Uint32Array(scales.data.buffer, scales.data.byteOffset, N * blocks);
    words.set(words.map((word) => word & 0xffff0000));
  }
  const bias = signed(N);
  const points = Array.from({ length: N }, () => below(2 ** bits, blocks));
  const pointBytes = Uint8Array.from(points.flatMap((row) => [...packed(row, bits)]));
  const body = (b, { x }) => {
    const operands = [
      x,
      tensor(packed(values, bits), [N, blocks, (size * bits) / 8]),
      scales,
      zeros ? tensor(pointBytes) : null,
      null,
      bias,
    ];
    const attributes = { K, N, bits, block_size: size, accuracy_level: level };
    return { y: b.op("MatMulNBits", operands, attributes, { domain: "com.microsoft" })[0] };
  };
  const session = await sessionOf({ x: floats("rows", K) }, body, { precision });
  const scale = (k, n) => scales.data[n * blocks + Math.floor(k / size)];
  const zero = (k, n) => (zeros ? points[n][Math.floor(k / size)] : 2 ** (bits - 1));
  const weight = (k, n) => (values[n * blocks * size + k] - zero(k, n)) * scale(k, n);

  return async (x) => {
    const expected = sums(x, N, (a, k, n) => a * weight(k, n)).map((y, i) => y + bias.data[i % N]);
    // A rounded activation is off by at most half a step. A run's largest is 127 steps, or 32,767
    // where the model alone allows the rounding and the weights have 8 bits.
    const steps = precision === "fast" || bits === 4 ? 127 : 32767;
    const rounds = precision === "fast" || level === 4;
    const halfSteps = x.data.map((_, i) => {
      const row = x.data.subarray(i - (i % K), i - (i % K) + K);
      return rounds ? peakAround(row, i % K, Math.min(size, 32)) / steps / 2 : 0;
    });
    // Besides, eight float32 roundings of each term, where a float32 sum of one run may have 32.
    const errors = sums(
      x,
      N,
      (a, k, n, row) =>
        2 ** (bits - 21) * Math.abs(a * scale(k, n)) +
        halfSteps[row * K + k] * Math.abs(weight(k, n)),
    );
    const { y } = await session.run({ x });
    const label = JSON.stringify({ ...form, rows: x.shape[0] });
    assertClose(
      y.data,
      expected,
      errors.map((e) => e + 2 ** -23),
      label,
    );
    return y.data;
  };
}

const ACCURACIES = {
  "level 0": { level: 0 },
  "level 4": { level: 4 },
  'the precision "fast"': { precision: "fast" },
};

for (const bits of [4, 8]) {
  for (const [name, accuracy] of Object.entries(ACCURACIES)) {
    test(`MatMulNBits of ${bits} bits keeps the accuracy of ${name}`, async () => {
      for (const [K, N, size] of [
        [1, 1, 16],
        [16, 8, 16],
        [45, 13, 16],
        [100, 7, 32],
        [200, 21, 64],
        [70, 9, 256],
        [600, 130, 32],
      ]) {
        for (const more of [
          {},
          { zeros: true },
          { bfloat16: true },
          { zeros: true, bfloat16: true },
        ]) {
          const check = await productOf({ bits, K, N, size, ...accuracy, ...more });
          for (const rows of [1, 0, 2, 7, N > 100 ? 9 : 53]) await check(signed(rows, K));
        }
      }
    });

    test(`${bits} bits at ${name} neither saturate nor lose what is not finite`, async () => {
      const form = { bits, K: 128, N: 9, size: 128, fill: 2 ** bits - 1 };
      const check = await productOf({ ...form, ...accuracy });
      for (const value of [1, -1, 0, 1e-35])
        await check(tensor(new Float32Array(5 * 128).fill(value), [5, 128]));
      for (const value of [Infinity, -Infinity, Number.NaN]) {
        const x = signed(2, 128);
        x.data[77] = value;
        await check(x);
      }
    });
  }

  test(`the precision "fast" rounds the rows of ${bits} bits, each as it would alone`, async () => {
    const K = 64;
    const check = await productOf({ bits, K, N: 43, size: 32, precision: "fast" });
    const x = signed(9, K);
    x.data.set([1, 0]);
    const together = await check(x);
    for (let row = 0; row < 9; row++) {
      const alone = await check(tensor(x.data.slice(row * K, (row + 1) * K), [1, K]));
      assert.deepEqual(alone, together.slice(row * 43, (row + 1) * 43));
    }
    // Less than half a step of 16 bits, and far more than float32 would lose.
    x.data[1] = 2 ** -17;
    assert.deepEqual(await check(x), together);
  });
}

// Only the relaxed build on x86 chooses its kernels by whether the processor has VNNI.
const NO_VNNI = "--no-enable-avx-vnni";
if (
  process.arch === "x64" &&
  process.env.HEDDLE_SIMD === "relaxed" &&
  !process.execArgv.includes(NO_VNNI)
) {
  test("all of this file holds where the relaxed dot product saturates", () => {
    const { NODE_TEST_CONTEXT: _, ...env } = process.env;
    const args = [...process.execArgv, NO_VNNI, fileURLToPath(import.meta.url)];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { env, encoding: "utf8" });
    assert.equal(status, 0, stdout + stderr);
  });
}

test("a lone row by millions of weights is what it is among other rows", async () => {
  // An odd number of panels, the last of which is not full.
  const [K, N] = [1024, 16_387];
  const weights = tensor(Uint8Array.from(below(256, (N * K) / 2)), [N, K / 32, 16]);
  const operands = [weights, signed(N, K / 32)];
  const attributes = { K, N, block_size: 32, accuracy_level: 4 };
  const session = await sessionOf({ x: floats("rows", K) }, (b, { x }) => ({
    y: b.op("MatMulNBits", [x, ...operands], attributes, { domain: "com.microsoft" })[0],
  }));
  const x = signed(4, K);
  const together = await session.run({ x });
  const alone = await session.run({ x: tensor(x.data.slice(0, K), [1, K]) });
  assert.deepEqual(alone.y.data, together.y.data.slice(0, N));
});

const GATES = {
  silu: [(b, g) => b.mul(g, b.sigmoid(g)), (g) => g / (1 + Math.exp(-g))],
  gelu: [
    (b, g) => b.op("Gelu", [g], { approximate: "tanh" })[0],
    (g) => (g / 2) * (1 + Math.tanh(Math.sqrt(2 / Math.PI) * (g + 0.044715 * g ** 3))),
  ],
};

test("a gated layer is one step, which gives what its two products do", async () => {
  for (const form of [
    { K: 45, N: 13, bits: 4, level: 0, gate: "silu", zeros: true, bias: true },
    { K: 600, N: 130, bits: 8, level: 0, gate: "gelu" },
    { K: 96, N: 1003, bits: 4, level: 4, gate: "gelu", bias: true },
    // These are read as two streams, unless only one product has short scales.
    { K: 576, N: 1539, bits: 4, level: 4, gate: "silu", zeros: true },
    { K: 576, N: 1539, bits: 4, level: 4, gate: "silu", unlikeScales: true },
  ]) {
    const { K, N, bits, level } = form;
    const blocks = Math.ceil(K / 32);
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
    const [gate, up] = [0, 1].map(() => [
      bytes(N, blocks, 4 * bits),
      tensor(
        signed(N, blocks).data.map((scale) => scale / 2 ** bits),
        [N, blocks],
      ),
      form.zeros ? bytes(N * Math.ceil((blocks * bits) / 8)) : null,
      null,
      form.bias ? signed(N) : null,
    ]);
    if (form.unlikeScales) gate[1].data.fill(2 ** -4);
    const products = (b, { x }) => {
      const attributes = { K, N, bits, block_size: 32, accuracy_level: level };
      const by = (weights) =>
        b.op("MatMulNBits", [x, ...weights], attributes, { domain: "com.microsoft" })[0];
      return { g: by(gate), u: by(up) };
    };
    const [activate, reference] = GATES[form.gate];
    const apart = await sessionOf({ x: floats("rows", K) }, products);
    const gated = await sessionOf({ x: floats("rows", K) }, (b, inputs) => {
      const { g, u } = products(b, inputs);
      return { y: b.mul(activate(b, g), u) };
    });
    assert.deepEqual(await stepsOf(gated, { x: signed(1, K) }), ["GatedNBitsProduct"]);
    const withNaN = signed(1, K);
    withNaN.data[3] = Number.NaN;
    for (const x of [...[1, 0, 2, 7, 53].map((rows) => signed(rows, K)), withNaN]) {
      const { g, u } = await apart.run({ x });
      const expected = Array.from(g.data, (value, i) => reference(value) * u.data[i]);
      const errors = expected.map((y, i) => 1e-6 * (Math.abs(y) + Math.abs(u.data[i])));
      assertClose((await gated.run({ x })).y.data, expected, errors, JSON.stringify(form));
    }
  }
});

test("products that share their weights keep their own scales and zero points", async () => {
  const weights = tensor(new Uint8Array(8).fill(0x99), [1, 1, 8]);
  const session = await sessionOf({ x: floats(1, 16) }, (b, { x }) => {
    const product = (input, scale, zero) => {
      const operands = [input, weights, tensor([scale]), tensor(Uint8Array.of(zero))];
      const attributes = { K: 16, N: 1, block_size: 16 };
      return b.op("MatMulNBits", operands, attributes, { domain: "com.microsoft" })[0];
    };
    return { p: product(x, 1, 8), q: product(b.abs(x), 2, 8), r: product(b.relu(x), 2, 6) };
  });
  const { p, q, r } = await session.run({ x: tensor(new Float32Array(16).fill(1), [1, 16]) });
  assertClose([...p.data, ...q.data, ...r.data], [16, 32, 96], 1e-4);
});

test("an outlier among the activations costs no more than a few roundings of it", async () => {
  const check = await productOf({ bits: 4, K: 512, N: 16, size: 32, zeros: true });
  const x = signed(1, 512);
  // In the last run, so that no later sum is rounded at its size.
  x.data[500] = 3000;
  await check(x);
});

test("DequantizeLinear of constant weights into MatMul becomes one product", async () => {
  const [K, N] = [70, 11];
  const x = signed(3, K);
  for (const dtype of ["int4", "uint4", "int8", "uint8"]) {
    const bits = Number(dtype.at(-1));
    const quantized = (shape) => {
      const count = shape.reduce((a, b) => a * b, 1);
      const bytes = packed(below(2 ** bits, count), bits);
      return tensor(dtype === "int8" ? new Int8Array(bytes.buffer) : bytes, shape, dtype);
    };
    // Whether it is transposed, the shape of the scales, the attributes, and whether that fuses.
    const forms = [
      [false, [3, N], { axis: 0, block_size: 32 }, true],
      [true, [N, 5], { axis: 1, block_size: 16 }, true],
      [false, [1, N], { axis: 0, block_size: 128 }, true],
      [false, [N], { axis: 1 }, true],
      [true, [N], { axis: 0 }, true],
      [false, [], {}, true],
      [false, [K], { axis: 0 }, false],
      [false, [K, 1], { axis: 1, block_size: 16 }, false],
      [false, [3, N], { axis: 0, block_size: 24 }, false],
    ];
    for (const [transposed, shape, attributes, fuses] of forms) {
      for (const zeros of [null, quantized(shape)]) {
        const operands = [quantized(transposed ? [N, K] : [K, N]), signed(...shape), zeros];
        const body = (b, inputs) => {
          const [weights] = b.op("DequantizeLinear", operands, attributes);
          return { y: b.matmul(inputs.x, transposed ? b.transpose(weights) : weights) };
        };
        const session = await sessionOf({ x: floats(3, K) }, body);
        const written = await sessionOf({ x: floats(3, K) }, body, { optimize: false });
        const label = JSON.stringify([dtype, transposed, shape, zeros !== null]);
        assertClose(
          (await session.run({ x })).y.data,
          (await written.run({ x })).y.data,
          2 ** bits * 4e-6,
          label,
        );
        assert.equal((await stepsOf(session, { x })).join() === NBITS, fuses, label);
      }
    }
  }
});
