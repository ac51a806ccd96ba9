// A float16 key/value cache as state, against the same layer in float32 with its cache fed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { memory, randn, tensor } from "heddle";
import { STATE } from "../support/decoders.mjs";
import { sessionOf } from "../support/helpers.mjs";
import { assertClose, stepsOf } from "../support/numbers.mjs";

const ALL = { outputs: ["y", "key", "value"] };
const numbersOf = (halves) => halves.toArray().flat(3);

/** Six heads of queries share three of keys. Their size is no multiple of a vector's. */
const [HEADS, CACHED, SIZE] = [6, 3, 20];

const LAYERS = {
  Attention: (b, { q, k, v, pastKey, pastValue }) =>
    b.op(
      "Attention",
      [q, k, v, null, pastKey, pastValue],
      { is_causal: 1, q_num_heads: HEADS, kv_num_heads: CACHED },
      { outputs: 3 },
    ),
  GroupQueryAttention: (b, { q, k, v, pastKey, pastValue, last, total }) =>
    b.op(
      "GroupQueryAttention",
      [q, k, v, pastKey, pastValue, last, total],
      { num_heads: HEADS, kv_num_heads: CACHED, local_window_size: 150 },
      { domain: "com.microsoft", outputs: 3 },
    ),
};

function decoderOf(layer, dtype, options) {
  const rows = (heads) => ({ dtype, shape: [2, "count", heads * SIZE] });
  const cache = { dtype, shape: [2, CACHED, "past", SIZE] };
  const specs = {
    q: rows(HEADS),
    k: rows(CACHED),
    v: rows(CACHED),
    pastKey: cache,
    pastValue: cache,
    last: { dtype: "int32", shape: [2] },
    total: { dtype: "int32", shape: [] },
  };
  const body = (b, inputs) => {
    const [y, key, value] = layer(b, inputs);
    return { y, key, value };
  };
  return sessionOf(specs, body, options);
}

/** For `count` tokens after `seen`. The keys and values have a zero and a subnormal number. */
function feedsFor(seen, count) {
  const [q, k, v] = [HEADS, CACHED, CACHED].map((heads) =>
    randn([2, count, heads * SIZE], "float16"),
  );
  for (const { data } of [k, v]) data.set([0, 0x8001], SIZE + 3);
  const total = seen + count;
  const last = tensor([total - 1, total - 1], [2], "int32");
  return { q, k, v, last, total: tensor(total, [], "int32") };
}

function inFloat32({ q, k, v, ...lengths }) {
  [q, k, v] = [q, k, v].map((halves) => tensor(numbersOf(halves), halves.shape));
  return { q, k, v, ...lengths };
}

for (const [name, layer] of Object.entries(LAYERS)) {
  test(`the float16 cache of ${name} gives the results of float32`, async () => {
    const session = await decoderOf(layer, "float16", { state: STATE });
    const reference = await decoderOf(layer, "float32", { optimize: false });
    const empty = randn([2, CACHED, 0, SIZE]);
    let expected = { key: empty, value: empty };
    for (const count of [5, 1, 1, 140, 1, 3, 30, 1]) {
      const feeds = feedsFor(expected.key.shape[2], count);
      const cache = { pastKey: expected.key, pastValue: expected.value };
      expected = reference.runSync({ ...inFloat32(feeds), ...cache });
      const found = session.runSync(feeds, ALL);
      // Half a step of float16, and a little for the order of the sums.
      const limits = expected.y.data.map((y) => Math.abs(y) * 2 ** -11 + 1e-5);
      assertClose(numbersOf(found.y), expected.y.data, limits, "y");
      for (const part of ["key", "value"]) {
        assertClose(numbersOf(found[part]), expected[part].data, 0, part);
      }
    }
  });

  test(`the float16 cache of ${name} grows in place, and is never widened whole`, async () => {
    const session = await decoderOf(layer, "float16", { state: STATE });
    const seen = 2000;
    const cache = randn([2, CACHED, seen, SIZE], "float16");
    const before = memory().usedBytes;
    await session.reset({ pastKey: cache, pastValue: cache });
    for (let token = 0; token < 4; token++) session.runSync(feedsFor(seen + token, 1));
    // Each of the two has room to grow by half.
    const used = (memory().usedBytes - before) / (2 * cache.data.byteLength);
    assert.ok(used < 1.7, `the caches take ${used} times their size`);
    const steps = await stepsOf(session, feedsFor(seen + 4, 1));
    assert.doesNotMatch(`${steps}`, /Concat|Transpose/);
    assert.equal(steps.filter((op) => op === "heddle.AppendToCache").length, 2);
  });
}
