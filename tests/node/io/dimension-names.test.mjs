// A file's dimension names are hints, as in ONNX Runtime. The expected values follow from the
// definitions of the operators.

import assert from "node:assert/strict";
import { before, describe, it } from "node:test";
import { freeze, init, loadOnnx, Session, tensor, zeros } from "heddle";
import { OnnxModule } from "heddle/nn";
import { decoder, LAYERS, rotatedByHalves, STATE } from "../support/decoders.mjs";
import { failure, floats, graphOf, initOptions } from "../support/helpers.mjs";
import { assertClose, signed, stepsOf } from "../support/numbers.mjs";

before(() => init(initOptions));

/** A file of a graph in which the names size_1 to size_9 have all become size_0. */
async function withOneName(graph) {
  const bytes = Buffer.from(await graph.toOnnx());
  return Buffer.from(bytes.toString("latin1").replace(/size_\d/g, "size_0"), "latin1");
}

const WAYS = {
  "a session of the file": (file) => Session.create(file),
  "an unoptimised session": (file) => Session.create(file, { optimize: false }),
  "a session of the graph": async (file) => Session.create(await loadOnnx(file)),
  "the frozen file": async (file) =>
    Session.create(await (await freeze(await loadOnnx(file))).graph.toOnnx()),
};

const listed = ({ shape, data }) => [shape, [...data]];
function assertSame(actual, expected) {
  assert.deepEqual(actual.shape, expected.shape);
  assertClose(actual.data, expected.data, 1e-5);
}

const pair = { x: floats("size_1"), y: floats("size_2") };

for (const [way, open] of Object.entries(WAYS)) {
  describe(way, () => {
    const sessionOf = async (specs, body) => open(await withOneName(graphOf(specs, body)));

    it("joins inputs whose lengths share a name", async () => {
      const session = await sessionOf(pair, (b, { x, y }) => ({ z: b.concat([x, y], 0) }));
      const { z } = await session.run({ x: tensor([1]), y: tensor([2, 3]) });
      assert.deepEqual(listed(z), [[3], [1, 2, 3]]);
    });

    it("broadcasts either of them, and refuses sizes that do not broadcast", async () => {
      const session = await sessionOf(pair, (b, { x, y }) => ({ z: b.mul(b.add(x, y), y) }));
      assert.deepEqual(session.outputs[0].shape, ["size_0"]);
      const run = async (x, y) => listed((await session.run({ x: tensor(x), y: tensor(y) })).z);
      assert.deepEqual(await run([1, 2], [3, 4]), [[2], [12, 24]]);
      assert.deepEqual(await run([1], [3, 4]), [[2], [12, 20]]);
      assert.deepEqual(await run([1, 2], [3]), [[2], [12, 15]]);
      await assert.rejects(run([1, 2], [3, 4, 5]), failure("shape-mismatch", /Add.*broadcast/));
    });

    it("rotates a batch by the positions of one sequence, and refuses the reverse", async () => {
      const specs = { x: floats("size_1", 1, 1, 2), angles: floats("size_2", 1, 1, 1) };
      const session = await sessionOf(specs, (b, { x, angles }) => ({
        y: rotatedByHalves(b, x, angles),
      }));
      const run = async (x, angles) => {
        const feeds = {
          x: tensor(x, [x.length / 2, 1, 1, 2]),
          angles: tensor(angles, [angles.length, 1, 1, 1]),
        };
        return (await session.run(feeds)).y.data;
      };
      assertClose(await run([1, 2, 3, 4], [Math.PI / 2, Math.PI]), [-2, 1, -3, -4], 1e-5);
      assertClose(await run([1, 2, 3, 4], [Math.PI / 2]), [-2, 1, -4, 3], 1e-5);
      const stretched = run([1, 2], [Math.PI / 2, Math.PI]);
      if (way === "an unoptimised session") assertClose(await stretched, [-2, 1, -1, -2], 1e-5);
      else await assert.rejects(stretched, failure("shape-mismatch", /RotaryEmbedding/));
    });

    it("reads each size from its own input", async () => {
      const session = await sessionOf(pair, (b, { x, y }) => ({
        z: b.reshape(x, [b.dim(y, 0), -1]),
      }));
      const { z } = await session.run({ x: zeros([6]), y: zeros([2]) });
      assert.deepEqual(z.shape, [2, 3]);
    });

    it("takes the branch that does not read an empty cache", async () => {
      const specs = { ...pair, cached: { dtype: "bool", shape: [] } };
      const session = await sessionOf(specs, (b, { x, y, cached }) => ({
        z: b.cond(
          cached,
          () => [b.add(x, y)],
          () => [b.add(x, x)],
        )[0],
      }));
      const run = async (y, cached) =>
        (await session.run({ x: tensor([1, 2]), y, cached: tensor(cached) })).z.toArray();
      assert.deepEqual(await run(zeros([0]), false), [2, 4]);
      assert.deepEqual(await run(tensor([10, 20]), true), [11, 22]);
    });

    it("overlooks the batch size of an empty cache, before or after the new rows", async () => {
      const specs = { past: floats("size_1", "seen"), x: floats("size_2", "count") };
      for (const order of [(list) => list, (list) => list.reverse()]) {
        const session = await sessionOf(specs, (b, { past, x }) => ({
          z: b.concat(order([past, b.neg(x)]), 1),
        }));
        const { z } = await session.run({ past: zeros([1, 0]), x: tensor([1, 2], [2, 1]) });
        assert.deepEqual(listed(z).flat(), [2, 1, -1, -2]);
      }
    });

    it("gives no size of a join from an empty operand that breaks its name", async () => {
      const specs = { past: floats("size_1", "seen"), x: floats("size_2", "count") };
      const session = await sessionOf(specs, (b, { past, x }) => ({
        z: b.op("Shape", [b.concat([past, b.neg(x)], 1)])[0],
      }));
      const { z } = await session.run({ past: zeros([2, 1]), x: zeros([2, 0]) });
      assert.deepEqual(z.toArray(), [2n, 1n]);
      await assert.rejects(
        session.run({ past: zeros([2, 1]), x: zeros([1, 0]) }),
        failure("shape-mismatch", /Concat.*shape \[2, 1\]/),
      );
    });

    it("lets a batch of queries share the keys of one sequence", async () => {
      const specs = { q: floats("size_1", 2, 3, 4), k: floats("size_2", 2, 5, 4) };
      const attend = (b, { q, k }) => {
        const scores = b.matmul(q, b.transpose(k, { permutation: [0, 1, 3, 2] }));
        return { y: b.matmul(b.softmax(scores), k) };
      };
      const feeds = { q: signed(3, 2, 3, 4), k: signed(1, 2, 5, 4) };
      const plain = await Session.create(graphOf(specs, attend), { optimize: false });
      const session = await sessionOf(specs, attend);
      assertSame((await session.run(feeds)).y, (await plain.run(feeds)).y);
    });
  });
}

describe("attention whose mask shares the names of its queries", () => {
  const specs = { x: floats("size_1", 2, "size_2", 4), mask: floats("size_3", 1, 1, "size_4") };
  const attention = () =>
    graphOf(specs, (b, { x, mask }) => {
      const scores = b.matmul(x, b.transpose(x, { permutation: [0, 1, 3, 2] }));
      const mixed = b.matmul(b.softmax(b.add(scores, mask)), x);
      const joined = b.transpose(mixed, { permutation: [0, 2, 1, 3] });
      return { y: b.reshape(joined, [b.dim(x, 0), -1, 8]) };
    });
  const named = async () => {
    const text = Buffer.from(await attention().toOnnx()).toString("latin1");
    return Buffer.from(
      text.replaceAll("size_3", "size_1").replaceAll("size_4", "size_2"),
      "latin1",
    );
  };
  const asWritten = async (feeds) =>
    (await (await Session.create(attention(), { optimize: false })).run(feeds)).y;

  it("is fused, keeps its names, and takes one mask for the whole batch", async () => {
    const session = await Session.create(await named());
    assert.deepEqual(session.outputs[0].shape, ["size_1", "size_2", 8]);
    for (const mask of [signed(3, 1, 1, 5), signed(1, 1, 1, 5), signed(3, 1, 1, 1)]) {
      const feeds = { x: signed(3, 2, 5, 4), mask };
      assertSame((await session.run(feeds)).y, await asWritten(feeds));
      assert.ok((await stepsOf(session, feeds)).includes("heddle.FusedAttention"));
    }
  });

  it("says what to do about a mask that widens the batch before it is reshaped", async () => {
    const feeds = { x: signed(1, 2, 5, 4), mask: signed(3, 1, 1, 5) };
    const session = await Session.create(await named());
    const advice = /as 3 and as 1.*dims: \{ size_1: null \}/;
    await assert.rejects(session.run(feeds), failure("shape-mismatch", advice));
    const unnamed = await Session.create(await named(), { dims: { size_1: null } });
    assertSame((await unnamed.run(feeds)).y, await asWritten(feeds));
  });
});

it("attention is fused whose heads are counted by another input's length", async () => {
  const specs = { q: floats(1, "size_1", 16), kv: floats(1, "size_1", 8), mask: floats("size_2") };
  // As torch.export writes the first layer of a model of transformers 5.
  const graph = graphOf(specs, (b, { q, kv, mask }) => {
    const length = b.dim(mask, 0);
    const heads = (x) =>
      b.transpose(b.reshape(x, [1, length, -1, 4]), { permutation: [0, 2, 1, 3] });
    const twice = b.expand(b.op("Unsqueeze", [heads(kv), b.constant(tensor([2n]))])[0], [
      1,
      2,
      2,
      length,
      4,
    ]);
    const k = b.reshape(twice, [1, 4, length, 4]);
    const scores = b.matmul(heads(q), b.transpose(k, { permutation: [0, 1, 3, 2] }));
    return { y: b.matmul(b.softmax(b.add(scores, mask)), k) };
  });
  const session = await Session.create(await withOneName(graph));
  const plain = await Session.create(graph, { optimize: false });
  const feeds = { q: signed(1, 6, 16), kv: signed(1, 6, 8), mask: signed(6) };
  assertSame((await session.run(feeds)).y, (await plain.run(feeds)).y);
  const steps = await stepsOf(session, feeds);
  assert.ok(steps.includes("heddle.FusedAttention") && !steps.includes("Expand"), `${steps}`);
  await assert.rejects(session.run({ ...feeds, mask: signed(4) }), failure("shape-mismatch"));
});

it("layers whose keys differ in number share one mask, which each cuts to its own", async () => {
  const keys = (length) => floats(1, 2, length, 4);
  const specs = { q: keys(3), near: keys("size_1"), far: keys("size_2") };
  const mask = { dtype: "bool", shape: [1, 1, 3, "size_3"] };
  const graph = graphOf({ ...specs, mask }, (b, { q, near, far, mask }) => {
    const ints = (value) => b.constant(tensor([value]));
    const attend = (x, k) => {
      const length = b.reshape(b.dim(k, 2), [1]);
      const [cut] = b.op("Slice", [mask, ints(0n), length, ints(3n)]);
      const scores = b.matmul(x, b.transpose(k, { permutation: [0, 1, 3, 2] }));
      const bias = b.where(cut, b.constant(tensor(0)), b.constant(tensor(-1e9)));
      return b.matmul(b.softmax(b.add(scores, bias)), k);
    };
    return { y: attend(attend(q, near), far) };
  });
  const session = await Session.create(await withOneName(graph));
  const plain = await Session.create(graph, { optimize: false });
  const feedsOf = (near, far, columns) => ({
    q: signed(1, 2, 3, 4),
    near: signed(1, 2, near, 4),
    far: signed(1, 2, far, 4),
    mask: tensor(
      Array.from({ length: 3 * columns }, (_, i) => i % 5 !== 1),
      [1, 1, 3, columns],
    ),
  });
  for (const feeds of [feedsOf(7, 7, 7), feedsOf(2, 7, 7), feedsOf(1, 6, 9), feedsOf(4, 5, 1)]) {
    assertSame((await session.run(feeds)).y, (await plain.run(feeds)).y);
  }
  const steps = await stepsOf(session, feedsOf(7, 7, 7));
  assert.deepEqual(steps, ["Where", "heddle.FusedAttention", "heddle.FusedAttention"]);
  await assert.rejects(session.run(feedsOf(2, 7, 5)), failure("shape-mismatch"));
});

describe("a decoder's file", () => {
  const feeds = {
    x: signed(2, 3, 24),
    last: tensor([2, 2], [2], "int32"),
    total: tensor(3, [], "int32"),
    mask: zeros([3]),
    pick: tensor(0n),
  };
  const cacheOf = (batch) => ({
    pastKey: zeros([batch, 2, 0, 4]),
    pastValue: zeros([batch, 2, 0, 4]),
  });
  const expected = async (layer) =>
    (
      await (
        await Session.create(decoder(layer), { optimize: false })
      ).run({ ...feeds, ...cacheOf(2) })
    ).y;

  for (const [name, layer] of Object.entries(LAYERS)) {
    it(`starts its state at the batch size of the feeds, with ${name}`, async () => {
      const session = await Session.create(await decoder(layer).toOnnx(), { state: STATE });
      assertSame((await session.run(feeds)).y, await expected(layer));
    });
  }

  it("takes an empty first cache of another batch size", async () => {
    for (const state of [{}, STATE]) {
      const session = await Session.create(await decoder(LAYERS.Concat).toOnnx(), { state });
      assertSame((await session.run({ ...feeds, ...cacheOf(1) })).y, await expected(LAYERS.Concat));
    }
  });
});

it("a state starts empty if its length has the name of what is appended to it", async () => {
  const graph = graphOf(pair, (b, { x, y }) => ({ z: b.concat([x, y], 0) }));
  const session = await Session.create(await withOneName(graph), { state: { x: "z" } });
  const append = async (y) => (await session.run({ y: tensor(y) }, { outputs: ["z"] })).z.toArray();
  assert.deepEqual(await append([1, 2]), [1, 2]);
  assert.deepEqual(await append([3]), [1, 2, 3]);
});

it("an OnnxModule takes a file's names as hints too", async () => {
  const graph = graphOf(pair, (b, { x, y }) => ({ z: b.concat([x, y], 0) }));
  const module = new OnnxModule(await loadOnnx(await withOneName(graph)));
  const z = await module.run({ x: tensor([1]), y: tensor([2, 3]) });
  assert.deepEqual(z.toArray(), [1, 2, 3]);
});

it("a GraphBuilder's names are promises", async () => {
  const specs = { x: floats("n"), y: floats("n") };
  const session = await Session.create(
    graphOf(specs, (b, { x, y }) => ({ z: b.concat([x, y], 0) })),
  );
  await assert.rejects(
    session.run({ x: tensor([1]), y: tensor([2, 3]) }),
    failure("shape-mismatch", /n is 1 as in "x".*different names/),
  );
});
