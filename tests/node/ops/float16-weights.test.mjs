// Weights that stay float16 in memory, against the same numbers given as float32.

import assert from "node:assert/strict";
import { test } from "node:test";
import { memory, randn, Session, tensor } from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { signed, stepsOf } from "../support/numbers.mjs";

const IDS = { dtype: "int64", shape: [null] };
const ids = (...values) => tensor(values, undefined, "int64");
const bitsOf = ({ data }) => new Uint32Array(data.buffer, data.byteOffset, data.length);
const inFloat32 = (halves) => tensor(halves.toArray().flat(), halves.shape, "float32");

/** Sessions of `body(builder, inputs, weights)`: with the weights widened, and in float32. */
function bothForms(specs, halves, body) {
  const sessionWith = (weights) =>
    sessionOf(specs, (b, inputs) => ({
      y: body(b, inputs, b.cast(b.constant(weights), "float32")),
    }));
  return Promise.all([halves, inFloat32(halves)].map(sessionWith));
}

function assertSameBits([narrow, wide], feeds, label) {
  const [found, expected] = [narrow, wide].map((session) => session.runSync(feeds).y);
  assert.deepEqual(found.shape, expected.shape, label);
  const [own, other] = [found, expected].map(bitsOf);
  // WebAssembly leaves the bits of a computed NaN open.
  const differs = (bits, i) =>
    bits !== other[i] && !(Number.isNaN(found.data[i]) && Number.isNaN(expected.data[i]));
  assert.equal(own.findIndex(differs), -1, label);
}

const product = (b, { x }, weights) => b.matmul(x, weights);

/** A matrix of 256 columns that has each float16 whose bits without the sign are below `end`. */
function everyHalf(end) {
  const bits = Uint16Array.from({ length: 2 * end }, (_, i) => (i >> 1) | (i << 15));
  return tensor(bits, [end / 128, 256], "float16");
}

for (const [title, end] of [
  ["every number below 128, with the subnormal ones", 0x5800],
  ["numbers just past 128", 0x5880],
  ["infinities and NaN", 0x8000],
]) {
  test(`a product is exact for ${title}`, async () => {
    const halves = everyHalf(end);
    const [depth] = halves.shape;
    const sessions = await bothForms({ x: floats(null, depth) }, halves, product);
    const identity = Float32Array.from({ length: depth ** 2 }, (_, i) => i % (depth + 1) === 0);
    assertSameBits(sessions, { x: tensor(identity, [depth, depth]) });
    for (let row = 0; row < depth; row++) {
      const x = tensor(identity.slice(row * depth, (row + 1) * depth), [1, depth]);
      assertSameBits(sessions, { x }, `row ${row}`);
    }
  });
}

test("one row is exact for activations of any size", async () => {
  const sessions = await bothForms({ x: floats(1, 150) }, randn([150, 203], "float16"), product);
  for (const extreme of [2 ** 26 - 4, 2 ** 26, -3e38, 1e-42, Infinity, NaN]) {
    const x = signed(1, 150);
    x.data[77] = extreme;
    assertSameBits(sessions, { x }, `${extreme}`);
  }
});

const BODIES = {
  "as they are": product,
  "with a bias and a residual": (b, { x }, w) => {
    const y = b.matmul(x, w);
    return b.relu(b.add(b.add(b.matmul(b.neg(x), w), b.reduceMax(w, { axes: [0] })), y));
  },
  transposed: (b, { x }, w) => b.matmul(b.matmul(x, w), b.transpose(w)),
  "split and joined": (b, { x }, w) =>
    b.matmul(x, b.concat(b.split(w, 3, { axis: 1 }).reverse(), 1)),
};

for (const [title, body] of Object.entries(BODIES)) {
  test(`products of any size are exact, with the weights ${title}`, async () => {
    for (const [depth, columns] of [
      [2731, 6],
      [3, 5463],
      [1100, 531],
    ]) {
      const halves = randn([depth, columns], "float16");
      const sessions = await bothForms({ x: floats(null, depth) }, halves, body);
      for (const rows of [0, 1, 2, 3, 4, 5, 7, 50, 513]) {
        assertSameBits(sessions, { x: signed(rows, depth) }, `${[rows, depth, columns]}`);
      }
      for (const session of sessions) session.dispose();
    }
  });
}

const lookUp = (b, { tokens }, table) => b.gather(table, tokens);

/** Embeddings that also give the logits. The weights are the table, or its transposition. */
const TIED = {
  table: (b, inputs, w) => b.matmul(lookUp(b, inputs, w), b.transpose(w)),
  head: (b, inputs, w) => b.matmul(lookUp(b, inputs, b.transpose(w)), w),
};

for (const [title, body] of Object.entries({ alone: lookUp, ...TIED })) {
  test(`a table is read exactly: ${title}`, async () => {
    const sessions = await bothForms({ tokens: IDS }, everyHalf(0x5800), body);
    for (const tokens of [ids(), ids(-1), ids(...Array(176).keys())]) {
      assertSameBits(sessions, { tokens });
    }
    const steps = await stepsOf(sessions[0], { tokens: ids(0) });
    assert.equal(steps.includes("TiedLookUp"), title in TIED);
    await assert.rejects(
      sessions[0].run({ tokens: ids(256) }),
      failure("invalid-argument", /index 256 is out of range for axis 0/),
    );
  });
}

test("so is a tied table with infinities", async () => {
  const sessions = await bothForms({ tokens: IDS }, everyHalf(0x8000), TIED.head);
  assertSameBits(sessions, { tokens: ids(0, 255) });
});

const HELD = {
  "a product": (b, { tokens }, w) =>
    b.matmul(b.expand(b.cast(b.reduceMax(tokens), "float16"), [1, 1024]), w),
  "a widened table": (b, inputs, w) => lookUp(b, inputs, b.cast(w, "float32")),
  "a tied table": TIED.table,
  "a tied head": TIED.head,
};

for (const [title, body] of Object.entries(HELD)) {
  test(`the weights of ${title} take no more memory than in their file`, async () => {
    const weights = randn([1024, 1024], "float16");
    const graph = graphOf({ tokens: IDS }, (b, inputs) => ({
      y: body(b, inputs, b.constant(weights)),
    }));
    const file = await graph.toOnnx();
    graph.dispose();
    const before = memory().usedBytes;
    const session = await Session.create(file);
    const used = memory().usedBytes - before;
    session.dispose();
    assert.ok(used < 1.1 * file.length, `${used} bytes for a file of ${file.length}`);
  });
}
