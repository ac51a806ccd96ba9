// Every gradient rule, against finite differences in float64.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import "../support/helpers.mjs";
import { cases, withoutCase } from "./cases.mjs";
import { checkCase } from "./check.mjs";

/** The operators with a result that may be a float. A C++ test keeps their table current. */
function operatorsOfFloats() {
  const page = readFileSync(new URL("../../../docs/operators.md", import.meta.url), "utf8");
  const rows = [...page.matchAll(/^\| ([\w.]+) \| \w+ \| `.*? -> (.*?)` \|/gm)];
  assert.equal(rows.length, Number(page.match(/There are (\d+) operators/)[1]));
  const mayBeFloat = (results) => /:(F|N|T|@|any|float|seq)/.test(results);
  return rows.filter(([, , results]) => mayBeFloat(results)).map(([, name]) => name);
}

test("each operator has a case, or a reason to have none", () => {
  const checked = new Set(cases.map(({ name }) => name));
  const excused = new Set(Object.values(withoutCase).flatMap((names) => names.split(/\s+/)));
  assert.deepEqual(
    operatorsOfFloats().filter((name) => checked.has(name) === excused.has(name)),
    [],
  );
});

for (const [i, given] of cases.entries()) {
  test(`${given.name} ${JSON.stringify(given.attributes ?? {})} (${i})`, () => checkCase(given));
}
