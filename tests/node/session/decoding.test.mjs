// A key/value cache that grows in place as state, against the same graph with its cache fed.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { checkRulesOfState, LAYERS } from "../support/decoders.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";

for (const [name, layer] of Object.entries(LAYERS)) {
  for (const packed of [false, true]) {
    test(`the cache of ${name} keeps the rules of state${packed ? ", from a file" : ""}`, () =>
      checkRulesOfState(layer, { packed }));
  }
}

test("state that is padded to another input's length starts empty", async () => {
  const specs = { past: floats("seen"), mask: floats("total") };
  const grow = (b, { past, mask }) => {
    const lengths = [past, mask].map((value) => b.op("Shape", [value])[0]);
    return { present: b.op("Expand", [b.reduceSum(mask), b.max(...lengths)])[0] };
  };
  const session = await sessionOf(specs, grow, { state: { past: "present" } });
  const run = async (mask) => {
    const { present } = await session.run({ mask: tensor(mask) }, { outputs: ["present"] });
    return present.toArray();
  };
  assert.deepEqual(await run([1, 2]), [3, 3]);
  assert.deepEqual(await run([5]), [5, 5]);
});

test("so does state that is padded to a fixed length", async () => {
  const grow = (b, { past }) => {
    const length = b.max(b.op("Shape", [past])[0], tensor([2n]));
    return { present: b.op("Expand", [b.add(b.reduceSum(past), 1), length])[0] };
  };
  const session = await sessionOf({ past: floats("seen") }, grow, { state: { past: "present" } });
  const run = async () => (await session.run({}, { outputs: ["present"] })).present.toArray();
  assert.deepEqual(await run(), [1, 1]);
  assert.deepEqual(await run(), [3, 3]);
});
