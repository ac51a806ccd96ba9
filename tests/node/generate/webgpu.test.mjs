// A decoder on WebGPU.

import assert from "node:assert/strict";
import { after, before, describe, it } from "node:test";
import { init, shutdown } from "heddle";
import { gpu, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { onGpu } from "../support/gpu-sessions.mjs";
import { testBehaviour } from "./behaviour.mjs";
import { checkMergedDecoder, MERGED } from "./merged.mjs";
import { constantDecoder, LONG_PROMPT, open, PROMPT } from "./models.mjs";

describe("a decoder on the GPU", { skip }, () => {
  before(async () => {
    await shutdown();
    await init({ gpu });
  });
  after(shutdown);

  testBehaviour(onGpu);

  for (const name of ["llama", "genai-int4", "whisper"]) {
    it(`${name} waits for one read-back a token`, async (t) => {
      const { generate } = await open(t, name, onGpu);
      for (const temperature of [0, 1]) {
        await generate(PROMPT, { temperature });
        const { readBacks } = await countGpuCalls(() => generate(PROMPT, { temperature }));
        assert.equal(readBacks, 16);
      }
    });
  }

  for (const name of MERGED) {
    it(`${name} also runs in a plain session`, (t) => checkMergedDecoder(t, name, onGpu));
  }

  it("reads back a greedy token without its logits", async (t) => {
    const logits = Array.from({ length: 600 }, (_, id) => -Math.abs(id - 77));
    const decoder = await constantDecoder(t, logits, onGpu);
    const { mock } = t.mock.method(GPUBuffer.prototype, "mapAsync");
    assert.equal((await decoder.generate([5]).next()).value, 77);
    const largest = () =>
      Math.max(...mock.calls.map((call) => call.arguments[2] ?? call.this.size));
    assert.ok(largest() < 600, `${largest()} bytes`);
    assert.deepEqual([...(await decoder.logits([5])).data], logits.map(Math.fround));
    assert.ok(largest() >= 2400);
  });

  it("cuts a cache back without a copy, unless a fork holds it", async (t) => {
    const { decoder } = await open(t, "genai-int4", onGpu);
    const read = async (...end) =>
      (await countGpuCalls(() => decoder.logits([...LONG_PROMPT.slice(0, 99), ...end]))).dispatches;
    await read(1, 1, 1, 1);
    await read(2);
    const [growing, cut] = [await read(2, 2), await read(2, 3)];
    assert.equal(cut, growing);
    const fork = await decoder.fork();
    assert.ok((await read(2, 4)) > growing);
    fork.dispose();
  });
});
