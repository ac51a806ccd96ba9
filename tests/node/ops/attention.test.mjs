// The fused attention kernel against the formula, and the spellings that reach it.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { failure, floats, sessionOf } from "../support/helpers.mjs";
import { assertClose, signed, specOf, stepsOf } from "../support/numbers.mjs";

const FUSED = "heddle.FusedAttention";

/** An element of a tensor that broadcasts. */
function at({ data, shape }, ...index) {
  const own = index.slice(index.length - shape.length);
  return data[shape.reduce((offset, size, axis) => offset * size + (own[axis] % size), 0)];
}

/** ONNX's Attention, in float64. */
function attend({ q, k, v, mask }, { is_causal: causal, softcap, scale }) {
  const [batch, heads, queries, size] = q.shape;
  const [, keyHeads, keys, valueSize] = v.shape;
  const result = [];
  for (let row = 0; row < batch * heads * queries; row++) {
    const [i, h, b] = [
      row % queries,
      Math.floor(row / queries) % heads,
      Math.floor(row / queries / heads),
    ];
    const first = (b * keyHeads + Math.floor(h / (heads / keyHeads))) * keys;
    const scores = Array.from({ length: keys }, (_, j) => {
      let score = 0;
      for (let d = 0; d < size; d++)
        score += q.data[row * size + d] * k.data[(first + j) * size + d];
      score *= scale ?? size ** -0.5;
      if (softcap) score = softcap * Math.tanh(score / softcap);
      return causal && j > i ? -Infinity : score + (mask ? at(mask, b, h, i, j) : 0);
    });
    const peak = Math.max(...scores);
    const weights = scores.map((score) => (peak === -Infinity ? 0 : Math.exp(score - peak)));
    const total = weights.reduce((a, x) => a + x, 0) || 1;
    for (let d = 0; d < valueSize; d++) {
      result.push(
        weights.reduce((a, w, j) => a + w * v.data[(first + j) * valueSize + d], 0) / total,
      );
    }
  }
  return result;
}

/** A bias that hides a third of the keys. */
function maskOf(...shape) {
  const mask = signed(...shape);
  return tensor(
    mask.data.map((x) => (x < -0.3 ? -Infinity : 3 * x)),
    shape,
  );
}

const specsOf = (feeds, free) =>
  Object.fromEntries(Object.entries(feeds).map(([name, x]) => [name, specOf(x, free)]));

// Batch, query heads, key heads, queries, keys, the size of a key and that of a value.
const SIZES = [
  [1, 1, 1, 1, 1, 1, 1],
  [2, 3, 3, 1, 37, 16, 16],
  [1, 6, 2, 1, 300, 10, 7],
  [1, 8, 1, 1, 129, 8, 8],
  [2, 2, 2, 3, 5, 3, 2],
  [2, 4, 2, 13, 13, 5, 9],
  [1, 2, 2, 150, 131, 32, 32],
  [1, 1, 1, 270, 270, 17, 6],
  [1, 2, 1, 7, 531, 6, 19],
  [1, 2, 1, 9, 0, 4, 4],
  [1, 2, 1, 1, 0, 4, 4],
  [1, 2, 2, 0, 5, 4, 4],
  [0, 2, 2, 5, 5, 4, 4],
];

for (const attributes of [{}, { is_causal: 1 }, { softcap: 0.7, scale: 2 }, { scale: 9 }]) {
  test(`Attention follows its formula with ${JSON.stringify(attributes)}`, async () => {
    for (const [batch, heads, keyHeads, queries, keys, size, valueSize] of SIZES) {
      const operands = {
        q: signed(batch, heads, queries, size),
        k: signed(batch, keyHeads, keys, size),
        v: signed(batch, keyHeads, keys, valueSize),
      };
      const masks = [
        [queries, keys],
        [batch, 1, 1, keys],
        [batch, heads, queries, keys],
      ];
      for (const feeds of [
        operands,
        ...masks.map((shape) => ({ ...operands, mask: maskOf(...shape) })),
      ]) {
        const session = await sessionOf(specsOf(feeds, queries % 2 === 1), (b, inputs) => ({
          y: b.op("Attention", Object.values(inputs), attributes)[0],
        }));
        const { y } = await session.run(feeds);
        assert.deepEqual(y.shape, [batch, heads, queries, valueSize]);
        const label = JSON.stringify(Object.values(feeds).map(({ shape }) => shape));
        assertClose(y.data, attend(feeds, attributes), 1e-5, label);
        assert.ok((await stepsOf(session, feeds)).includes(FUSED), label);
        session.dispose();
      }
    }
  });
}

const transpose = (b, x, ...permutation) => b.transpose(x, { permutation });
const swapLast = (b, x) =>
  x.shape.length === 4 ? transpose(b, x, 0, 1, 3, 2) : transpose(b, x, 0, 2, 1);

function spelled(b, { q, k, v, mask }, guard = false) {
  const scores = b.div(b.matmul(q, swapLast(b, k)), 3);
  const weights = b.softmax(mask ? b.add(scores, mask) : scores);
  return b.matmul(guard ? b.where(b.isNaN(weights), 0, weights) : weights, v);
}

/** Compares the optimised graph with the one as written, and gives the former's steps. */
async function stepsAfterComparing(feeds, body, specs = specsOf(feeds)) {
  const outputs = (b, inputs) => ({ y: body(b, inputs) });
  const fused = await sessionOf(specs, outputs);
  const written = await sessionOf(specs, outputs, { optimize: false });
  const [{ y }, { y: expected }] = [await fused.run(feeds), await written.run(feeds)];
  assert.deepEqual(y.shape, expected.shape);
  assertClose(y.data, expected.data, 1e-5);
  assert.ok(!(await stepsOf(written, feeds)).includes(FUSED));
  const steps = await stepsOf(fused, feeds);
  fused.dispose();
  written.dispose();
  return steps.filter((op) => !/Reshape|queeze/.test(op));
}

test("a row without a visible key, or with NaN, gives what the graph as written gives", async () => {
  const lowest = -3.4028234663852886e38;
  for (const queries of [1, 11]) {
    for (const guard of [false, true]) {
      for (const fill of [-Infinity, lowest, Infinity, Number.NaN]) {
        const feeds = {
          q: signed(2, 2, queries, 4),
          k: signed(2, 2, 140, 4),
          v: signed(2, 2, 140, 4),
          mask: signed(2, 1, queries, 140),
        };
        feeds.mask.data.fill(fill, 0, 140);
        // Only the last block of keys is visible to the first query of the second item.
        feeds.mask.data.fill(-Infinity, queries * 140, queries * 140 + 135);
        feeds.v.data[1] = Number.NaN;
        assert.deepEqual(await stepsAfterComparing(feeds, (b, x) => spelled(b, x, guard)), [FUSED]);
      }
    }
  }
});

test("keys that a mask hides are skipped only where that changes nothing", async () => {
  const [queries, keys] = [41, 300];
  const hiding = (value, isHidden) =>
    tensor(
      Float32Array.from({ length: queries * keys }, (_, i) =>
        isHidden(Math.floor(i / keys), i % keys) ? value : 0,
      ),
      [queries, keys],
    );
  const feeds = {
    q: signed(1, 2, queries, 10),
    k: signed(1, 2, keys, 10),
    v: signed(1, 2, keys, 7),
  };
  const session = await sessionOf(
    specsOf({ ...feeds, mask: hiding(0, () => false) }),
    (b, { q, k, v, mask }) => ({ y: b.op("Attention", [q, k, v, mask])[0] }),
  );
  const check = async (given, label) =>
    assertClose((await session.run(given)).y.data, attend(given, {}), 1e-5, label);
  const masks = {
    "right padding": (_, key) => key >= 23,
    "left padding": (_, key) => key < 203,
    causal: (query, key) => key > query,
    "a window": (query, key) => Math.abs(key - 7 * query) > 9,
    "all but the ends": (_, key) => key > 0 && key < keys - 1,
  };
  for (const [name, isHidden] of Object.entries(masks)) {
    for (const value of [-10_000, -65_504, -3.4e38, -Infinity])
      await check({ ...feeds, mask: hiding(value, isHidden) }, `${name} by ${value}`);
  }

  // A score that outweighs the mask, and a key and a value that no mask can hide.
  const mask = hiding(-10_000, masks["right padding"]);
  const withLast = ({ data, shape }, x) => tensor(data.with(-1, x), shape);
  const q = tensor(new Float32Array(feeds.q.data.length).fill(1), feeds.q.shape);
  await check({ ...feeds, q, mask, k: withLast(feeds.k, 1e5) }, "a huge key");
  await check({ ...feeds, mask, k: withLast(feeds.k, Number.NaN) }, "a key of NaN");
  await check({ ...feeds, mask, v: withLast(feeds.v, Infinity) }, "an infinite value");
});

test("spelled-out attention broadcasts as it is written", async () => {
  const cases = [
    [[1, 2, 5, 4], [3, 2, 6, 4], [1, 2, 6, 3], [6]],
    [
      [2, 3, 5, 4],
      [2, 1, 6, 4],
      [2, 1, 6, 3],
      [5, 1],
    ],
    [
      [1, 2, 1, 4],
      [1, 2, 6, 4],
      [1, 2, 6, 3],
      [3, 1, 9, 6],
    ],
    [
      [1, 2, 9, 4],
      [1, 2, 1, 4],
      [1, 2, 6, 3],
      [9, 6],
    ],
    [[1, 2, 2, 4], [1, 2, 1, 4], [1, 2, 6, 3], [6]],
    [[1, 2, 9, 0], [1, 2, 6, 0], [1, 2, 6, 3], []],
    [
      [6, 9, 4],
      [6, 7, 4],
      [6, 7, 5],
      [6, 1, 7],
    ],
  ];
  for (const shapes of cases) {
    const [q, k, v, mask] = shapes.map((shape) => signed(...shape));
    assert.deepEqual(await stepsAfterComparing({ q, k, v, mask }, spelled), [FUSED]);
  }
  const moreHeads = {
    q: signed(1, 1, 5, 4),
    k: signed(1, 1, 6, 4),
    v: signed(1, 1, 6, 4),
    mask: signed(3, 5, 6),
  };
  assert.ok(!(await stepsAfterComparing(moreHeads, spelled)).includes(FUSED));
});

test("heads are split, repeated and merged without a copy", async () => {
  const specs = { x: floats("batch", "length", 32) };
  const heads = (b, x, count) =>
    transpose(b, b.reshape(x, ["batch", "length", count, 4]), 0, 2, 1, 3);
  const repeated = (b, x) =>
    b.reshape(b.expand(b.reshape(x, ["batch", 2, 1, "length", 4]), ["batch", 2, 2, "length", 4]), [
      "batch",
      4,
      "length",
      4,
    ]);
  const cuts = [
    (b, x) => b.split(x, [16, 8, 8], { axis: 2 }),
    (b, x) =>
      [
        [16, 32],
        [8, 16],
        [0, 8],
      ].map(
        (range) => b.op("Slice", [x, ...[...range, -1].map((n) => tensor([n], [1], "int64"))])[0],
      ),
  ];
  for (const cut of cuts) {
    const body = (b, { x }) => {
      const [q, k, v] = cut(b, x);
      const y = spelled(b, {
        q: heads(b, q, 4),
        k: repeated(b, heads(b, k, 2)),
        v: repeated(b, heads(b, v, 2)),
      });
      return b.reshape(transpose(b, y, 0, 2, 1, 3), ["batch", "length", 16]);
    };
    for (const length of [1, 10]) {
      assert.deepEqual(await stepsAfterComparing({ x: signed(2, length, 32) }, body, specs), [
        FUSED,
      ]);
    }
  }
});

test("a stack of queries, keys and values is read where it was projected", async () => {
  const takers = [
    (b, stack) => b.split(stack, 3).map((part) => b.reshape(part, [2, 2, 10, 4])),
    (b, stack) => [2, 0, 1].map((index) => b.gather(stack, tensor(index, [], "int64"))),
  ];
  for (const take of takers) {
    const body = (b, { x }) => {
      const [q, k, v] = take(b, transpose(b, b.reshape(x, [2, 10, 3, 2, 4]), 2, 0, 3, 1, 4));
      return spelled(b, { q, k, v });
    };
    assert.deepEqual(await stepsAfterComparing({ x: signed(2, 10, 24) }, body), [FUSED]);
  }
});

const FILTERS = [signed(8, 1, 5), signed(8, 8, 3)];

test("heads are recognised after convolutions without padding, as in wav2vec 2.0", async () => {
  const body = (b, { samples }) => {
    let x = samples;
    for (const filters of FILTERS) [x] = b.op("Conv", [x, b.constant(filters)], { strides: [2] });
    const frames = transpose(b, x, 0, 2, 1);
    const [sizes] = b.op("Shape", [frames], { end: 2 });
    const shape = b.concat([sizes, b.constant(tensor([-1n, 4n]))], 0);
    const heads = () => transpose(b, b.op("Reshape", [frames, shape])[0], 0, 2, 1, 3);
    return spelled(b, { q: heads(), k: heads(), v: heads() });
  };
  const feeds = { samples: signed(1, 1, 91) };
  const steps = await stepsAfterComparing(feeds, body, { samples: floats(1, 1, "samples") });
  assert.ok(steps.includes(FUSED), steps.join(" "));
});

test("sizes that do not fit each other are refused when they are known", async () => {
  const good = {
    q: signed(2, 4, 3, 4),
    k: signed(2, 2, 5, 4),
    v: signed(2, 2, 5, 4),
    mask: signed(1, 1, 3, 5),
  };
  const session = await sessionOf(specsOf(good, true), (b, inputs) => ({
    y: b.op("Attention", Object.values(inputs))[0],
  }));
  const faults = [
    { q: signed(2, 3, 3, 4) },
    { q: signed(2, 4, 3, 5) },
    { k: signed(3, 2, 5, 4) },
    { v: signed(2, 2, 4, 4) },
    { v: signed(2, 1, 5, 4) },
    { mask: signed(1, 3, 3, 5) },
    { mask: signed(1, 1, 2, 5) },
    { k: signed(2, 0, 5, 4), v: signed(2, 0, 5, 4) },
  ];
  for (const fault of faults) {
    await assert.rejects(
      session.run({ ...good, ...fault }),
      failure("shape-mismatch", /Attention/),
    );
  }
  assertClose((await session.run(good)).y.data, attend(good, {}), 1e-5);
});
