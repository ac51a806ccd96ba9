// Work that goes on for long takes no more memory at its end than at its start.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Session, tensor, Variable } from "heddle";
import * as nn from "heddle/nn";
import { failure, floats, graphOf, sessionOf, watchMemory } from "../support/helpers.mjs";
import { Tour, takeTour } from "../support/tour.mjs";

const WEIGHTS = tensor([1, 0, 0, 2, 1, 1], [3, 2]);
const MOST_ROWS = 23;

/** Row `at` of a product, and the sum of all such rows so far. */
const model = (size = "rows") =>
  graphOf(
    { x: floats(size, 3), at: { dtype: "int64", shape: [] }, sum: floats(2) },
    (b, { x, at, sum }) => {
      const row = b.gather(b.relu(b.matmul(x, WEIGHTS)), at);
      return { row, next: b.add(sum, row) };
    },
  );
const state = { sum: "next" };

/** Row `i` of x is `[i, 1, 2]`. */
function feeds(rows, at = rows - 1) {
  const x = new Float32Array(rows * 3);
  for (let i = 0; i < rows; i++) x.set([i, 1, 2], 3 * i);
  return { x: tensor(x, [rows, 3]), at: tensor(BigInt(at)) };
}
const expectRow = ({ row }, rows) => assert.ok(row.data[0] === rows + 1 && row.data[1] === 4);
const runsSoFar = (session) =>
  session.runSync(feeds(1), { outputs: ["next"] }).next.data[1] / 4 - 1;

test("100,000 runs with changing shapes, of which some fail", async () => {
  const session = await Session.create(model(), { state });
  const run = (rows) => expectRow(session.runSync(feeds(rows)), rows);
  // A failed run frees its working memory, so the two counts follow the same runs.
  const settle = () => {
    assert.throws(() => session.runSync(feeds(2, 5)), failure("invalid-argument"));
    run(MOST_ROWS);
  };
  settle();
  settle();
  const expectNoLeak = watchMemory();
  for (let i = 1; i <= 100_000; i++) {
    run(1 + ((i * 7) % MOST_ROWS));
    if (i % 100 === 0) settle();
  }
  expectNoLeak();
  assert.equal(runsSoFar(session), 101_002);
});

test("100 overlapping runs, of which some fail and some are aborted", async () => {
  const graph = model();
  const overlap = async () => {
    const session = await Session.create(graph, { state });
    const outcomes = Array.from({ length: 100 }, (_, i) => {
      const [rows, controller] = [1 + (i % MOST_ROWS), new AbortController()];
      const run = session.run(feeds(rows, i % 5 === 1 ? 99 : undefined), {
        signal: controller.signal,
      });
      if (i % 5 === 1) return assert.rejects(run, failure("invalid-argument"));
      if (i % 5 !== 2) return run.then((outputs) => expectRow(outputs, rows));
      controller.abort(i);
      return assert.rejects(run, (reason) => reason === i);
    });
    await Promise.all(outcomes);
    assert.equal(runsSoFar(session), 60);
    session.dispose();
  };
  await overlap();
  const expectNoLeak = watchMemory();
  await overlap();
  expectNoLeak();
});

test("1,000 cycles of creating and disposing, with new names in each", async () => {
  const cycle = async (i) => {
    const graph = model(`rows of cycle ${i}`);
    const session = await Session.create(i % 2 ? graph : await graph.toOnnx(), { state });
    graph.dispose();
    const fork = await session.fork();
    session.dispose();
    expectRow(await fork.run(feeds(1 + (i % 3))), 1 + (i % 3));
    fork.dispose();

    const module = new nn.Linear(1, 1);
    module.weight.write(tensor([[i]]));
    module.bias.write(tensor([0]));
    const trainer = new nn.Trainer(module, { loss: nn.mseLoss, optimizer: new nn.Adam({ lr: 1 }) });
    // Tracing a step takes as long as all the rest ten times over.
    if (i % 20 === 0) assert.equal(await trainer.step(tensor([[1]]), tensor([[0]])), i * i);
    module.dispose();
    trainer.dispose();
    if (i % 100 === 0) await takeTour(new Tour({ size: `rows of tour ${i}` }));
  };
  for (let i = 0; i < 3; i++) await cycle(i);
  const expectNoLeak = watchMemory();
  for (let i = 3; i < 1003; i++) await cycle(i);
  expectNoLeak();
});

test("a session that is asked for ever other values compiles them in bounded memory", async () => {
  const names = Array.from({ length: 12 }, (_, i) => `y${i}`);
  // Each compilation folds its weights anew, at whatever address is free, and packs them.
  const session = await sessionOf({ x: floats(1, 3) }, (b, { x }) =>
    Object.fromEntries(names.map((name, i) => [name, b.matmul(x, b.mul(WEIGHTS, i))])),
  );
  const { x } = feeds(1);
  const round = (ballast) => {
    for (const [i, name] of names.entries()) {
      assert.equal(session.runSync({ x }, { outputs: [name] })[name].data[1], 4 * i);
      ballast.push(new Variable(tensor(new Float32Array(i))));
    }
  };
  const rounds = (count) => {
    const ballast = [];
    for (let i = 0; i < count; i++) round(ballast);
    for (const variable of ballast) variable.dispose();
  };
  rounds(2);
  const expectNoLeak = watchMemory(4096);
  rounds(40);
  expectNoLeak();
});
