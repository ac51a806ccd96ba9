// Models that branch on a fed flag, as Optimum's merged decoders do on `use_cache_branch`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { freeze, loadOnnx, memory, Session, tensor } from "heddle";
import { checkMergedDecoder, MERGED } from "../generate/merged.mjs";
import { fileOf } from "../generate/models.mjs";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { signed, stepsOf } from "../support/numbers.mjs";

const FLAG = { dtype: "bool", shape: [] };
const countOf = (steps, op) => steps.filter((step) => step === op).length;

for (const name of MERGED) {
  test(`${name} decodes with all its caches as state, and grows them in place`, (t) =>
    checkMergedDecoder(t, name));
}

test("so does a frozen one, whose placeholders are one constant outside its branches", async (t) => {
  const { graph } = await freeze(await loadOnnx(fileOf("whisper")));
  await checkMergedDecoder(t, "whisper", {}, await graph.toOnnx());
});

test("state that a branch empties stays empty", async () => {
  const specs = { clears: FLAG, x: floats(1, 1, 1, 2), kept: floats("count", 1, 1, 2) };
  const body = (b, { clears, x, kept }) => {
    const [next, sum] = b.cond(
      clears,
      () => [b.constant(signed(0, 1, 1, 2)), b.reduceSum(kept)],
      () => [b.concat([kept, x], 0), b.reduceSum(x)],
    );
    return { next, sum };
  };
  const session = await sessionOf(specs, body, { state: { kept: "next" } });
  const x = tensor([1, 2], [1, 1, 1, 2]);
  const sums = [];
  for (const clears of [false, false, true, true]) {
    sums.push((await session.run({ clears: tensor(clears), x })).sum.data[0]);
  }
  assert.deepEqual(sums, [3, 3, 6, 0]);
});

test("a branch that does not fit its operands fails only when it is taken", async () => {
  const specs = { flag: FLAG, x: floats("n"), y: floats("m") };
  const session = await sessionOf(specs, (b, { flag, x, y }) => {
    const negated = b.neg(x);
    const [z] = b.cond(
      flag,
      () => [b.add(negated, y)],
      () => [b.abs(b.mul(negated, 2))],
    );
    return { z };
  });
  const feeds = { x: tensor([1, 2]), y: tensor([1, 2, 3]) };
  await assert.rejects(
    session.run({ ...feeds, flag: tensor(true) }),
    failure("shape-mismatch", /^If node/, /Add node/),
  );
  await assert.rejects(
    session.run({ ...feeds, flag: tensor(1) }),
    failure("invalid-argument", /"flag"/),
  );
  assert.deepEqual((await session.run({ ...feeds, flag: tensor(false) })).z.toArray(), [2, 4]);
});

test("of many flags, one is specialised on, and each still chooses its branch", async () => {
  const names = Array.from({ length: 24 }, (_, i) => `flag${i}`);
  const specs = { x: floats(1), ...Object.fromEntries(names.map((name) => [name, FLAG])) };
  const session = await sessionOf(specs, (b, inputs) => {
    let y = inputs.x;
    for (const [i, name] of names.entries()) {
      const before = y;
      // The first If is most of the graph.
      const added = () =>
        Array.from({ length: i === 0 ? 40 : 1 }).reduce((z) => b.add(z, 1), before);
      [y] = b.cond(
        inputs[name],
        () => [added()],
        () => [b.neg(before)],
      );
    }
    return { y };
  });
  for (const period of [1, 2, 5]) {
    const flags = names.map((_, i) => i % period === period - 1);
    const feeds = Object.fromEntries(names.map((name, i) => [name, tensor(flags[i])]));
    feeds.x = tensor([3]);
    const expected = flags.reduce((y, flag, i) => (flag ? y + (i === 0 ? 40 : 1) : -y), 3);
    assert.deepEqual((await session.run(feeds)).y.toArray(), [expected]);
    assert.equal(countOf(await stepsOf(session, feeds), "If"), names.length);
  }
});

for (const place of ["in both branches", "transposed in both branches", "before the If"]) {
  test(`weights ${place} are held once`, async () => {
    const weights = signed(512, 512);
    const graph = graphOf({ flag: FLAG, x: floats(1, 512) }, (b, { flag, x }) => {
      const matrix = b.constant(weights);
      const factor = () => (place.startsWith("transposed") ? b.transpose(matrix) : matrix);
      const product = () => b.matmul(b.neg(x), factor());
      // Folding the scale makes new weights, which each plan would do for itself.
      const early = place === "before the If" && b.mul(product(), 3);
      const branch = (f) => () => [b.sigmoid(b.abs(b.neg(f(early || product()))))];
      const [y] = b.cond(
        flag,
        branch((z) => b.relu(z)),
        branch((z) => b.tanh(z)),
      );
      return { y: b.neg(y) };
    });
    const file = await graph.toOnnx();
    graph.dispose();
    const before = memory().usedBytes;
    const session = await Session.create(file);
    assert.ok(memory().usedBytes - before < 1.25 * weights.data.byteLength);
    session.dispose();
  });
}
