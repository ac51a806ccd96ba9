// Tokens are drawn as transformers' own processors would have them drawn.

import assert from "node:assert/strict";
import { test } from "node:test";
import { collect, constantDecoder, numbers, SAMPLING } from "./models.mjs";

const [LOGITS, IDS] = [SAMPLING.logits, SAMPLING.ids].map(numbers);
const DRAWS = 4000;

/** What the chi-squared statistic exceeds with a probability of 0.001, by degrees of freedom. */
const CRITICAL = [0, 10.83, 13.82, 16.27, 18.47, 20.52, 22.46, 24.32, 26.12, 27.88, 29.59, 31.26];

function assertDrawnFrom(tokens, probabilities) {
  let statistic = 0;
  for (const [id, probability] of probabilities.entries()) {
    const count = tokens.filter((token) => token === id).length;
    const expected = probability * tokens.length;
    if (expected === 0) assert.equal(count, 0, `the id ${id} is filtered out`);
    else statistic += (count - expected) ** 2 / expected;
  }
  const degrees = probabilities.filter(Boolean).length - 1;
  assert.ok(statistic < CRITICAL[degrees], `chi-squared is ${statistic}, with ${degrees} degrees`);
}

for (const { options, probabilities } of SAMPLING.cases) {
  test(`first tokens pass a chi-squared test for ${JSON.stringify(options)}`, async (t) => {
    const decoder = await constantDecoder(t, LOGITS);
    const tokens = [];
    for (let seed = 0; seed < DRAWS; seed++) {
      tokens.push(...(await collect(decoder.generate(IDS, { ...options, seed, maxTokens: 1 }))));
    }
    assertDrawnFrom(tokens, numbers(probabilities));
  });
}

test("so do the tokens of one seed", async (t) => {
  const decoder = await constantDecoder(t, LOGITS);
  const { options, probabilities } = SAMPLING.cases[0];
  const tokens = await collect(decoder.generate(IDS, { ...options, seed: 1, maxTokens: DRAWS }));
  assertDrawnFrom(tokens, numbers(probabilities));
});

test("a seed repeats its tokens, and without one they differ", async (t) => {
  const decoder = await constantDecoder(t, LOGITS);
  const draw = (seed) => collect(decoder.generate(IDS, { temperature: 1, maxTokens: 64, seed }));
  assert.deepEqual(await draw(5), await draw(5));
  assert.notDeepEqual(await draw(5), await draw(5 + 2 ** 32));
  assert.notDeepEqual(await draw(), await draw());
});

test("the narrowest filters leave the likeliest token, and a bias can forbid it", async (t) => {
  const decoder = await constantDecoder(t, LOGITS);
  const distinct = async (options) => [...new Set(await collect(decoder.generate(IDS, options)))];
  for (const filter of [{ topK: 1 }, { topP: 0 }, { minP: 1 }, { temperature: 1e-300 }]) {
    assert.deepEqual(await distinct({ temperature: 5, ...filter }), [7]);
  }
  assert.deepEqual(await distinct({ bias: { 7: -Infinity } }), [0]);
});

test("process sees the logits after the bias and the penalty, and before the temperature", async (t) => {
  const decoder = await constantDecoder(t, LOGITS);
  const options = { bias: { 7: 1.4 }, repetitionPenalty: 2, temperature: 0.5, maxTokens: 1 };
  const seen = [];
  await collect(decoder.generate(IDS, { ...options, process: (all) => seen.push(all[7]) }));
  assert.deepEqual(seen, [2]);
});
