// A load with a signal shares its thread. The clock here jumps whenever it is read, so that every
// piece of a load seems to use up its slice, and turns can be counted rather than timed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { init, loadOnnx, memory, registerOp, Session, shutdown, tensor } from "heddle";
import { failure, floats, graphOf, initOptions, sessionOf } from "../support/helpers.mjs";

let clock = performance.now();
performance.now = () => (clock += 100);

/** Calls `onTurn(count)` in each turn of the event loop until `promise` settles. */
async function turnsDuring(promise, onTurn = () => {}) {
  let turns = 0;
  let next = setImmediate(function tick() {
    next = setImmediate(tick);
    onTurn(++turns);
  });
  try {
    return { result: await promise, turns };
  } finally {
    clearImmediate(next);
  }
}

async function bytesOf(specs, body) {
  const graph = graphOf(specs, body);
  return graph.toOnnx().finally(() => graph.dispose());
}

const live = () => ({ signal: new AbortController().signal });
const x = tensor([[1, 2]]);
const matrix = tensor([1, 2, 3, 4], [2, 2]);
const layers = (count) => (b, inputs) => {
  let y = inputs.x;
  for (let i = 0; i < count; i++) y = b.relu(b.matmul(y, b.mul(matrix, i + 1)));
  return { y };
};
const small = await bytesOf({ x: floats(1, 2) }, layers(2));
// [1, 2] M = [7, 10], and [7, 10] 2M = [74, 108].
const ANSWER = [[74, 108]];

// This comes first, while no finalizer has anything to free.
test("an abort in any turn ends the load there, and frees all that it took", async () => {
  const graph = graphOf({ x: floats(1, 2) }, layers(2));
  for (const source of [small, graph]) {
    const { result, turns } = await turnsDuring(Session.create(source, live()));
    assert.deepEqual(result.runSync({ x }).y.toArray(), ANSWER);
    result.dispose();
    const before = memory().usedBytes;
    for (let last = 1; last < turns; last++) {
      const controller = new AbortController();
      let seen = 0;
      const loading = turnsDuring(Session.create(source, { signal: controller.signal }), (turn) => {
        seen = turn;
        if (turn === last) controller.abort(last);
      });
      await assert.rejects(loading, (reason) => reason === last);
      assert.ok(seen <= last + 1, `aborted in turn ${last}, and ended in ${seen}`);
      assert.equal(memory().usedBytes, before, `turn ${last}`);
    }
  }
});

test("without a signal a load takes no turn, and with one it takes some for each node", async () => {
  assert.equal((await turnsDuring(Session.create(small))).turns, 0);

  const larger = await bytesOf({ x: floats(1, 2) }, layers(12));
  const counts = [];
  for (const bytes of [small, larger]) {
    const { result, turns } = await turnsDuring(loadOnnx(bytes, live()));
    counts.push([turns, (await turnsDuring(Session.create(result, live()))).turns]);
  }
  // Ten more layers have 30 nodes to parse and to add, and as many to fold and 10 to pack.
  assert.ok(counts[1][0] - counts[0][0] >= 60, `${counts}`);
  assert.ok(counts[1][1] - counts[0][1] >= 40, `${counts}`);
});

test("one large weight is read and packed in pieces", async () => {
  const depth = 64;
  const turnsFor = async (columns) => {
    const weights = Float32Array.from({ length: depth * columns }, (_, i) => i % 251);
    const bytes = await bytesOf({ x: floats(1, depth) }, (b, inputs) => ({
      y: b.matmul(inputs.x, tensor(weights, [depth, columns])),
    }));
    const reading = await turnsDuring(loadOnnx(bytes, live()));
    const compiling = await turnsDuring(Session.create(reading.result, live()));
    const picksLastRow = Float32Array.from({ length: depth }, (_, i) => i === depth - 1);
    const { y } = await compiling.result.run({ x: tensor(picksLastRow, [1, depth]) });
    assert.deepEqual(y.data, weights.slice(-columns));
    return [reading.turns, compiling.turns];
  };
  const [narrow, wide] = [await turnsFor(9), await turnsFor(70_001)];
  // It has 17 MiB, and a piece 4.
  for (const phase of [0, 1]) assert.ok(wide[phase] - narrow[phase] >= 4, `${narrow} ${wide}`);
});

test("other sessions and other loads work between its turns", async () => {
  const other = await sessionOf({ x: floats(1, 2) }, layers(2));
  const answers = [];
  const { result, turns } = await turnsDuring(
    Promise.all([Session.create(small, live()), Session.create(small, live())]),
    () => answers.push(other.runSync({ x }).y.toArray()),
  );
  assert.ok(turns > 20);
  for (const session of result) answers.push(session.runSync({ x }).y.toArray());
  for (const answer of answers) assert.deepEqual(answer, ANSWER);
});

test("a graph may be disposed, and an operator unregistered, between its turns", async () => {
  const graph = graphOf({ x: floats(1, 2) }, layers(2));
  const { result } = await turnsDuring(Session.create(graph, live()), () => graph.dispose());
  assert.deepEqual(result.runSync({ x }).y.toArray(), ANSWER);

  // A load uses the operators of one moment for all its nodes.
  let unregister;
  const expand = (b, [value]) => {
    setImmediate(unregister);
    return [b.add(value, 1)];
  };
  unregister = registerOp("Relu", { expand });
  const session = await Session.create(small, live());
  assert.deepEqual(session.runSync({ x }).y.toArray(), [[83, 121]]);
});

test("a shutdown between its turns is an error", async () => {
  const loading = turnsDuring(Session.create(small, live()), (turn) => turn === 5 && shutdown());
  await assert.rejects(loading, failure("disposed"));
  await init(initOptions);
});
