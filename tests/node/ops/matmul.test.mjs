// Float32 products that are taken in slices or in streams, against float64.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { sessionOf } from "../support/helpers.mjs";
import { assertClose, signed, specOf } from "../support/numbers.mjs";

test("a deep or wide product takes any transposition, and its epilogue once", async () => {
  for (const [rows, depth, columns] of [
    [1, 1100, 9],
    [1, 33, 1131],
    [3, 700, 20],
    [7, 513, 8],
    [61, 1031, 107],
    [243, 301, 131],
    [515, 1031, 1045],
  ]) {
    // Of a large result, a sample that meets every row and every column.
    const step = rows > 100 ? 211 : 1;
    const sample = Array.from({ length: Math.ceil((rows * columns) / step) }, (_, i) => i * step);
    for (let form = 0; form < 8; form++) {
      const [leftTransposed, rightTransposed, constant] = [form & 1, form & 2, form & 4];
      const a = leftTransposed ? signed(depth, rows) : signed(rows, depth);
      const w = rightTransposed ? signed(columns, depth) : signed(depth, columns);
      const [bias, residual] = [signed(columns), signed(rows, columns)];
      const session = await sessionOf(
        { a: specOf(a), w: specOf(w), residual: specOf(residual) },
        (b, inputs) => {
          const right = constant ? b.constant(w) : inputs.w;
          const product = b.matmul(
            leftTransposed ? b.transpose(inputs.a) : inputs.a,
            rightTransposed ? b.transpose(right) : right,
          );
          return { y: b.relu(b.add(b.add(product, bias), inputs.residual)) };
        },
      );
      const expected = sample.map((i) => {
        const [row, column] = [Math.floor(i / columns), i % columns];
        let sum = residual.data[i] + bias.data[column];
        for (let k = 0; k < depth; k++) {
          sum +=
            a.data[leftTransposed ? k * rows + row : row * depth + k] *
            w.data[rightTransposed ? column * depth + k : k * columns + column];
        }
        return Math.max(sum, 0);
      });
      const { y } = await session.run({ a, w, residual });
      assertClose(
        sample.map((i) => y.data[i]),
        expected,
        1e-4,
        `${rows} rows, form ${form}`,
      );
      session.dispose();
    }
  }
});

test("zeros are skipped, and that changes no bit of the other rows", async () => {
  for (const [rows, depth, columns] of [
    [33, 1301, 107],
    [301, 70, 203],
    [530, 1100, 515],
  ]) {
    const [dense, w, bias] = [signed(rows, depth), signed(depth, columns), signed(columns)];
    const session = await sessionOf({ a: specOf(dense) }, (b, { a }) => ({
      y: b.tanh(b.add(b.matmul(a, b.constant(w)), bias)),
    }));
    const lastRow = ({ data }) => data.slice(-data.length / rows);
    const rectified = dense.data.map((x) => Math.max(x, 0));
    const sparse = tensor(rectified, dense.shape);
    dense.data.set(lastRow(sparse), (rows - 1) * depth);
    const expected = Array.from(bias.data, (term, column) =>
      Math.tanh(
        lastRow(sparse).reduce((sum, x, k) => sum + x * w.data[k * columns + column], term),
      ),
    );

    // One session meets both kinds of input in turn.
    const results = [sparse, dense, sparse].map((a) => session.runSync({ a }).y);
    assertClose(lastRow(results[0]), expected, 1e-4, `${rows} rows`);
    assert.deepEqual(lastRow(results[1]), lastRow(results[0]));
    assert.deepEqual(results[2].data, results[0].data);
    session.dispose();
  }
});
