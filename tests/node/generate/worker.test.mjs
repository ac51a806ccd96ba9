// A decoder with `worker: true`.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { Worker } from "node:worker_threads";
import { Decoder } from "heddle/generate";
import { failure } from "../support/helpers.mjs";
import { testBehaviour } from "./behaviour.mjs";
import { checkMergedDecoder, MERGED } from "./merged.mjs";
import { fileOf, open, PROMPT } from "./models.mjs";

const worker = true;

describe("a decoder in the worker", () => testBehaviour({ worker }, ["llama", "whisper"]));

for (const name of MERGED) {
  test(`${name} decodes in a session in the worker, with all its caches as state`, (t) =>
    checkMergedDecoder(t, name, { worker }));
}

test("progress counts a decoder's file and its encoder's together", async (t) => {
  const [decoder, encoder] = ["whisper", "whisper-encoder"].map((name) => new Blob([fileOf(name)]));
  const size = decoder.size + encoder.size;
  for (const options of [{}, { worker }]) {
    const reports = [];
    const onProgress = (progress) => reports.push(progress);
    const made = await Decoder.create(decoder, { encoder, onProgress, ...options });
    t.after(() => made.dispose());
    assert.deepEqual(reports.at(-1), { loaded: size, total: size });
    assert.ok(reports.every(({ loaded }, i) => i === 0 || loaded >= reports[i - 1].loaded));
  }
});

test("a token costs one message, and ending the loop another", async (t) => {
  const { generate } = await open(t, "llama", { worker });
  await generate(PROMPT, { maxTokens: 1 });
  await new Promise((resolve) => setTimeout(resolve));
  const { mock } = t.mock.method(Worker.prototype, "postMessage");
  await generate(PROMPT, { maxTokens: 16, temperature: 1 });
  await new Promise((resolve) => setTimeout(resolve));
  assert.equal(mock.callCount(), 17);
});

test("the worker's errors arrive with their codes", async (t) => {
  const { generate, tokens } = await open(t, "llama", { worker, maxLength: 40 });
  await assert.rejects(generate([48]), failure("invalid-argument", /id 48 .* from 0 to 47/));
  await assert.rejects(generate(PROMPT, { maxTokens: 50 }), failure("limit-exceeded", /is 40/));
  const encoder = undefined;
  await assert.rejects(open(t, "t5", { worker, encoder }), failure("invalid-argument", /encoder/));
  assert.deepEqual(await generate(PROMPT), tokens);
});
