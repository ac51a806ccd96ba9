// Float32 products that are taken in slices or in streams, against float64.

import { test } from "node:test";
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
