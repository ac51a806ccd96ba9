// A decoder on the CPU.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { memory, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { floats, graphOf, watchMemory } from "../support/helpers.mjs";
import { signed } from "../support/numbers.mjs";
import { testBehaviour } from "./behaviour.mjs";
import { assertLogits, open, PROMPT } from "./models.mjs";

describe("a decoder on the CPU", () => testBehaviour({}));

test("a disposed decoder leaves nothing behind", async (t) => {
  async function use() {
    const { decoder, generate } = await open(t, "whisper");
    await generate(PROMPT, { temperature: 1, process() {} });
    await assert.rejects(generate([99]));
    decoder.dispose();
  }
  await use();
  const expectNoGrowth = watchMemory();
  await use();
  expectNoGrowth();
});

test("a merged decoder that masks as T5 does reads a prompt in one run", async () => {
  const specs = {
    input_ids: { dtype: "int64", shape: [1, "length"] },
    past: floats("seen"),
    use_cache_branch: { dtype: "bool", shape: [1] },
  };
  // Each logit is the number of later tokens that the run's mask hides.
  const graph = graphOf(specs, (b, { input_ids, past, use_cache_branch }) => {
    const branch = (withTriangle) => () => {
      const [zero, one] = [0n, 1n].map((value) => b.constant(tensor(value)));
      const [positions] = b.op("Range", [zero, b.dim(input_ids, 1), one]);
      const later = b.cast(b.greater(positions, b.reshape(positions, [-1, 1])), "float32");
      const [mask] = withTriangle ? b.op("Trilu", [later]) : [later];
      const fresh = b.cast(positions, "float32");
      return [b.expand(b.reduceSum(mask), [1, 1, 4]), b.concat([past, fresh], 0)];
    };
    const [logits, present] = b.cond(use_cache_branch, branch(false), branch(true));
    return { logits, present };
  });
  const decoder = await Decoder.create(graph);
  assert.deepEqual((await decoder.logits([0, 1, 2, 3, 0])).toArray(), [10, 10, 10, 10]);
  decoder.dispose();
  graph.dispose();
});

const VOCABULARY = 4096;
const weights = signed(8, VOCABULARY);

/** Output heads, from activations [1, length, 8] to logits. */
const HEADS = {
  "a product with a bias and a soft cap": (b, x) =>
    b.mul(b.tanh(b.add(b.matmul(x, b.constant(weights)), b.constant(signed(VOCABULARY)))), 30),
  "a Gemm between reshapes": (b, x) =>
    b.reshape(b.gemm(b.reshape(x, [-1, 8]), b.constant(weights)), [1, -1, VOCABULARY]),
  "a float16 product": (b, x) =>
    b.matmul(b.cast(x, "float16"), b.cast(b.constant(weights), "float16")),
  "a dynamic 8-bit product"(b, x) {
    const [bytes, scale, zero] = b.op("DynamicQuantizeLinear", [x], {}, { outputs: 3 });
    const integers = Int8Array.from(weights.data, (weight) => weight * 60);
    const [sums] = b.op("MatMulInteger", [
      bytes,
      b.constant(tensor(integers, weights.shape)),
      zero,
    ]);
    return b.mul(b.cast(sums, "float32"), b.mul(scale, 0.01));
  },
};

for (const [name, head] of Object.entries(HEADS)) {
  test(`${name} is computed for the last position alone`, async () => {
    const table = signed(VOCABULARY, 8);
    const graph = graphOf({ input_ids: { dtype: "int64", shape: [1, "length"] } }, (b, inputs) => ({
      logits: head(b, b.gather(b.constant(table), inputs.input_ids)),
    }));
    const decoder = await Decoder.create(graph);
    const ids = Array.from({ length: 1000 }, (_, i) => i % 10);
    const expected = await decoder.logits(ids.slice(-10));
    const before = memory().usedBytes;
    assertLogits(await decoder.logits(ids), expected);
    // The logits of every position would take 16 MB.
    assert.ok(memory().usedBytes - before < 1e6);
    decoder.dispose();
    graph.dispose();
  });
}
