// Recurrent layers, and loops that stack their results.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { randn, Session, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { runOnBoth, usePlainDevice } from "../support/gpu-checks.mjs";
import { graphFor, onGpu } from "../support/gpu-sessions.mjs";
import { failure } from "../support/helpers.mjs";

const [STEPS, WIDTH, HIDDEN] = [5, 3, 37];
const CELLS = [
  ["RNN", 1, {}],
  ["GRU", 3, {}],
  ["GRU", 3, { linear_before_reset: 1 }],
  ["LSTM", 4, {}],
];

const small = (...shape) =>
  tensor(
    randn(shape).data.map((x) => x / 4),
    shape,
  );

/** A layer on the feed `x`, and on any of the feeds `lengths`, `h` and `c`. */
function layer([op, gates, attributes], direction) {
  const count = direction === "bidirectional" ? 2 : 1;
  const weights = [WIDTH, HIDDEN].map((width) => small(count, gates * HIDDEN, width));
  const biases = small(count, 2 * gates * HIDDEN);
  return (b, { x, lengths = null, h = null, c = null }) => {
    const states = op === "LSTM" ? [h, c] : [h];
    const operands = [x, ...weights, biases, lengths, ...states];
    return b.op(op, operands, { ...attributes, direction }, { outputs: 1 + states.length });
  };
}

/** What a run asks of the GPU, once its pipelines are compiled. Its results must be the CPU's. */
async function callsOf(feeds, body) {
  const graph = graphFor(feeds, (b, inputs) => ({ ...body(b, inputs) }));
  const session = await Session.create(graph, onGpu);
  assertSameResults(await session.run(feeds), (await Session.create(graph)).runSync(feeds));
  return countGpuCalls(() => session.run(feeds));
}

describe("a recurrent layer on the GPU", { skip }, () => {
  usePlainDevice();

  for (const cell of CELLS) {
    it(`${cell[0]} ${JSON.stringify(cell[2])} gives the CPU's results`, async () => {
      const state = () => randn([2, 6, HIDDEN]);
      const lengths = tensor([5, 0, 1, 3, 5, 4], [6], "int32");
      const feeds = { x: randn([STEPS, 6, WIDTH]), lengths, h: state(), c: state() };
      assertSameResults(...(await runOnBoth(feeds, layer(cell, "bidirectional"))));
      assertSameResults(
        ...(await runOnBoth({ x: randn([STEPS, 2, WIDTH]) }, layer(cell, "reverse"))),
      );
    });
  }

  it("takes one dispatch for a step of both directions", async () => {
    const body = layer(CELLS[3], "bidirectional");
    const short = await callsOf({ x: randn([STEPS, 1, WIDTH]) }, body);
    const long = await callsOf({ x: randn([STEPS + 100, 1, WIDTH]) }, body);
    assert.deepEqual([long.dispatches - short.dispatches, long.readBacks], [100, 1]);
  });

  it("pauses between its steps, so that a long sequence can be aborted", async (t) => {
    const steps = 150;
    const feeds = { x: randn([steps, 1, WIDTH]) };
    const graph = graphFor(feeds, (b, inputs) => ({ ...layer(CELLS[1], "forward")(b, inputs) }));
    const session = await Session.create(graph, onGpu);
    await session.run(feeds);

    // This cell has two dispatches a step. At half a millisecond each, they take several turns.
    const controller = new AbortController();
    const { dispatchWorkgroups } = GPUComputePassEncoder.prototype;
    const { mock } = t.mock.method(
      GPUComputePassEncoder.prototype,
      "dispatchWorkgroups",
      function (...args) {
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 0.5);
        queueMicrotask(() => controller.abort("enough"));
        return dispatchWorkgroups.apply(this, args);
      },
    );
    await assert.rejects(session.run(feeds, { signal: controller.signal }), (e) => e === "enough");
    assert.ok(mock.callCount() < 2 * steps, `${mock.callCount()} dispatches`);
    assertSameResults(await session.run(feeds), (await Session.create(graph)).runSync(feeds), 1e-4);
  });

  it("refuses a length that is out of range", async () => {
    const feeds = { x: randn([STEPS, 1, WIDTH]), lengths: tensor([6], [1], "int32") };
    await assert.rejects(
      callsOf(feeds, layer(CELLS[3], "forward")),
      failure("invalid-argument", /length 6/),
    );
  });

  it("with an unusual cell is a loop, whose results are stacked without a read-back", async () => {
    for (const steps of [1, STEPS]) {
      const body = layer(["LSTM", 4, { clip: 0.5 }], "bidirectional");
      assert.equal((await callsOf({ x: randn([steps, 2, WIDTH]) }, body)).readBacks, 1);
    }
  });
});
