// The heap is filled for real, by having the host refuse to grow it. tests/cpp/api/out_of_memory_test.cpp
// fails single allocations.

import assert from "node:assert/strict";
import { after, test } from "node:test";
import { memory, shutdown, tensor, Variable, zeros } from "heddle";
import { failure, floats, sessionOf, watchMemory } from "../support/helpers.mjs";
import { restart, testOnce } from "../support/restart.mjs";
import { STEPS, Tour, takeTour } from "../support/tour.mjs";

after(shutdown);

const isFull = failure("out-of-memory");

function forbidGrowth(t) {
  const { grow } = WebAssembly.Memory.prototype;
  WebAssembly.Memory.prototype.grow = () => {
    throw new RangeError("out of memory");
  };
  t.after(() => (WebAssembly.Memory.prototype.grow = grow));
}

/** Variables that take up all the heap that is free. */
class Ballast {
  #pieces = [];

  /** The last megabyte goes to small pieces, so that it can be given back a little at a time. */
  fill() {
    const tail = this.#pieces.length === 0 ? new Variable(zeros([2 ** 18])) : undefined;
    for (const size of tail ? [2 ** 16, 2 ** 10] : []) this.#add(size);
    tail?.dispose();
    for (const size of [64, 0]) this.#add(size);
  }

  #add(size) {
    const value = zeros([size]);
    assert.throws(() => {
      for (;;) this.#pieces.push(new Variable(value));
    }, isFull);
  }

  release(count = this.#pieces.length) {
    assert.ok(this.#pieces.length > 0);
    for (const piece of this.#pieces.splice(-count)) piece.dispose();
  }
}

/** Tries each step in a full heap, and then with more and more room. Gives the count of failures. */
async function starvedTour() {
  const [tour, ballast] = [new Tour(), new Ballast()];
  let failures = 0;
  for (const [name, step] of STEPS) {
    ballast.fill();
    for (let tries = 0; ; tries++, failures++) {
      try {
        await step(tour);
        break;
      } catch (cause) {
        if (cause.code !== "out-of-memory") throw new Error(`${name}: ${cause.message}`, { cause });
      }
      ballast.release(1 + (tries >> 2));
    }
  }
  ballast.release();
  tour.dispose();
  tour.unregister();
  return failures;
}

for (const threads of [1, 2]) {
  testOnce(
    `every step fails cleanly until there is room for it, on ${threads} threads`,
    async (t) => {
      await restart(threads);
      forbidGrowth(t);
      const { heapBytes } = memory();
      // The first time, the engine's own tables are made under the same pressure.
      assert.ok((await starvedTour()) > 2 * STEPS.length);
      if (threads === 1) {
        const expectNoLeak = watchMemory();
        t.diagnostic(`${await starvedTour()} failures`);
        expectNoLeak();
      }
      await takeTour(new Tour());
      assert.equal(memory().heapBytes, heapBytes);
    },
  );
}

test("a run whose output JavaScript has no room for changes neither state nor variables", async (t) => {
  await restart();
  const runs = new Variable(tensor(0));
  const session = await sessionOf(
    { sum: floats() },
    (b, { sum }) => {
      b.assign(runs, b.add(runs, 1));
      return { next: b.add(sum, 1), kept: b.neg(sum), y: b.mul(sum, 2) };
    },
    { state: { sum: "next" } },
  );
  const options = { keepOnDevice: ["kept"] };
  session.runSync({}, options).kept.dispose();
  const expectNoLeak = watchMemory();
  const copy = t.mock.method(Float32Array.prototype, "subarray", () => {
    throw new RangeError("Array buffer allocation failed");
  });
  for (let i = 0; i < 20; i++) assert.throws(() => session.runSync({}, options), isFull);
  await assert.rejects(session.run({}, { signal: new AbortController().signal }), isFull);
  copy.mock.restore();
  session.runSync({}, options).kept.dispose();
  expectNoLeak();
  assert.deepEqual([session.runSync({}).y, await runs.read()], [tensor(4), tensor(3)]);
});

test("an array that JavaScript cannot make is out-of-memory", () => {
  assert.throws(() => zeros([2 ** 25, 2 ** 25]), isFull);
});
