// Tokens are drawn as transformers' own processors would have them drawn.

import assert from "node:assert/strict";
import { it } from "node:test";
import { failure } from "../support/helpers.mjs";
import { collect, constantDecoder, numbers, SAMPLING } from "./models.mjs";

const [LOGITS, IDS] = [SAMPLING.logits, SAMPLING.ids].map(numbers);
/** The same ids, and so the same penalties. A decoder that is given each in turn runs its model every time. */
const PROMPTS = [IDS, IDS.toReversed()];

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

/** On the CPU. Each chi-squared test takes so many `draws`. */
export function testDistributions(draws) {
  for (const { options, probabilities } of SAMPLING.cases) {
    it(`first tokens pass a chi-squared test for ${JSON.stringify(options)}`, async (t) => {
      const decoder = await constantDecoder(t, LOGITS);
      const tokens = [];
      for (let seed = 0; seed < draws; seed++) {
        const drawn = decoder.generate(PROMPTS[seed % 2], { ...options, seed, maxTokens: 1 });
        tokens.push(...(await collect(drawn)));
      }
      assertDrawnFrom(tokens, numbers(probabilities));
    });
  }

  it("so do the tokens of one seed", async (t) => {
    const decoder = await constantDecoder(t, LOGITS);
    const { options, probabilities } = SAMPLING.cases[0];
    const tokens = await collect(decoder.generate(IDS, { ...options, seed: 1, maxTokens: draws }));
    assertDrawnFrom(tokens, numbers(probabilities));
  });

  it("a seed repeats its tokens, and without one they differ", async (t) => {
    const decoder = await constantDecoder(t, LOGITS);
    const draw = (seed) => collect(decoder.generate(IDS, { temperature: 1, maxTokens: 64, seed }));
    assert.deepEqual(await draw(5), await draw(5));
    assert.notDeepEqual(await draw(5), await draw(5 + 2 ** 32));
    assert.notDeepEqual(await draw(), await draw());
  });
}

/** A device that draws the CPU's tokens has its distributions, and a few draws show that it does. */
export function testSameDraws(device) {
  for (const { options } of SAMPLING.cases) {
    it(`draws the CPU's tokens for ${JSON.stringify(options)}`, async (t) => {
      const draw = async (where) => {
        const decoder = await constantDecoder(t, LOGITS, where);
        return collect(decoder.generate(IDS, { ...options, seed: 1, maxTokens: 24 }));
      };
      assert.deepEqual(await draw(device), await draw({}));
    });
  }
}

/** `device` has the options of the decoders. */
export function testEdgeCases(device) {
  it("the narrowest filters leave the likeliest token, and a bias can forbid it", async (t) => {
    const decoder = await constantDecoder(t, LOGITS, device);
    const distinct = async (options) => [
      ...new Set(await collect(decoder.generate(IDS, { ...options, maxTokens: 12 }))),
    ];
    for (const filter of [{ topK: 1 }, { topP: 0 }, { minP: 1 }, { temperature: 1e-300 }]) {
      assert.deepEqual(await distinct({ temperature: 5, ...filter }), [7]);
    }
    assert.deepEqual(await distinct({ bias: { 7: -Infinity } }), [0]);
  });

  it("process sees the logits after the bias and the penalty, and before the temperature", async (t) => {
    const decoder = await constantDecoder(t, LOGITS, device);
    const options = { bias: { 7: 1.4 }, repetitionPenalty: 2, temperature: 0.5, maxTokens: 1 };
    const seen = [];
    await collect(decoder.generate(IDS, { ...options, process: (all) => seen.push(all[7]) }));
    assert.deepEqual(seen, [2]);
  });

  it("topP keeps no more of equal tokens than it needs", async (t) => {
    const decoder = await constantDecoder(t, [0, 1, 1, -Infinity, 1, 1, 1, 0], device);
    const tokens = await collect(
      decoder.generate([0], { temperature: 1, topP: 0.5, seed: 1, maxTokens: 36 }),
    );
    assertDrawnFrom(tokens, [0, 1 / 3, 1 / 3, 0, 1 / 3, 0, 0, 0]);
  });

  it("an infinite logit wins, and one that is NaN is an error", async (t) => {
    for (const options of [{}, { temperature: 1, topK: 2, topP: 0.9 }]) {
      const first = async (logits) =>
        (await (await constantDecoder(t, logits, device)).generate([0], options).next()).value;
      assert.equal(await first([1, Infinity, 2, Infinity]), 1);
      await assert.rejects(first([1, Infinity, NaN]), failure("invalid-argument", /id 2 is NaN/));
      await assert.rejects(
        first([-Infinity, -Infinity]),
        failure("invalid-argument", /every logit/),
      );
    }
  });
}
