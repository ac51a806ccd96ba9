// The com.microsoft operators, against results recorded from ONNX Runtime.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { loadOnnx, Session, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { skip } from "../support/gpu.mjs";
import { usePlainDevice } from "../support/gpu-checks.mjs";
import { failure } from "../support/helpers.mjs";
import { forEachRun } from "../support/text-models.mjs";
import { cases, contrib, DECODING, floatExperts } from "./cases.mjs";
import { modelOf } from "./models.mjs";

const recorded = JSON.parse(readFileSync(new URL("expected.json", import.meta.url)));

function expectedOf({ name, outputs }) {
  const results = recorded[name].map(({ dtype, shape, data }, i) => [
    outputs[i],
    tensor(data.split(" ").map(Number), shape, dtype),
  ]);
  return Object.fromEntries(results);
}

const freeBatch = (shape) => shape.with(0, "batch");

for (const item of cases) {
  test(item.name, async () => {
    const check = (results) => assertSameResults(results, expectedOf(item));
    const first = { x0: item.tensors.x0 };
    await forEachRun(modelOf(item, first, freeBatch), first, check);
    await forEachRun(modelOf(item, item.tensors), item.tensors, check);

    const graph = await loadOnnx(modelOf(item, first, freeBatch));
    const standard = await graph.toOnnx({ standard: true }).finally(() => graph.dispose());
    const session = await Session.create(standard);
    check(await session.run(first).finally(() => session.dispose()));
  });
}

test("an expert that no token chooses is not computed", async () => {
  const operands = floatExperts(6).with(1, tensor([1, 2, 0, 0, 3, 0, 1, 0, 0, 1, 2, 0], [3, 4]));
  const weights = operands[2].data.slice().fill(Number.NaN, 3 * 6 * 4);
  const item = contrib("MoE", "", operands.with(2, tensor(weights, operands[2].shape)), {
    k: 2,
    activation_type: "identity",
  });
  await forEachRun(modelOf(item, item.tensors), item.tensors, ({ y0 }) =>
    assert.ok(y0.data.every(Number.isFinite)),
  );
});

test("experts take no tokens at all", async () => {
  const operands = floatExperts(6)
    .with(0, tensor([], [0, 4]))
    .with(1, tensor([], [0, 4]));
  const item = contrib("MoE", "", operands, { k: 2 });
  const feeds = { x0: operands[0], x1: operands[1] };
  await forEachRun(modelOf(item, feeds, freeBatch), feeds, ({ y0 }) =>
    assert.deepEqual(y0.shape, [0, 4]),
  );
});

test("experts whose operands do not fit each other are refused", async () => {
  const whole = cases.find(({ name }) => name === "QMoE, zero points");
  const { tensors } = whole;
  for (const [name, { data, shape }] of Object.entries(tensors).slice(2)) {
    const fewer = tensor(data.slice(0, (data.length / 4) * 3), shape.with(0, 3));
    const item = { ...whole, tensors: { ...tensors, [name]: fewer } };
    await assert.rejects(loadOnnx(modelOf(item, item.tensors)), /QMoE node/, name);
  }
});

test("a layer that lacks an expert is refused, whether it is a weight or is fed", async () => {
  const [x, logits, first, , second] = floatExperts(6);
  const fewer = tensor(second.data.slice(second.size / 4), second.shape.with(0, 3));
  const item = contrib("MoE", "", [x, logits, first, null, fewer], { k: 2 });
  const refusal = failure("shape-mismatch", /numbers of logits and of experts/);
  await assert.rejects(loadOnnx(modelOf(item, { x0: x })), refusal);
  const session = await Session.create(modelOf(item, { x4: fewer }, freeBatch));
  await assert.rejects(
    session.run({ x4: fewer }).finally(() => session.dispose()),
    refusal,
  );
});

test("a sliding cache whose sizes are all free starts by itself as state", async (t) => {
  const item = cases.find(({ name }) => name.endsWith("a sliding cache of 3"));
  const { x0, key0, value0 } = item.tensors;
  const free = (shape, name) => (name === "x0" ? freeBatch(shape) : ["batch", 1, "length", "size"]);
  const model = modelOf(
    { ...item, outputs: ["y0", "y1", "y2", "key3", "value3"] },
    { x0, key0, value0 },
    free,
  );
  const session = await Session.create(model, { state: { key0: "key3", value0: "value3" } });
  t.after(() => session.dispose());
  const { value3: _, ...expected } = expectedOf(item);
  assertSameResults(await session.run({ x0 }), expected);
});

test("an option without an implementation is refused by name", async () => {
  const heads = { num_heads: 2, kv_num_heads: 1 };
  const operandsOf = (op) => Object.values(cases.find(({ name }) => name.startsWith(op)).tensors);
  for (const [op, operands, attributes, mention] of [
    [
      "GroupQueryAttention",
      [...DECODING, ...Array(9).fill(null), DECODING[5]],
      heads,
      /query_seqlens/,
    ],
    ["GroupQueryAttention", DECODING, { ...heads, causal: 0, local_window_size: 2 }, /causal=0/],
    ["QMoE", operandsOf("QMoE"), { quant_type: "fp4" }, /quant_type/],
    ["QMoE", operandsOf("QMoE"), { weights_prepacked: 1 }, /weights_prepacked/],
    ["CausalConvWithState", operandsOf("CausalConv"), { state_window: 2 }, /state_window/],
    [
      "MatMulBnb4",
      operandsOf("MatMulBnb4"),
      { K: 24, N: 3, block_size: 16, quant_type: 0, transB: 0 },
      /transB/,
    ],
    [
      "MatMulNBits",
      operandsOf("MatMulNBits"),
      { K: 16, N: 2, block_size: 16, weight_prepacked: 1 },
      /weight_prepacked/,
    ],
  ]) {
    const item = contrib(op, "", operands, attributes, {
      results: op.startsWith("Causal") ? 2 : 1,
    });
    await assert.rejects(loadOnnx(modelOf(item, item.tensors)), failure("unsupported", mention));
  }
});

/** Of two new tokens, only a first prompt may have one that is padding. */
async function checkShortSequences(options, mention) {
  const int32s = (value) => tensor([value], [1], "int32");
  for (const [last, total, isValid] of [
    [1, 4, true],
    [0, 4, false],
    [-1, 4, false],
    [0, 2, true],
    [-1, 2, false],
    [-(2 ** 31), 2, false],
  ]) {
    const feeds = { x5: int32s(last) };
    const operands = DECODING.with(6, int32s(total));
    const item = contrib("GroupQueryAttention", "", operands, { num_heads: 2, kv_num_heads: 1 });
    const session = await Session.create(modelOf(item, feeds), options);
    const run = session.run(feeds).finally(() => session.dispose());
    await (isValid ? run : assert.rejects(run, failure("invalid-argument", mention)));
  }
}

test("a seqlens_k that leaves no room for the new tokens is refused", async () => {
  for (const optimize of [true, false]) await checkShortSequences({ optimize }, /seqlens_k has/);
});

describe("on a GPU", { skip }, () => {
  usePlainDevice();

  test("a seqlens_k that leaves no room for the new tokens is refused", () =>
    checkShortSequences({ device: "webgpu" }, /TokenStarts.*out of range/));

  for (const item of cases) {
    test(item.name, async (t) => {
      const feeds = { x0: item.tensors.x0 };
      const session = await Session.create(modelOf(item, feeds), { device: "webgpu" });
      t.after(() => session.dispose());
      assertSameResults(await session.run(feeds), expectedOf(item));
      if (item.onCpu) return;
      const { steps } = await session.profile(feeds);
      assert.deepEqual(
        steps.filter(({ device }) => device === "cpu").map(({ op }) => op),
        [],
      );
    });
  }
});
