// Sizes that an operator forbids are refused when they are fed, even if compiling has left no step
// for that operator. The builder's error for the same sizes, written as constants, is the reference.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";

const int64s = (...values) => tensor(BigInt64Array.from(values, BigInt));
const zeros = (shape) => tensor(new Float32Array(shape.reduce((a, b) => a * b, 1)), shape);
const byName = (shapes, make) => Object.fromEntries(shapes.map((s, i) => [`x${i}`, make(s)]));

const CASES = {
  "a broadcast that is read only for its shape": {
    body: (op, [a, b]) => op("Shape", [op("Add", [a, b])]),
    good: [[3], [1]],
    bad: [[3], [2]],
  },
  "a product that is read only for a size that it keeps": {
    body: (op, [a, b]) => op("Shape", [op("MatMul", [a, b])], { end: 1 }),
    good: [
      [2, 3],
      [3, 4],
    ],
    bad: [
      [2, 3],
      [5, 4],
    ],
  },
  "a reshape that is read only for its size": {
    body: (op, [x]) => op("Size", [op("Reshape", [x, int64s(-1, 2)])]),
    good: [[6]],
    bad: [[7]],
  },
  "a window that is read only for its shape": {
    body: (op, [x]) => op("Shape", [op("MaxPool", [x], { kernel_shape: [3] })]),
    good: [[1, 1, 3]],
    bad: [[1, 1, 2]],
  },
  "a bias that would stretch the operand of a composite": {
    body: (op, [x, bias]) => op("com.microsoft.BiasGelu", [x, bias]),
    good: [[2, 4], [4]],
    bad: [[2, 1], [4]],
  },
  "a slope that would stretch the operand of a fused operator that is expanded": {
    body: (op, xs) =>
      op(
        "PRelu",
        xs.map((x) => op("Cast", [x], { to: 11 })),
      ),
    good: [[4], [1]],
    bad: [[1], [4]],
  },
};

for (const [title, { body, good, bad }] of Object.entries(CASES)) {
  test(title, async () => {
    const build = (b, inputs) => ({
      y: body((...node) => b.op(...node)[0], Object.values(inputs)),
    });
    let cause;
    assert.throws(
      () =>
        graphOf(
          byName(bad, (shape) => floats(...shape)),
          build,
        ),
      (error) => {
        cause = error.message.slice(error.message.indexOf(": "), error.message.lastIndexOf(" ("));
        return error.code === "shape-mismatch";
      },
    );

    const unknown = byName(good, (shape) => floats(...shape.map(() => null)));
    for (const optimize of [true, false]) {
      const session = await sessionOf(unknown, build, { optimize });
      const before = await session.run(byName(good, zeros));
      for (let again = 0; again < 2; again++) {
        await assert.rejects(session.run(byName(bad, zeros)), (error) => {
          assert.ok(error.message.includes(cause), `${error.message} lacks ${cause}`);
          return failure("shape-mismatch", /node "/)(error);
        });
      }
      assert.deepEqual((await session.run(byName(good, zeros))).y.shape, before.y.shape);
      session.dispose();
    }
  });
}

test("a branch refuses sizes only when it is taken", async () => {
  const specs = { a: floats("n"), c: floats("m"), taken: { dtype: "bool", shape: [] } };
  const session = await sessionOf(specs, (b, { a, c, taken }) => {
    const shapeOf = (x) => b.op("Shape", [x])[0];
    return {
      y: b.cond(
        taken,
        () => [shapeOf(b.add(a, c))],
        () => [shapeOf(a)],
      )[0],
    };
  });
  const run = (taken) => session.run({ a: zeros([3]), c: zeros([2]), taken: tensor(taken) });
  assert.deepEqual((await run(false)).y.shape, [1]);
  await assert.rejects(run(true), failure("shape-mismatch", /do not broadcast/));
  session.dispose();
});
