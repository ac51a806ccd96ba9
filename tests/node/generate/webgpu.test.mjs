// A decoder on WebGPU.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { init, randn, shutdown, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { gpu, skip } from "../support/gpu.mjs";
import { countGpuCalls, dispatchesOf } from "../support/gpu-calls.mjs";
import { bytes } from "../support/gpu-checks.mjs";
import { onGpu } from "../support/gpu-sessions.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { testBehaviour } from "./behaviour.mjs";
import { checkMergedDecoder, MERGED } from "./merged.mjs";
import {
  assertLogits,
  collect,
  constantDecoder,
  LONG_PROMPT,
  open,
  PROMPT,
  RECORDED,
} from "./models.mjs";
import { testEdgeCases, testSameDraws } from "./sampling.mjs";

const EVERY_OPTION = {
  bias: { 3: -Infinity, 9: 2 },
  repetitionPenalty: 1.2,
  temperature: 1.3,
  topK: 30,
  topP: 0.95,
  minP: 0.01,
};

const [WORDS, WIDTH, EXPERTS] = [47, 32, 8];

/** The operands of a layer of experts, by the operator that takes them. */
const EXPERT_LAYERS = {
  MoE: () => [randn([EXPERTS, WIDTH, WIDTH]), null],
  QMoE: () => [bytes(EXPERTS, WIDTH, WIDTH / 2), randn([EXPERTS, WIDTH]), null],
};

/** A decoder whose one layer sends each token to seven experts. */
function mixtureOfExperts(op) {
  const specs = { input_ids: { ...floats(1, "length"), dtype: "int64" } };
  return graphOf(specs, (b, { input_ids }) => {
    const x = b.gather(randn([WORDS, WIDTH]), input_ids);
    const routes = b.matmul(b.reshape(x, [-1, WIDTH]), randn([WIDTH, EXPERTS]));
    const operands = [x, routes, ...EXPERT_LAYERS[op](), ...EXPERT_LAYERS[op]()];
    const [mixed] = b.op(op, operands, { k: 7 }, { domain: "com.microsoft" });
    return { logits: b.matmul(b.rmsNorm(mixed), randn([WIDTH, WORDS])) };
  });
}

describe("a decoder on the GPU", { skip }, () => {
  before(async () => {
    await shutdown();
    await init({ gpu });
  });
  after(shutdown);

  testBehaviour(onGpu);

  testSameDraws(onGpu);
  testEdgeCases(onGpu);

  for (const name of Object.keys(RECORDED)) {
    it(`${name} reads back once for a token`, async (t) => {
      const { decoder, encode } = await open(t, name, onGpu);
      const tokens = decoder.generate(PROMPT, { ...EVERY_OPTION, encode });
      for (let i = 0; i < 2; i++) await tokens.next();
      for (let i = 0; i < 3; i++) {
        // Without a cache, a longer sequence may need another tile, and waits for it to compile.
        const { readBacks, pipelines } = await countGpuCalls(() => tokens.next());
        assert.equal(readBacks, name === "no-cache" && pipelines > 0 ? 2 : 1);
      }
    });
  }

  for (const op of Object.keys(EXPERT_LAYERS)) {
    it(`with a ${op} reads back once for a token, and has the CPU's logits`, async (t) => {
      const graph = mixtureOfExperts(op);
      const [decoder, onCpu] = [await Decoder.create(graph, onGpu), await Decoder.create(graph)];
      t.after(() => [graph, decoder, onCpu].map((each) => each.dispose()));
      assertLogits(await decoder.logits(PROMPT), await onCpu.logits(PROMPT));
      const tokens = decoder.generate(PROMPT, EVERY_OPTION);
      for (let i = 0; i < 2; i++) await tokens.next();
      assert.equal((await countGpuCalls(() => tokens.next())).readBacks, 1);
    });
  }

  for (const name of MERGED) {
    it(`${name} also runs in a plain session`, (t) => checkMergedDecoder(t, name, onGpu));
  }

  for (const name of ["llama", "llama-int8", "genai-int4"]) {
    it(`${name} takes ten dispatches in a layer`, async (t) => {
      // At this length the keys are split into parts, and the caches have room.
      const { decoder } = await open(t, name, onGpu);
      const tokens = decoder.generate(LONG_PROMPT.slice(0, 66));
      for (let i = 0; i < 2; i++) await tokens.next();
      const shaders = (await dispatchesOf(() => tokens.next())).map(({ shader }) => shader);
      const attending = (shader) => shader === "attention_rows";
      assert.equal(
        shaders.findLastIndex(attending) - shaders.findIndex(attending),
        10,
        `${shaders}`,
      );
    });
  }

  for (const name of ["genai-int4", "llama", "llama-int8"]) {
    it(`${name} creates nothing for a steady token`, async (t) => {
      const { decoder } = await open(t, name, onGpu);
      const tokens = decoder.generate(LONG_PROMPT.slice(0, 66), { temperature: 1, seed: 1 });
      // The first few settle which buffer each step gets.
      for (let i = 0; i < 5; i++) await tokens.next();
      for (let i = 0; i < 3; i++) {
        const { buffers, bindGroups, pipelines } = await countGpuCalls(() => tokens.next());
        assert.deepEqual([buffers, bindGroups, pipelines], [0, 0, 0]);
      }
    });
  }

  it("reads back a token without its logits, unless process needs them", async (t) => {
    const logits = Array.from({ length: 600 }, (_, id) => -Math.abs(id - 77));
    const decoder = await constantDecoder(t, logits, onGpu);
    const { mock } = t.mock.method(GPUBuffer.prototype, "mapAsync");
    const bytesFor = async (prompt, options) => {
      mock.resetCalls();
      await decoder.generate(prompt, options).next();
      return Math.max(...mock.calls.map((call) => call.arguments[2]));
    };
    assert.ok((await bytesFor([4], { process() {} })) >= 4 * logits.length);
    assert.equal(await bytesFor([5], {}), 4);
    assert.equal(await bytesFor([6], EVERY_OPTION), 4);
    assert.deepEqual([...(await decoder.logits([6])).data], logits.map(Math.fround));
  });

  it("reports a bad index that comes with a token, and works after it", async (t) => {
    // The GPU looks each token's row up, and that of token 3 is past the table.
    const rows = tensor(Array.from({ length: WORDS }, (_, id) => BigInt(id === 3 ? 99 : id)));
    const specs = { input_ids: { ...floats(1, "length"), dtype: "int64" } };
    const graph = graphOf(specs, (b, { input_ids }) => ({
      logits: b.gather(randn([WORDS, WORDS]), b.gather(rows, input_ids), { label: "embed" }),
    }));
    const [decoder, onCpu] = [await Decoder.create(graph, onGpu), await Decoder.create(graph)];
    t.after(() => [graph, decoder, onCpu].map((each) => each.dispose()));
    const mention = /"embed".*index 99 is out of range for an axis of size 47/;
    for (const options of [{}, { ...EVERY_OPTION, seed: 1 }]) {
      const next = async (each, prompt) => (await each.generate(prompt, options).next()).value;
      await assert.rejects(next(decoder, [1, 3]), failure("invalid-argument", mention));
      assert.equal(await next(decoder, [1, 2]), await next(onCpu, [1, 2]));
    }
  });

  it("draws the CPU's tokens from a vocabulary of several parts", async (t) => {
    // As in a float16 model, many logits are equal.
    const logits = Array.from(
      { length: 20_011 },
      (_, id) => Math.round(900 * Math.sin(id * id) ** 9) / 64,
    );
    const decoders = [await constantDecoder(t, logits, onGpu), await constantDecoder(t, logits)];
    for (const options of [
      { repetitionPenalty: 2 },
      { bias: { 20010: 15 } },
      { temperature: 0.8 },
      { temperature: 0.8, topK: 40 },
      { temperature: 9, topK: 8000 },
      { temperature: 1, topP: 0.9 },
      { temperature: 3, minP: 0.05 },
      { ...EVERY_OPTION, topK: 2000 },
    ]) {
      const [found, expected] = await Promise.all(
        decoders.map((decoder) =>
          collect(decoder.generate([5], { ...options, seed: 3, maxTokens: 2 })),
        ),
      );
      assert.deepEqual(found, expected, JSON.stringify(options));
    }
  });

  it("cuts a cache back without a copy, unless a fork holds it", async (t) => {
    const { decoder } = await open(t, "genai-int4", onGpu);
    const read = async (...end) =>
      (await countGpuCalls(() => decoder.logits([...LONG_PROMPT.slice(0, 99), ...end]))).copies;
    await read(1, 1, 1, 1);
    await read(2);
    const [growing, cut] = [await read(2, 2), await read(2, 3)];
    assert.equal(cut, growing);
    const fork = await decoder.fork();
    assert.ok((await read(2, 4)) > growing);
    fork.dispose();
  });
});
