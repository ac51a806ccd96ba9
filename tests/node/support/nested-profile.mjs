// A check of `profile` that every kind of session has to pass.

import assert from "node:assert/strict";
import { ones, zeros } from "heddle";
import { floats, sessionOf } from "./helpers.mjs";

/** Profiles a loop that doubles a matrix of ones until it reaches 8, and squares it after that. */
export async function assertNestedProfile(options) {
  const model = (b, { x }) => {
    const body = (v) =>
      b.cond(
        b.lesser(b.reduceMax(v), 8),
        () => [b.add(v, v, { label: "double" })],
        () => [b.matmul(v, v, { label: "square" })],
        { label: "branch" },
      );
    const isSmall = (v) => b.lesser(b.reduceMin(v), 1000);
    const [y] = b.whileLoop([x], isSmall, body, { maxIterations: 4 });
    return { y: b.softmax(y, { label: "last" }) };
  };
  const session = await sessionOf({ x: floats(8, 8) }, model, options);
  const namesOf = async (x) => {
    const { steps } = await session.profile({ x });
    assert.ok(steps.every(({ ms }) => ms >= 0));
    const found = steps.filter(({ op }) => /Loop|If|Add|MatMul|Softmax/.test(op));
    assert.ok(found.slice(2).every(({ device }) => device === session.device));
    return found.map(({ name, op }) => (op === "Loop" ? op : name));
  };
  assert.deepEqual(await namesOf(ones([8, 8])), ["Loop", "branch", "double", "square", "last"]);
  // Zeros never take the second branch.
  assert.deepEqual(await namesOf(zeros([8, 8])), ["Loop", "branch", "double", "last"]);
  session.dispose();
}
