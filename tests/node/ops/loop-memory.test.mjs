// A loop edits what it carries in place when nothing else can read it. These are the ways in which
// something still can.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor, zeros } from "heddle";
import { failure, floats, sessionOf } from "../support/helpers.mjs";

const STEPS = 40;
const counts = (length, first = 1) => Array.from({ length }, (_, i) => first + i);
const STEP_NUMBERS = { steps: tensor(counts(STEPS)) };
const SPECS = { start: floats(null), steps: floats(null) };

const append = (b, x, step) => b.op("Concat", [x, b.reshape(step, [1])], { axis: 0 })[0];

/** Puts the step's number at that place, counting from 1. */
function mark(b, x, step) {
  const place = b.reshape(b.cast(b.sub(step, 1), "int64"), [1, 1]);
  return b.op("ScatterND", [x, place, b.reshape(step, [1])])[0];
}

/** The first `count` places are marked. */
const marked = (count) => counts(STEPS).map((number) => (number <= count ? number : 0));

/** Runs a scan over the steps three times, and gives its carried values and then its outputs. */
async function scanned(start, copies, body) {
  const session = await sessionOf(SPECS, (b, inputs) => {
    const initial = Array(copies).fill(inputs.start);
    const { carried, outputs } = b.scan(initial, [inputs.steps], (values, [step]) =>
      body(b, values, step),
    );
    return { ...[...carried, ...outputs] };
  });
  const runs = [];
  for (let run = 0; run < 3; run++) runs.push(await session.run({ start, ...STEP_NUMBERS }));
  session.dispose();
  assert.deepEqual(runs[2], runs[0]);
  return Object.values(runs[0]).map((result) => result.toArray());
}

test("a tensor grows from any length", async () => {
  for (const length of [0, 3, 70_001]) {
    const results = await scanned(zeros([length]), 1, (b, [x], step) => ({
      carried: [append(b, x, step)],
    }));
    assert.deepEqual(results, [[...Array(length).fill(0), ...counts(STEPS)]]);
  }
});

test("stacked outputs keep the value of their own step", async () => {
  for (const isAfter of [0, 1]) {
    const results = await scanned(zeros([STEPS]), 1, (b, [x], step) => {
      const next = mark(b, x, step);
      return { carried: [next], outputs: [isAfter ? next : x] };
    });
    assert.deepEqual(results, [marked(STEPS), counts(STEPS, isAfter).map(marked)]);
  }
});

test("a step after the scatter reads the old value", async () => {
  const [, changes] = await scanned(zeros([STEPS]), 1, (b, [x], step) => {
    const next = mark(b, x, step);
    return { carried: [next], outputs: [b.op("ReduceSum", [b.sub(next, x)], { keepdims: 0 })[0]] };
  });
  assert.deepEqual(changes, counts(STEPS));
});

test("a value that is carried twice is edited only once", async () => {
  const [, , sums] = await scanned(zeros([STEPS]), 2, (b, [x, twin], step) => {
    const next = mark(b, x, step);
    return {
      carried: [next, next],
      outputs: [b.op("ReduceSum", [b.sub(next, twin)], { keepdims: 0 })[0]],
    };
  });
  assert.deepEqual(sums, counts(STEPS));
});

test("a tensor may be scattered into itself", async () => {
  const rotation = tensor([1, 2, 3, 4, 5, 6, 0], [7], "int64");
  const [last] = await scanned(tensor(counts(7, 0)), 1, (b, [x]) => ({
    carried: b.op("ScatterElements", [x, rotation, x]),
  }));
  assert.deepEqual(
    last,
    counts(7, 0).map((i) => (i + 7 * STEPS - STEPS) % 7),
  );
});

test("an edit may be followed by other steps", async () => {
  const [last] = await scanned(zeros([STEPS]), 1, (b, [x], step) => ({
    carried: [append(b, b.abs(b.neg(mark(b, x, step))), step)],
  }));
  assert.deepEqual(last, [...marked(STEPS), ...counts(STEPS)]);
});

/** The counts, and their negatives. */
const twoRows = (length) => [counts(length), counts(length).map((count) => -count)];
const columnOf = (b, step) => b.mul(b.reshape(step, [1, 1]), b.constant(tensor([[1], [-1]])));

test("a tensor grows along an inner axis without being transposed at each step", async () => {
  const session = await sessionOf({ start: floats(2, null) }, (b, { start }) => {
    const length = (x) => b.cast(b.dim(x, 1), "float32");
    const [y] = b.whileLoop(
      [start],
      (x) => b.lesser(length(x), STEPS),
      (x) => b.op("Concat", [x, columnOf(b, b.add(length(x), 1))], { axis: -1 }),
    );
    return { y };
  });
  for (const length of [0, 3, STEPS]) {
    const start = tensor(twoRows(length).flat(), [2, length]);
    assert.deepEqual((await session.run({ start })).y.toArray(), twoRows(STEPS));
  }
  const { steps } = await session.profile({ start: zeros([2, 0]) });
  assert.deepEqual(
    steps.map(({ op }) => op).filter((op) => ["Transpose", "Loop", "Concat"].includes(op)),
    // Inside the loop, only the new column is transposed.
    ["Transpose", "Loop", "Transpose", "Concat", "Transpose"],
  );
  session.dispose();
});

test("a branch edits a carried value only if nothing else reads it", async () => {
  const isEven = (b, step) => b.equal(step, b.mul(b.floor(b.div(step, 2)), 2));
  const evens = (count) => marked(count).map((number) => (number % 2 === 0 ? number : 0));
  const markEven = (b, x, step) =>
    b.cond(
      isEven(b, step),
      () => [mark(b, x, step)],
      () => [x],
    );
  const alone = await scanned(zeros([STEPS]), 1, (b, [x], step) => ({
    carried: markEven(b, x, step),
  }));
  assert.deepEqual(alone, [evens(STEPS)]);
  const stacked = await scanned(zeros([STEPS]), 1, (b, [x], step) => ({
    carried: markEven(b, x, step),
    outputs: [x],
  }));
  assert.deepEqual(stacked, [evens(STEPS), counts(STEPS, 0).map(evens)]);
});

test("an inner loop goes on with what the outer one carries", async () => {
  const [last] = await scanned(zeros([0]), 1, (b, [x], step) => ({
    // Odd steps append their number twice, and even ones do not enter the inner loop.
    carried: b.whileLoop(
      [x],
      (items) => b.lesser(b.cast(b.dim(items, 0), "float32"), step),
      (items) => [append(b, append(b, items, step), step)],
    ),
  }));
  assert.deepEqual(
    last,
    counts(STEPS).map((number) => number - 1 + (number % 2)),
  );
});

test("strings that were picked from an operand outlive the branch or loop that reads it last", async () => {
  const words = ["a".repeat(40), "b".repeat(40)];
  const doubled = (b, x) => b.op("StringConcat", [x, x]);
  const readers = [
    (b, x, steps) =>
      b.cond(
        b.greater(b.dim(steps, 0), 0),
        () => doubled(b, x),
        () => [x],
      ),
    (b, x, steps) => b.scan([x], [steps], ([text]) => ({ carried: doubled(b, text) })).carried,
  ];
  for (const read of readers) {
    const specs = { x: { dtype: "string", shape: [2] }, steps: floats(null) };
    const session = await sessionOf(specs, (b, { x, steps }) => {
      const [texts] = doubled(b, x);
      const [picked] = b.op("Gather", [texts, b.constant(tensor([1n]))]);
      return { picked, later: doubled(b, read(b, texts, steps)[0])[0] };
    });
    const { picked } = await session.run({ x: tensor(words), steps: zeros([3]) });
    assert.deepEqual(picked.toArray(), [words[1].repeat(2)]);
    session.dispose();
  }
});

test("a loop that fails leaves the next run as it would have been", async () => {
  const session = await sessionOf(SPECS, (b, { start, steps }) => ({
    y: b.scan([start], [steps], ([x], [step]) => ({ carried: [mark(b, x, step)] })).carried[0],
  }));
  await assert.rejects(
    session.run({ start: zeros([9]), ...STEP_NUMBERS }),
    failure("invalid-argument", /index 9/),
  );
  const { y } = await session.run({ start: zeros([STEPS]), steps: tensor([1, 2]) });
  assert.deepEqual(y.toArray(), marked(2));
  session.dispose();
});

test("an edit of a sequence leaves the sequence to its other readers", async () => {
  const session = await sessionOf(
    { list: { ...floats(), sequence: true }, steps: floats(null) },
    (b, { list, steps }) => {
      const insert = (items, item) => b.op("SequenceInsert", [items, item])[0];
      const { carried, outputs } = b.scan([list, list], [steps], ([items], [step]) => {
        const next = b.op("SequenceErase", [insert(insert(items, step), step)])[0];
        return { carried: [next, items], outputs: b.op("SequenceLength", [items]) };
      });
      const [grown] = b.scan([list], [steps], ([items], [step]) => ({
        carried: [insert(items, step)],
      })).carried;
      return { last: carried[0], previous: carried[1], lengths: outputs[0], grown, list };
    },
  );
  const results = await session.run({ list: [tensor(0)], ...STEP_NUMBERS });
  const numbers = (name) => results[name].map(({ data }) => data[0]);
  assert.deepEqual(numbers("last"), counts(STEPS + 1, 0));
  assert.deepEqual(numbers("grown"), counts(STEPS + 1, 0));
  assert.deepEqual(numbers("previous"), counts(STEPS, 0));
  assert.deepEqual(numbers("list"), [0]);
  assert.deepEqual(Array.from(results.lengths.data, Number), counts(STEPS));
  session.dispose();
});
