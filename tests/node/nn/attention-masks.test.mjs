// The masks of nn.MultiHeadAttention. tests/models/training.test.mjs holds keyMask against PyTorch.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ones, tensor, Variable, zeros } from "heddle";
import * as nn from "heddle/nn";
import { failure } from "../support/helpers.mjs";
import { assertClose, moduleOf, TRAINING } from "../support/nn.mjs";

/** Attention whose scores are all zero, so that a query gets the mean of the values that it attends to. */
function averaging(options) {
  const attention = new nn.MultiHeadAttention(1, 1, { bias: false, ...options });
  attention.in_proj_weight.write(tensor([[0], [0], [1]]));
  attention.out_proj.weight.write(ones([1, 1]));
  return attention;
}

const run = async (module, x, options) => (await module.run(x, options)).toArray();

// The batch is as long as the sequences.
const query = tensor([1, 2, 6, 10, 20, 60, 100, 200, 600], [3, 3, 1]);
const padding = [1, 1, 1, 1, 1, 0, 1, 0, 0];
const lower = [1, 0, 0, 1, 1, 0, 1, 1, 1];

test("keyMask hides each example's own padding", async () => {
  const expected = [3, 3, 3, 15, 15, 15, 100, 100, 100];
  for (const dtype of ["bool", "int32", "int64"]) {
    const x = { query, keyMask: tensor(padding, [3, 3], dtype) };
    assertClose(await run(averaging(), x), expected);
    assertClose(await run(averaging({ dropout: 1e-9 }), x, TRAINING), expected);
  }
  const x = {
    query: tensor([1, 10, 2, 20, 6, 60], [3, 2, 1]),
    keyMask: tensor(padding.slice(0, 6), [2, 3], "bool"),
  };
  assertClose(await run(averaging({ batchFirst: false }), x), [3, 15, 3, 15, 3, 15]);
});

test("keyMask combines with a mask and with the causal order", async () => {
  const expected = [1, 1.5, 3, 10, 15, 15, 100, 100, 100];
  const keyMask = tensor(padding, [3, 3], "int64");
  assertClose(await run(averaging({ causal: true }), { query, keyMask }), expected);
  const shape = [1, 1, 3, 3];
  for (const mask of [tensor(lower, shape, "bool"), tensor(lower.map(Math.log), shape)]) {
    assertClose(await run(averaging(), { query, keyMask, mask }), expected);
  }
});

test("a mask whose first axis could be the batch is refused", async () => {
  const refusal = failure("invalid-argument", /keyMask/);
  for (const mask of [tensor(padding, [3, 3], "bool"), zeros([3, 3])]) {
    await assert.rejects(run(averaging(), { query, mask }), refusal);
  }
  const twoHeads = new nn.MultiHeadAttention(2, 2);
  const x = { query: ones([2, 3, 2]), mask: ones([2, 3, 3], "bool") };
  await assert.rejects(run(twoHeads, x), refusal);
});

test("a mask of [queries, keys] serves where it cannot be mistaken", async () => {
  const attention = averaging();
  const mask = tensor(lower, [3, 3], "bool");
  const two = tensor(query.data.slice(0, 6), [2, 3, 1]);
  assertClose(await run(attention, { query: two, mask }), [1, 1.5, 3, 10, 15, 30]);
  // Reading a size has forward traced with the batch as a number.
  const maskOf = (x) => tensor(lower, [x.shape[1], x.shape[1]], "bool");
  for (const build of [() => mask, (_, x) => maskOf(x), (b, x) => b.constant(maskOf(x))]) {
    const net = moduleOf((b, x) => attention.forward(b, { query: x, mask: build(b, x) }), {
      attention,
    });
    assertClose(await run(net, query), [1, 1.5, 3, 10, 15, 30, 100, 150, 300]);
  }
});

test("a mask that forward builds is refused only if its elements come from an input", async () => {
  const attention = averaging();
  const causal = new Variable(tensor(lower.map(Math.log), [3, 3]), { trainable: false });
  const netOf = (build) => {
    const forward = (b, x) => attention.forward(b, { query: x, mask: build(b, x) });
    return moduleOf(forward, { attention, causal });
  };
  for (const lengthOf of [(b, x) => b.dim(x, 1), (_, x) => x.shape[1]]) {
    const square = (b, x) => [lengthOf(b, x), lengthOf(b, x)];
    for (const build of [
      (b, x) => b.slice(causal, [0, 0], square(b, x)),
      (b, x) => b.triangular(b.expand(b.constant(-1e9), square(b, x)), { diagonal: 1 }),
    ]) {
      assertClose(await run(netOf(build), query), [1, 1.5, 3, 10, 15, 30, 100, 150, 300]);
    }
  }
  const ofTokens = netOf((b, x) => b.greater(b.reshape(x, [b.dim(x, 0), -1]), 0));
  await assert.rejects(run(ofTokens, query), failure("invalid-argument", /keyMask/));
});

test("a keyMask of another shape or dtype is named", async () => {
  for (const [keyMask, code] of [
    [ones([3, 2], "bool"), "shape-mismatch"],
    [ones([3], "bool"), "shape-mismatch"],
    [ones([3, 3]), "invalid-argument"],
  ]) {
    await assert.rejects(run(averaging(), { query, keyMask }), failure(code, /keyMask/));
  }
});
