// GroupQueryAttention in a layer that reads another layer's cache, and so has an empty key and
// value. The expected values are onnxruntime-web 1.31's, with its optimiser off.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { tensor } from "heddle";
import { skip } from "../support/gpu.mjs";
import { check, usePlainDevice } from "../support/gpu-checks.mjs";
import { assertClose } from "../support/nn.mjs";
import { forEachRun, parse } from "../support/text-models.mjs";

const HEAD = 16;
const TOKENS = 3;

function wave(phase, ...shape) {
  const length = shape.reduce((a, b) => a * b);
  return tensor(
    Float32Array.from({ length }, (_, i) => Math.sin(phase + 0.37 * i * i)),
    shape,
  );
}

const feedsOf = ({ queries, room }) => ({
  query: wave(1, 1, queries, HEAD),
  key: wave(0, 1, 0, HEAD),
  value: wave(0, 1, 0, HEAD),
  pastKey: wave(2, 1, 1, room, HEAD),
  pastValue: wave(3, 1, 1, room, HEAD),
  last: tensor(Int32Array.of(TOKENS - 1)),
  total: tensor(Int32Array.of(TOKENS), []),
  cosines: wave(4, 4, HEAD / 2),
  sines: wave(5, 4, HEAD / 2),
});

// `expected` is the first two elements of each query's result.
const CASES = [
  { queries: 1, room: 3, rotary: 0, expected: [-0.137171, -0.275209] },
  { queries: 2, room: 3, rotary: 1, expected: [-0.021366, -0.138454, -0.622781, -0.392876] },
  { queries: 2, room: 4, rotary: 0, expected: [0.074013, -0.190094, -0.372561, -0.078036] },
];

for (const item of CASES) {
  test(`${item.queries} queries leave a cache of ${item.room} slots as it is`, async () => {
    const feeds = feedsOf(item);
    const tokensOf = (cache) => cache.data.subarray(0, TOKENS * HEAD);
    for (const rows of [0, "fresh"]) {
      const model =
        parse(`g (float[1,n,16] query, float[1,${rows},16] key, float[1,${rows},16] value,
          float[1,1,room,16] pastKey, float[1,1,room,16] pastValue, int32[1] last, int32 total,
          float[4,8] cosines, float[4,8] sines) => (float[] y, float[] keys, float[] values) {
        y, keys, values = com.microsoft.GroupQueryAttention
          <num_heads = 1, kv_num_heads = 1, do_rotary = ${item.rotary}> (${Object.keys(feeds)})
      }`);
      await forEachRun(model, feeds, ({ y, keys, values }) => {
        assertClose([...y.data.filter((_, i) => i % HEAD < 2)], item.expected);
        assert.deepEqual(tokensOf(keys), tokensOf(feeds.pastKey));
        assert.deepEqual(tokensOf(values), tokensOf(feeds.pastValue));
      });
    }
  });
}

describe("on a GPU", { skip }, () => {
  usePlainDevice();

  test("the results are the CPU's", async () => {
    for (const item of CASES) {
      const { total, ...feeds } = feedsOf(item);
      const attributes = { num_heads: 1, kv_num_heads: 1, do_rotary: item.rotary };
      await check(feeds, (b, inputs) =>
        b.op("GroupQueryAttention", Object.values(inputs).toSpliced(6, 0, total), attributes, {
          domain: "com.microsoft",
          outputs: 3,
        }),
      );
    }
  });
});
