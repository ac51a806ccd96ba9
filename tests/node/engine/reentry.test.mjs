// Whatever a callback does to the engine, the call that led to it gives the right answer or an error.

import assert from "node:assert/strict";
import { setImmediate } from "node:timers/promises";
import { memory, shutdown, tensor, Variable, zeros } from "heddle";
import { expectRefusal, watchMemory } from "../support/helpers.mjs";
import { restart, testOnce as test } from "../support/restart.mjs";
import { STEPS, Tour, takeTour, x } from "../support/tour.mjs";

/** What a callback attempts may be refused, at once or later. */
const attempts = [];
function attempt(action) {
  attempts.push((async () => action())().catch(expectRefusal));
}

/** Overwrites the blocks that have just been freed, so that a use of one shows. */
function scribble() {
  const junk = (i) => tensor(new Uint8Array(8 * i).fill(0xff));
  for (const it of Array.from({ length: 60 }, (_, i) => new Variable(junk(i)))) it.dispose();
}

/** Takes a tour, and gives the number and the description of each of its callbacks. */
async function findMoments() {
  const moments = [];
  let step;
  const onCallback = (kind) => moments.push({ at: moments.length, kind, step });
  await takeTour(new Tour({ onCallback }), (name) => (step = name));
  return moments;
}

await restart();
const moments = await findMoments();
const alike = (a) => (b) => a.kind === b.kind && a.step === b.step;
const firstsAndLasts = moments.filter((it) =>
  [moments.find(alike(it)), moments.findLast(alike(it))].includes(it),
);

/** Takes a tour to the end of the step in which a deed is done. That step may be refused. */
async function interruptTour({ at, kind, step }, deed) {
  let count = 0;
  try {
    const tour = new Tour({ onCallback: (_, t) => count++ === at && deed(t) });
    await takeTour(tour, () => count <= at).catch(expectRefusal);
    await Promise.all(attempts.splice(0));
    assert.ok(count > at);
  } catch (cause) {
    throw new Error(`in the callback ${kind} of "${step}": ${cause.message}`, { cause });
  }
}

test("the tour meets every kind of callback", () => {
  assert.equal(
    [...new Set(moments.map(({ kind }) => kind))].sort().join(" "),
    "body branch combiner condition expand forward function gradient infer loss onProgress run state trainable",
  );
});

for (const [name, deed] of Object.entries({
  "disposes of everything": (t) => t.resources.map((resource) => attempt(() => resource.dispose())),
  "clears the builder and unregisters the operators"(t) {
    attempt(() => t.b?.clear());
    t.unregister();
  },
})) {
  test(`a callback that ${name}`, async () => {
    const expectNoLeak = watchMemory();
    for (const moment of firstsAndLasts) {
      await interruptTour(moment, (t) => {
        deed(t);
        scribble();
      });
    }
    await takeTour(new Tour());
    expectNoLeak();
  });
}

test("in every step, a callback uses the builder and runs the sessions", async () => {
  const expectNoLeak = watchMemory();
  let isBusy = false;
  const onCallback = (_, t) => {
    // The attempts have callbacks of their own.
    if (isBusy) return;
    isBusy = true;
    attempt(async () => t.x && assert.deepEqual(await t.b.evaluate([t.b.abs(t.x)], { x }), [x]));
    attempt(() => t.x && t.b.build({ y: t.x }).dispose());
    attempt(() => t.session && assert.equal(t.session.runSync({ x }).twelve.data[3], 48));
    attempt(async () => t.session && assert.equal((await t.session.run({ x })).four.data[3], 16));
    attempt(async () => (await t.carrying?.fork())?.dispose());
    attempt(() => t.module?.run(x));
  };
  const tour = new Tour({ onCallback });
  for (const [, step] of STEPS) {
    await step(tour);
    await Promise.all(attempts.splice(0));
    isBusy = false;
  }
  tour.dispose();
  tour.unregister();
  await setImmediate();
  expectNoLeak();
});

test("each kind of callback grows the heap", async () => {
  const seen = new Set();
  const onCallback = (kind, t) => {
    if (seen.has(kind)) return;
    seen.add(kind);
    const { heapBytes } = memory();
    while (memory().heapBytes === heapBytes) t.own(new Variable(zeros([2 ** 18])));
  };
  await takeTour(new Tour({ onCallback }));
});

test("a callback that shuts down", async () => {
  for (const moment of moments.filter((it) => it === moments.find(alike(it)))) {
    await interruptTour(moment, () => attempt(shutdown));
    await restart();
  }
  await takeTour(new Tour());
});
