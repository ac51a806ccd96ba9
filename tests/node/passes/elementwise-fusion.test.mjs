// Elementwise fusion: the steps that it leaves, and that they give what the nodes give one by one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, randn, tensor } from "heddle";
import { failure, floats, sessionOf } from "../support/helpers.mjs";
import { assertSteps } from "../support/steps.mjs";

manualSeed(5);

/** Fusion changes no bit, since each instruction is the loop that its node would have run. */
const check = (shapes, steps, body) => assertSteps(shapes, steps, body, 0);

test("a chain becomes one step, and computes its formula", async () => {
  const session = await sessionOf({ x: floats(3), y: floats(2, 1) }, (b, { x, y }) => ({
    z: b.div(b.sub(b.mul(b.abs(b.add(x, y)), 3), y), b.add(b.mul(x, x), 1)),
  }));
  const feeds = { x: tensor([0, 1, -3]), y: tensor([[2], [-1]]) };
  const expected = [2, -1].map((y) =>
    [0, 1, -3].map((x) => Math.fround((Math.abs(x + y) * 3 - y) / (x * x + 1))),
  );
  assert.deepEqual(session.runSync(feeds).z.toArray(), expected);
  // The divisor is smaller than the result, so it is computed once beforehand.
  const { steps } = await session.profile(feeds);
  assert.deepEqual(
    steps.map(({ op }) => op),
    ["FusedElementwise", "FusedElementwise"],
  );
  session.dispose();
});

test("every kind of instruction fuses", async () => {
  const unary = "abs neg sign floor ceil roundEven reciprocal sqrt exp log erf sin cos tanh relu";
  const activations = "sigmoid gelu hardSwish hardSigmoid leakyRelu elu softplus softsign";
  for (const method of `${unary} ${activations}`.split(" ")) {
    await check({ x: [37] }, "FusedElementwise", (b, { x }) => b.sub(b[method](b.neg(x)), x));
  }
  for (const method of ["add", "sub", "mul", "div", "min", "max", "prelu"]) {
    await check({ x: [5, 7], y: [7] }, "FusedElementwise", (b, { x, y }) => b.exp(b[method](x, y)));
  }
  for (const method of ["equal", "greater", "greaterOrEqual", "lesser", "lesserOrEqual"]) {
    await check({ x: [5, 7], y: [5, 7] }, "FusedElementwise", (b, { x, y }) => {
      const holds = b[method](b.floor(x), b.floor(y));
      const both = b.logicalAnd(b.logicalNot(holds), b.greater(x, -1));
      return b.add(
        b.where(both, b.pow(x, 2), b.clamp(y, { minValue: 0 })),
        b.cast(holds, "float32"),
      );
    });
  }
});

test("operands broadcast across strips and tiles", async () => {
  for (const shapes of [
    { x: [70001], y: [1], z: [] },
    { x: [3, 1, 700], y: [11, 1], z: [11, 700] },
    { x: [2, 900, 24], y: [2, 1, 24], z: [900, 1] },
    { x: [4, 9000], y: [9000], z: [4, 1] },
    { x: [2, 0, 3], y: [3], z: [0, 1] },
  ]) {
    await check(shapes, "FusedElementwise", (b, { x, y, z }) => b.mul(b.tanh(b.add(x, y)), z));
  }
});

test("a value that is needed elsewhere is computed once", async () => {
  await check({ x: [9] }, "FusedElementwise FusedElementwise", (b, { x }) => {
    const shared = b.exp(b.neg(x));
    return [shared, b.abs(b.sin(shared))];
  });
  await check({ x: [4, 9] }, "Exp ReduceSum FusedElementwise", (b, { x }) => {
    const e = b.exp(x);
    return b.log(b.div(e, b.reduceSum(e, { axes: [1], keepDimensions: true })));
  });
  await check({ x: [2100], y: [2100] }, "Less FusedElementwise", (b, { x, y }) => {
    const mask = b.lesser(x, y);
    return [mask, b.where(mask, b.exp(x), y)];
  });
});

test("other dtypes, and constants that raise the rank, keep their meaning", async () => {
  await check({ x: [9] }, "Cast Neg Abs", (b, { x }) => b.abs(b.neg(b.cast(x, "int32"))));
  await check({ x: [9] }, "Max Exp", (b, { x }) => b.exp(b.max(x, tensor([[0.5]]))));
});

test("long chains and many operands are cut into several programs", async () => {
  await check({ x: [300] }, Array(4).fill("FusedElementwise").join(" "), (b, { x }) => {
    let y = x;
    for (let i = 0; i < 50; i++) y = b.sin(b.max(y, -i / 50));
    return y;
  });
  const shapes = Object.fromEntries([..."abcdefghij"].map((name) => [name, [1500]]));
  await check(shapes, "FusedElementwise FusedElementwise", (b, inputs) =>
    Object.values(inputs).reduce((sum, x) => b.sub(x, sum)),
  );
  await check({ x: [1500] }, "FusedElementwise", (b, { x }) => {
    const terms = Array.from({ length: 6 }, (_, i) => b.max(x, i / 10));
    return terms.reduce((sum, term) => b.sub(term, sum));
  });
});

test("a product runs the program that follows it", async () => {
  const [weights, scale] = [randn([40, 300]), randn([300])];
  await check({ x: [2, 13, 40], y: [13, 1] }, "StridedMatMul", (b, { x, y }) =>
    b.sub(b.mul(b.gelu(b.matmul(x, weights)), scale), y),
  );
  await check({ x: [13, 40] }, "StridedMatMul StridedMatMul", (b, { x }) => {
    const gate = b.matmul(x, weights);
    return b.mul(b.tanh(gate), b.matmul(x, randn([40, 300])));
  });
  // The result is larger than the product.
  await check({ x: [13, 40], y: [2, 1, 1] }, "StridedMatMul FusedElementwise", (b, { x, y }) =>
    b.exp(b.mul(b.matmul(x, weights), y)),
  );
});

test("a shape error at run time names the node that has it", async () => {
  const session = await sessionOf({ x: floats("n"), y: floats("m") }, (b, { x, y }) => ({
    z: b.exp(b.neg(b.add(x, y, { label: "join" })), { label: "last" }),
  }));
  assert.equal((await session.profile({ x: randn([3]), y: randn([1]) })).steps.length, 1);
  assert.throws(
    () => session.runSync({ x: randn([3]), y: randn([2]) }),
    failure("shape-mismatch", /"join"/),
  );
  session.dispose();
});
