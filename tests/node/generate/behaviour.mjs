// What a decoder does wherever it runs. Each place has a test file that calls this.

import assert from "node:assert/strict";
import { it } from "node:test";
import { loadOnnx, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { failure } from "../support/helpers.mjs";
import {
  assertLogits,
  collect,
  constantDecoder,
  fileOf,
  LONG_PROMPT,
  numbers,
  open,
  PROMPT,
  RECORDED,
} from "./models.mjs";

/** Their state cannot be cut back to a shorter sequence, or they have none. */
const RECOMPUTING = ["convolving", "genai-sliding", "genai-hybrid", "no-cache"];

function testKind(name, place) {
  const recorded = RECORDED[name];
  // float16 has three decimal digits, and runtimes round at different nodes.
  const tolerance = name === "float16" ? 2e-2 : 1e-3;

  it(`${name} gives ONNX Runtime's logits and greedy tokens`, async (t) => {
    const { decoder, encode, tokens, generate } = await open(t, name, place);
    const logits = await decoder.logits(PROMPT, { encode });
    assert.deepEqual([logits.dtype, logits.shape], ["float32", [48]]);
    assertLogits(logits, recorded.logits, tolerance);
    assert.deepEqual(await generate(PROMPT), tokens);
    const last = await decoder.logits([...PROMPT, ...tokens.slice(0, -1)], { encode });
    assertLogits(last, recorded.lastLogits, tolerance);
  });

  // A dynamic 8-bit product scales by all the tokens of a run, so its result depends on the chunks.
  if (name === "llama-int8") return;

  it(`${name} reads a long prompt, and then goes back to an edit`, async (t) => {
    const { decoder, encode, tokens, generate } = await open(t, name, place);
    assertLogits(await decoder.logits(LONG_PROMPT, { encode }), recorded.longLogits, tolerance);

    await decoder.logits([...PROMPT.slice(0, 10), 3, 3, 3, 3, 3, 3], { encode });
    assert.deepEqual(await generate(PROMPT), tokens);
    assert.equal(decoder.stats.reusedTokens, RECOMPUTING.includes(name) ? 0 : 10);
  });
}

function testReuse(place) {
  for (const name of ["llama", "genai-hybrid"]) {
    it(`${name} reuses all that it has read for another turn`, async (t) => {
      const { decoder, tokens, generate } = await open(t, name, place);
      await generate(PROMPT, { maxTokens: 4 });
      const { promptMs, decodeMs, ...counts } = decoder.stats;
      assert.deepEqual(counts, { promptTokens: 13, reusedTokens: 0, newTokens: 4 });
      assert.ok(promptMs > 0 && decodeMs > 0);

      const turn = [...PROMPT, ...tokens.slice(0, 9)];
      assert.deepEqual(await generate(turn, { maxTokens: 7 }), tokens.slice(9));
      assert.deepEqual([decoder.stats.promptTokens, decoder.stats.reusedTokens], [22, 16]);
    });
  }

  it("a retry reads one token again, a repeat none, and a reset all", async (t) => {
    const { decoder, tokens, generate } = await open(t, "llama", place);
    await generate(PROMPT);
    assert.deepEqual(await generate(PROMPT, { maxTokens: 1 }), tokens.slice(0, 1));
    assert.equal(decoder.stats.reusedTokens, 12);
    assertLogits(await decoder.logits(Int32Array.from(PROMPT)), RECORDED.llama.logits);
    assert.equal(decoder.stats.reusedTokens, 13);
    decoder.reset();
    assert.deepEqual(await generate(PROMPT), tokens);
    assert.equal(decoder.stats.reusedTokens, 0);
  });

  it("other feeds for the encoder start the sequence again", async (t) => {
    const { decoder, encode, tokens, generate } = await open(t, "whisper", place);
    const { data, shape } = encode.input_features;
    const other = { input_features: tensor(data.toReversed(), shape) };
    const fresh = await open(t, "whisper", place);
    const expected = await fresh.decoder.logits(PROMPT, { encode: other });

    await generate(PROMPT);
    assertLogits(await decoder.logits(PROMPT, { encode: other }), expected);
    assert.equal(decoder.stats.reusedTokens, 0);
    assert.throws(() => assertLogits(expected, RECORDED.whisper.logits));
    assert.deepEqual(await generate(PROMPT), tokens);
  });

  for (const name of ["llama", "genai-int4", "t5"]) {
    it(`a fork of ${name} and its original do not overwrite each other`, async (t) => {
      const { decoder, encode, tokens, generate } = await open(t, name, place);
      await decoder.logits(PROMPT, { encode });
      const fork = await decoder.fork();
      await generate([...PROMPT.slice(0, 4), 3, 3]);
      const second = await fork.fork();
      await second.logits([...PROMPT, 3, 3], { encode });
      second.dispose();
      decoder.dispose();
      assert.deepEqual(await collect(fork.generate(PROMPT, { maxTokens: 16, encode })), tokens);
      assert.equal(fork.stats.reusedTokens, 13);
      fork.dispose();
    });
  }

  it("two loops can take turns on one decoder", async (t) => {
    const { decoder, tokens, generate } = await open(t, "llama", place);
    const other = [...PROMPT.slice(0, 5), 3];
    const alone = await generate(other);
    assert.deepEqual(await Promise.all([generate(PROMPT), generate(other)]), [tokens, alone]);
    for await (const token of decoder.generate(PROMPT, { maxTokens: 3 })) {
      assert.equal(token, tokens.shift());
      await decoder.logits(other);
    }
  });
}

function testStopping(place) {
  it("stops at an id or an array of ids, and does not yield the last", async (t) => {
    const { decoder, tokens, generate } = await open(t, "llama", place);
    assert.deepEqual(await generate(PROMPT, { stop: [47, tokens[4]] }), tokens.slice(0, 4));
    assert.equal(decoder.stats.newTokens, 4);
    const stop = [[tokens[1], tokens[0]], tokens.slice(3, 6)];
    assert.deepEqual(await generate(PROMPT, { stop }), tokens.slice(0, 5));
    const typed = stop.map((ids) => Int32Array.from(ids));
    assert.deepEqual(await generate(PROMPT, { stop: typed }), tokens.slice(0, 5));
    assert.deepEqual(await generate(PROMPT, { maxTokens: 0 }), []);
    assert.equal((await generate(PROMPT, { maxTokens: undefined })).length, 256);
  });

  it("computes nothing after the loop is left", async (t) => {
    const { decoder, tokens } = await open(t, "llama", place);
    for await (const token of decoder.generate(PROMPT)) if (token === tokens[1]) break;
    await decoder.logits([...PROMPT, ...tokens]);
    assert.equal(decoder.stats.reusedTokens, 14);
  });

  it("works after an abort between tokens", async (t) => {
    const { decoder, tokens, generate } = await open(t, "genai-hybrid", place);
    const controller = new AbortController();
    const loop = decoder.generate(PROMPT, { signal: controller.signal });
    await loop.next();
    controller.abort(new Error("enough"));
    await assert.rejects(loop.next(), /enough/);
    assert.deepEqual(await generate(PROMPT), tokens);
  });

  it("works after an abort in the middle of a prompt", async (t) => {
    const { decoder, tokens, generate } = await open(t, "llama", place);
    const endless = Array.from({ length: 200_000 }, (_, i) => PROMPT[i % PROMPT.length]);
    await generate([3, 3]);
    const signal = AbortSignal.timeout(100);
    await assert.rejects(decoder.logits(endless, { signal }), { name: "TimeoutError" });
    assert.deepEqual([decoder.stats.promptTokens, decoder.stats.newTokens], [200_000, 0]);
    assert.deepEqual(await generate(PROMPT), tokens);
  });

  it("lets process change the logits, and works after it throws", async (t) => {
    const { tokens, generate } = await open(t, "llama", place);
    const seen = [];
    const force = async (logits, ids) => {
      await undefined;
      if (seen.push(ids) === 1) assertLogits({ data: logits }, RECORDED.llama.logits);
      logits[ids.length] = 1000;
    };
    assert.deepEqual(await generate(PROMPT, { maxTokens: 2, process: force }), [13, 14]);
    assert.deepEqual(seen, [PROMPT, [...PROMPT, 13]]);

    const cause = new Error("no grammar");
    const process = (_, ids) => {
      if (ids.length === 16) throw cause;
    };
    await assert.rejects(generate(PROMPT, { process }), { code: "callback-failed", cause });
    assert.deepEqual(await generate(PROMPT), tokens);
  });

  it("is aborted while it waits for process", async (t) => {
    const { tokens, generate } = await open(t, "llama", place);
    const controller = new AbortController();
    const process = () => new Promise(() => controller.abort(new Error("enough")));
    await assert.rejects(generate(PROMPT, { process, signal: controller.signal }), /enough/);
    assert.deepEqual(await generate(PROMPT), tokens);
  });

  it("picks no token from a NaN, or from logits that are all -Infinity", async (t) => {
    const first = async (logits) => {
      const decoder = await constantDecoder(t, logits, place);
      return (await collect(decoder.generate([0], { maxTokens: 1 })))[0];
    };
    const logits = Array.from({ length: 600 }, (_, id) => id % 7);
    for (const id of [0, 599]) {
      const refusal = failure("invalid-argument", new RegExp(`logit of id ${id} is NaN`));
      await assert.rejects(first(logits.with(id, Number.NaN)), refusal);
    }
    const none = [-Infinity, -Infinity];
    await assert.rejects(first(none), failure("invalid-argument", /every logit is -Infinity/));
    assert.equal(await first([-Infinity, -3e38]), 1);
    assert.equal(await first([-Infinity, Infinity, 1]), 1);
  });

  it("finishes a queued call after dispose, and refuses later ones", async (t) => {
    const { decoder, generate } = await open(t, "llama", place);
    const loop = decoder.generate(PROMPT);
    await loop.next();
    const queued = decoder.logits(PROMPT);
    decoder.dispose();
    assertLogits(await queued, RECORDED.llama.logits);
    for (const call of [() => loop.next(), () => generate(PROMPT), () => decoder.fork()]) {
      await assert.rejects(call, failure("disposed", /Decoder/));
    }
    assert.throws(() => decoder.reset(), failure("disposed"));
  });
}

/** Declares the tests, for decoders that are made with the options in `place`. */
export function testBehaviour(place, kinds = Object.keys(RECORDED)) {
  for (const name of kinds) testKind(name, place);
  testReuse(place);
  testStopping(place);

  it("takes graphs, and leaves them usable", async (t) => {
    const [graph, encoder] = await Promise.all(
      ["t5", "t5-encoder"].map((name) => loadOnnx(fileOf(name))),
    );
    const { encode } = await open(t, "t5", place);
    for (const optimize of [true, false]) {
      const decoder = await Decoder.create(graph, { encoder, optimize, ...place });
      assert.equal(decoder.device, place.device ?? "cpu");
      const tokens = await collect(decoder.generate(PROMPT, { maxTokens: 16, encode }));
      assert.deepEqual(tokens, numbers(RECORDED.t5.tokens));
      decoder.dispose();
    }
    for (const each of [graph, encoder]) each.dispose();
  });
}
