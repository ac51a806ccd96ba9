// Each typed method of GraphBuilder against NumPy.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { GraphBuilder, Session, tensor } from "heddle";
import { python } from "../support/helpers.mjs";

const number = (text) => Number(text.replace("inf", "Infinity"));
const revive = (_, value) =>
  value?.dtype
    ? tensor(
        value.dtype === "float32" ? value.values.map(number) : value.values,
        value.shape,
        value.dtype,
      )
    : value;
const script = fileURLToPath(new URL("cases.py", import.meta.url));
const cases = JSON.parse(python(script), revive);

/** Runs a case. Its first tensor becomes an input, so that the result is not folded away. */
async function run({ method, arguments: given }, { freeBatch }) {
  const b = new GraphBuilder();
  const feeds = {};
  const feed = (operand) => {
    if (Array.isArray(operand)) return operand.map(feed);
    if (!operand?.dtype || feeds.x) return operand;
    feeds.x = operand;
    const shape = operand.shape.map((size, axis) => (freeBatch && axis === 0 ? "batch" : size));
    return b.input("x", { dtype: operand.dtype, shape });
  };
  const results = [b[method](...given.map(feed))].flat();
  const session = await Session.create(b.build({ ...results }));
  return Object.values(await session.run(feeds));
}

function assertClose(actual, expected) {
  assert.deepEqual([actual.dtype, actual.shape], [expected.dtype, expected.shape]);
  if (expected.dtype !== "float32") return assert.deepEqual(actual.data, expected.data);
  expected.data.forEach((value, i) => {
    const error = Math.abs(actual.data[i] - value);
    assert.ok(error <= 1e-5 * (1 + Math.abs(value)), `${actual.data[i]} is not ${value}, at ${i}`);
  });
}

cases.forEach((call, index) => {
  test(`${call.method} (case ${index})`, async () => {
    // A quantiser reads its block sizes off the input's shape, so that has to be fixed.
    for (const freeBatch of /quantize/.test(call.method) ? [false] : [false, true]) {
      const results = await run(call, { freeBatch });
      assert.equal(results.length, call.expected.length);
      for (const [i, result] of results.entries()) assertClose(result, call.expected[i]);
    }
  });
});

test("the cases cover every operator: WebNN's 95, and the ten that are added", () => {
  const others =
    "constructor draft nodeCount input constant named value op build clear dispose cond whileLoop scan " +
    "variable assign call gradients stopGradient evaluate evaluateSettled";
  const methods = [];
  for (let type = GraphBuilder; type.prototype; type = Object.getPrototypeOf(type)) {
    methods.push(...Object.getOwnPropertyNames(type.prototype));
  }
  const operators = methods.filter((name) => !others.split(" ").includes(name));
  assert.deepEqual(new Set(cases.map((call) => call.method)), new Set(operators));
  assert.equal(operators.length, 95 + 10);
});
