// The kernel of RNN, GRU and LSTM, against their expansions in float64.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { Random, range } from "../random-graphs/composer.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";

const random = new Random(8);

const CELLS = [
  { type: "RNN", gates: 1, states: 1 },
  { type: "GRU", gates: 3, states: 1 },
  { type: "GRU", gates: 3, states: 1, attributes: { linear_before_reset: 1 } },
  { type: "LSTM", gates: 4, states: 2 },
];

/** X and the operands after it, of which the optional ones are there by chance. */
function operandsOf({ gates, states }, { steps, batch, hidden }, { direction, layout }) {
  const directions = direction === "bidirectional" ? 2 : 1;
  const spread = 1 / Math.sqrt(hidden);
  const reals = (...shape) => random.tensor(shape, "float32", -spread, spread);
  const maybe = (operand) => (random.chance(0.6) ? operand : undefined);
  const lengths = range(batch).map(() => random.integer(0, steps));
  const state = layout ? [batch, directions, hidden] : [directions, batch, hidden];
  return [
    random.tensor(layout ? [batch, steps, 5] : [steps, batch, 5], "float32"),
    reals(directions, gates * hidden, 5),
    reals(directions, gates * hidden, hidden),
    maybe(reals(directions, 2 * gates * hidden)),
    maybe(tensor(lengths, [batch], "int32")),
    ...range(states).map(() => maybe(reals(...state))),
  ];
}

async function runIn(dtype, cell, [x, ...others], attributes, options) {
  const session = await sessionOf(
    { x: floats("a", "b", 5) },
    (b, inputs) => {
      const operands = [inputs.x, ...others.map((each) => each && b.constant(each))];
      const cast = (value) => (value?.dtype === "float32" ? b.cast(value, dtype) : value);
      const results = b.op(cell.type, operands.map(cast), attributes, { outputs: 1 + cell.states });
      return Object.fromEntries(results.map((y, i) => [`output${i}`, b.cast(y, "float32")]));
    },
    options,
  );
  try {
    const { steps } = await session.profile({ x });
    return { steps: steps.map(({ op }) => op), results: await session.run({ x }) };
  } finally {
    session.dispose();
  }
}

async function assertLikeExpansion(cell, sizes, settings, options) {
  const attributes = { hidden_size: sizes.hidden, ...cell.attributes, ...settings };
  const operands = operandsOf(cell, sizes, settings);
  const found = await runIn("float32", cell, operands, attributes, options);
  const expected = await runIn("float64", cell, operands, attributes);
  assert.ok(!expected.steps.includes("Recurrence"));
  assertSameResults(found.results, expected.results);
  return found.steps;
}

for (const cell of CELLS) {
  const name = `${cell.type} ${JSON.stringify(cell.attributes ?? {})}`;

  test(`${name} gives what its expansion does`, async () => {
    for (let i = 0; i < 24; i++) {
      const sizes = {
        steps: random.pick([0, 1, 2, 7]),
        batch: random.pick([1, 2, 7, 26]),
        hidden: random.pick([1, 3, 8, 21, 40]),
      };
      const direction = ["forward", "reverse", "bidirectional"][i % 3];
      const settings = { direction, layout: random.integer(0, 1) };
      const steps = await assertLikeExpansion(cell, sizes, settings, { optimize: i % 8 > 0 });
      assert.ok(steps.includes("Recurrence"));
    }
  });

  test(`${name} is the same when it is cut by units or into phases`, async () => {
    const large = { steps: 5, batch: 2, hidden: 203 };
    const steps = await assertLikeExpansion(cell, large, { direction: "reverse" });
    assert.deepEqual(steps, ["StridedMatMul", "Recurrence"]);
    const long = { steps: 451, batch: 3, hidden: 64 };
    await assertLikeExpansion(cell, long, { direction: "bidirectional" });
  });
}

test("an unusual cell is left to the expansion", async () => {
  const sizes = { steps: 3, batch: 2, hidden: 4 };
  const unusual = [
    { clip: 0.1 },
    { input_forget: 1 },
    { activations: ["Sigmoid", "Tanh", "Relu"] },
  ];
  for (const settings of unusual) {
    assert.ok(!(await assertLikeExpansion(CELLS[3], sizes, settings)).includes("Recurrence"));
  }
});

test("a long recurrence can be cancelled, and runs again afterwards", async () => {
  const [, w, r] = operandsOf(CELLS[3], { steps: 0, batch: 1, hidden: 256 }, {});
  const session = await sessionOf({ x: floats("steps", 1, 5) }, (b, { x }) => ({
    last: b.op("LSTM", [x, b.constant(w), b.constant(r)], {}, { outputs: 2 })[1],
  }));
  const short = { x: random.tensor([3, 1, 5], "float32") };
  const before = session.runSync(short);
  const long = { x: tensor(new Float32Array(5 * 20000), [20000, 1, 5]) };
  const signal = AbortSignal.timeout(80);
  await assert.rejects(session.run(long, { signal }), { name: "TimeoutError" });
  assertSameResults(session.runSync(short), before, 0);
  session.dispose();
});
