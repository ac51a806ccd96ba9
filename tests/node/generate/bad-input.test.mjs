// Each mistake gets an error that names its cause, and leaves the decoder as good as a fresh one.

import assert from "node:assert/strict";
import { test } from "node:test";
import { tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { signed } from "../support/numbers.mjs";
import { fileOf, open, POSITIONS, PROMPT, RECORDED } from "./models.mjs";

const invalid = (mention) => failure("invalid-argument", mention);

test("a bad prompt is refused", async (t) => {
  const { decoder, generate, tokens } = await open(t, "llama");
  for (const [ids, mention] of [
    [[], /prompt is empty/],
    [[1, 48], /id 48 in the prompt is outside the vocabulary: ids are from 0 to 47/],
    [[-1], /id -1 /],
    [[1.5], /must be an integer, not 1.5/],
    [[1n], /must be a plain number, not "1n"/],
    ["hello", /must be an array of ids, not "hello"/],
    [tensor([1, 2]), /must be an array of ids, not an instance of Tensor/],
  ]) {
    await assert.rejects(generate(ids), invalid(mention));
    await assert.rejects(generate(ids, { maxTokens: 0 }), invalid(mention));
    await assert.rejects(decoder.logits(ids), invalid(mention));
  }
  assert.deepEqual(await generate(PROMPT), tokens);
});

test("a bad option is refused", async (t) => {
  const { decoder, generate, tokens } = await open(t, "llama");
  for (const [options, mention] of [
    [{ temperature: -1 }, /temperature must be a finite number of 0 or more, not -1/],
    [{ temperature: Number.NaN }, /temperature must be/],
    [{ temperature: "1" }, /temperature must be a number/],
    [{ topK: -1 }, /topK must be an integer of 0 or more/],
    [{ topP: 1.5 }, /topP must be from 0 to 1, not 1.5/],
    [{ minP: -0.1 }, /minP must be from 0 to 1/],
    [{ repetitionPenalty: 0 }, /repetitionPenalty must be a finite number above 0/],
    [{ seed: 0.5 }, /seed must be an integer/],
    [{ maxTokens: -1 }, /maxTokens must be an integer of 0 or more/],
    [{ stop: 2 }, /stop must be an array/],
    [{ stop: [[]] }, /each of stop must have at least one id/],
    [{ stop: [[1, 48]] }, /id 48 in stop is outside the vocabulary/],
    [{ bias: { 48: 1 } }, /id 48 in bias is outside the vocabulary/],
    [{ bias: { cat: 1 } }, /each key of bias must be an integer, not "cat"/],
    [{ bias: { 1: Infinity } }, /each bias must be a finite number or -Infinity/],
    [{ bias: new Map() }, /bias must be a plain object/],
    [{ process: 1 }, /process must be a function/],
    [{ process: (logits) => logits.fill(-Infinity) }, /every logit is -Infinity/],
    [{ process: (logits) => logits.fill(Number.NaN, 5) }, /logit of id 5 is NaN/],
    [{ signal: true }, /signal must be an AbortSignal/],
    [{ encode: { x: tensor([1]) } }, /made with no encoder/],
    [{ top_k: 5 }, /there is no option "top_k"/],
  ]) {
    await assert.rejects(generate(PROMPT, options), invalid(mention));
  }
  await assert.rejects(decoder.logits(PROMPT, { topK: 1 }), invalid(/no option "topK"/));
  await assert.rejects(open(t, "llama", { state: {} }), invalid(/no option "state"/));
  await assert.rejects(open(t, "llama", { maxLength: 0 }), invalid(/maxLength must be/));
  assert.throws(() => new Decoder(), invalid(/Decoder.create/));
  assert.deepEqual(await generate(PROMPT), tokens);
});

test("a sequence ends at maxLength", async (t) => {
  const { decoder, generate, tokens } = await open(t, "llama", { maxLength: 16 });
  const tooLong = failure("limit-exceeded", /17 tokens is too long: maxLength is 16/);
  await assert.rejects(decoder.logits(Array(17).fill(1)), tooLong);
  await assert.rejects(generate(PROMPT, { maxTokens: 4 }), tooLong);
  assert.equal(decoder.stats.newTokens, 3);
  assert.deepEqual(await generate(PROMPT, { maxTokens: 3 }), tokens.slice(0, 3));
});

// The others compute what they need of a position.
for (const name of Object.keys(RECORDED).filter((each) => !/llama|t5/.test(each))) {
  test(`a sequence ends with the positions of ${name}`, async (t) => {
    const { decoder, encode } = await open(t, name);
    const read = (length) => decoder.logits(Array(length).fill(1), { encode });
    await assert.rejects(read(POSITIONS + 1), failure("limit-exceeded", /positions end at 320/));
    assert.ok((await read(POSITIONS)).data.every(Number.isFinite));
  });
}

test("a model that is no decoder is refused", async () => {
  const input_ids = { dtype: "int64", shape: [1, "length"] };
  const x = floats(1, 4);
  const classify = (b, all) => ({
    logits: b.matmul(b.gather(b.constant(signed(100, 4)), all.input_ids), b.constant(signed(4, 2))),
  });
  for (const [inputs, outputs, mention] of [
    [{ x }, (b, { x }) => ({ y: b.relu(x) }), /must have a float output "logits".* \["y"\]/],
    [{ x }, (b, { x }) => ({ logits: b.relu(x) }), /its input "x" is none of the ids, masks/],
    [{ input_ids: x }, (b, all) => ({ logits: b.relu(all.input_ids) }), /"input_ids" of integers/],
    [{ input_ids, past: x }, (b, { past }) => ({ logits: b.relu(past) }), /its cache "past"/],
    [
      { input_ids },
      (b, all) => ({ logits: b.cast(all.input_ids, "float32") }),
      /size of the vocabulary/,
    ],
    [{ input_ids }, classify, /\[1, length, 2\].* size of the vocabulary, which is 100/],
  ]) {
    const creating = Decoder.create(graphOf(inputs, outputs));
    await assert.rejects(creating, failure("invalid-model", /is no decoder/, mention));
  }
});

test("so is a masked language model, although it has a decoder's names", async () => {
  const refusal = failure("invalid-model", /is no decoder/, /no causal mask/);
  await assert.rejects(Decoder.create(fileOf("masked")), refusal);
});

test("an encoder and its feeds have to fit the decoder", async (t) => {
  await assert.rejects(open(t, "t5", { encoder: undefined }), invalid(/the option encoder/));
  const encoder = fileOf("t5-encoder");
  await assert.rejects(open(t, "llama", { encoder }), invalid(/has no input "encoder_hidden/));
  const narrow = graphOf({ x: floats(1, 6, 3) }, (b, { x }) => ({ y: b.relu(x) }));
  await assert.rejects(
    open(t, "whisper", { encoder: narrow }),
    failure("shape-mismatch", /the encoder gives float32\[1, 6, 3\]/),
  );

  const { generate, tokens } = await open(t, "whisper");
  for (const [encode, expected] of [
    [undefined, failure("missing-input", /encode must give .*"input_features"/)],
    [{ audio: tensor([1]) }, invalid(/there is no input "audio"/)],
    [{ input_features: tensor([1.5]) }, failure("shape-mismatch", /"input_features" must be/)],
    [{ input_features: [1] }, invalid(/the feed "input_features"/)],
  ]) {
    await assert.rejects(generate(PROMPT, { encode }), expected);
    assert.deepEqual(await generate(PROMPT), tokens);
  }
});
