// Mutated models give a result or a HeddleError, and never a trap, a hang or a swollen heap.
// HEDDLE_FUZZ_CORPUS names a folder of further models, such as the corpus of a libFuzzer target.

import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, test } from "node:test";
import { campaign, random } from "../../fuzz/campaign.mjs";
import { decode, fieldsOf, messagesOf } from "../../fuzz/message.mjs";
import { mutate } from "../../fuzz/mutate.mjs";
import { seedModels } from "../../fuzz/seeds.mjs";
import { WasmFuzzer } from "../../fuzz/wasm-fuzzer.mjs";
import { initOptions } from "../support/helpers.mjs";

const models = await seedModels();
const fuzzer = new WasmFuzzer(initOptions);
after(() => fuzzer.close());

/** The engine skips some fields that the mutator would stumble over. */
function isWellFormed(model) {
  try {
    return mutate(model, random).length > 0;
  } catch {
    return false;
  }
}

function operatorsOf(model) {
  const nameOf = (node) => [7, 4].map((tag) => `${fieldsOf(node, tag)[0]?.[1] ?? ""}`);
  return (messagesOf(decode(model)).node ?? []).map((n) => nameOf(n).filter(Boolean).join("."));
}

test("the seeds hold every operator", () => {
  const page = readFileSync(new URL("../../../docs/operators.md", import.meta.url), "utf8");
  const operators = Array.from(page.matchAll(/^\| ([\w.]+) \| \w+ \| `/gm), ([, name]) => name);
  const seeded = new Set(models.flatMap(operatorsOf));
  assert.ok(operators.length > 200);
  assert.deepEqual(
    operators.filter((name) => !seeded.has(name)),
    [],
  );
});

test("mutated models end in a result or an error", async (t) => {
  const corpus = process.env.HEDDLE_FUZZ_CORPUS;
  for (const name of corpus ? readdirSync(corpus) : []) {
    const model = readFileSync(join(corpus, name));
    const { code } = await fuzzer.attempt(model);
    if (code === "ran" && isWellFormed(model)) models.push(model);
  }
  await fuzzer.attemptMutants(campaign(1500), models, random);
  t.diagnostic(JSON.stringify(fuzzer.counts));
  assert.deepEqual(fuzzer.findings, []);
  assert.ok(fuzzer.counts.ran > 300, "too few mutants reach the kernels");
});
