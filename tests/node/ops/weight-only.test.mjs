// Products with weights of 4 and 8 bits, against the same products in float64.

import assert from "node:assert/strict";
import { test } from "node:test";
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

/** Calls `term(x, k, column)` for each product of each element of the result, and sums. */
function sums(x, columns, term) {
  const [rows, depth] = x.shape;
  return Array.from({ length: rows * columns }, (_, i) => {
    let sum = 0;
    for (let k = 0; k < depth; k++)
      sum += term(x.data[Math.floor(i / columns) * depth + k], k, i % columns);
    return sum;
  });
}

/** A session of MatMulNBits, and a check of it on some rows. */
async function productOf({ bits, K, N, size, level = 0, zeros = false, fill }) {
  const blocks = Math.ceil(K / size);
  const values = below(2 ** bits, N * blocks * size).map((value) => fill ?? value);
  const scales = signed(N, blocks);
  const bias = signed(N);
  const points = Array.from({ length: N }, () => below(2 ** bits, blocks));
  const pointBytes = Uint8Array.from(points.flatMap((row) => [...packed(row, bits)]));
  const session = await sessionOf({ x: floats("rows", K) }, (b, { x }) => {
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
  });
  const scale = (k, n) => scales.data[n * blocks + Math.floor(k / size)];
  const zero = (k, n) => (zeros ? points[n][Math.floor(k / size)] : 2 ** (bits - 1));
  const weight = (k, n) => (values[n * blocks * size + k] - zero(k, n)) * scale(k, n);

  return async (x) => {
    const expected = sums(x, N, (a, k, n) => a * weight(k, n)).map((y, i) => y + bias.data[i % N]);
    // Eight float32 roundings of each term, where a float32 sum of one run may have 32. At level 4,
    // half a step of int8 for rows that lie between -1 and 1.
    const errors = sums(
      x,
      N,
      (a, k, n) =>
        2 ** (bits - 21) * Math.abs(a * scale(k, n)) +
        (level === 4 ? Math.abs(weight(k, n)) / 254 : 0),
    );
    const label = JSON.stringify({ bits, K, N, size, level, zeros, rows: x.shape[0] });
    assertClose(
      (await session.run({ x })).y.data,
      expected,
      errors.map((e) => e + 2 ** -23),
      label,
    );
  };
}

for (const bits of [4, 8]) {
  for (const level of [0, 4]) {
    test(`MatMulNBits of ${bits} bits keeps the accuracy of level ${level}`, async () => {
      for (const [K, N, size] of [
        [1, 1, 16],
        [16, 8, 16],
        [45, 13, 16],
        [100, 7, 32],
        [200, 21, 64],
        [70, 9, 256],
        [600, 130, 32],
      ]) {
        for (const zeros of [false, true]) {
          const check = await productOf({ bits, K, N, size, level, zeros });
          for (const rows of [1, 0, 2, 7, N > 100 ? 9 : 53]) await check(signed(rows, K));
        }
      }
    });

    test(`${bits} bits at level ${level} neither saturate nor lose what is not finite`, async () => {
      const check = await productOf({ bits, K: 128, N: 9, size: 128, level, fill: 2 ** bits - 1 });
      for (const value of [1, -1, 0, 1e-35])
        await check(tensor(new Float32Array(4 * 128).fill(value), [4, 128]));
      for (const value of [Infinity, -Infinity, Number.NaN]) {
        const x = signed(2, 128);
        x.data[77] = value;
        await check(x);
      }
    });
  }
}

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
