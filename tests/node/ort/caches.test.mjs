// A decoder's `present` outputs stay in the engine, and must behave as the copies that
// onnxruntime-web gives. The expected logits are ONNX Runtime's.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { init, memory } from "heddle";
import { backend, env, InferenceSession, Tensor } from "heddle/ort";
import { assertLogits, fileOf, numbers, PROMPT, RECORDED } from "../generate/models.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { failure, floats, graphOf, watchMemory } from "../support/helpers.mjs";
import { restart } from "../support/restart.mjs";
import { Sequence } from "./decoding.mjs";

const MIB = 1 << 20;
const KEY = "past_key_values.0.key";
const VALUE = "past_key_values.0.value";
/** Its caches are plain copies, which it computes as the nodes are written. */
const UNOPTIMISED = { graphOptimizationLevel: "disabled" };

setFlagsFromString("--expose-gc");
const collectGarbage = runInNewContext("gc");

const tokensOf = (name) => numbers(RECORDED[name].tokens).slice(0, -1);
const copyOf = ({ type, data, dims }) => new Tensor(type, data.slice(), dims);

/** A sequence that has read the prompt. */
async function prompted(t, name, options) {
  const empty = await Sequence.open(t, name, options);
  return empty.after(PROMPT);
}

/** Goes on from the prompt and any of the recorded tokens to the last, and checks the logits. */
async function assertGoesOn(name, sequence) {
  const { logits } = await sequence.afterEach(
    tokensOf(name).slice(sequence.length - PROMPT.length),
  );
  // float16 has three decimal digits, and runtimes round at different nodes.
  assertLogits(logits, RECORDED[name].lastLogits, name === "float16" ? 2e-2 : 1e-3);
}

for (const name of Object.keys(RECORDED).filter((name) => name !== "no-cache")) {
  describe(name, () => {
    const tokens = tokensOf(name);

    it("goes on from any earlier present, without harm to the later ones", async (t) => {
      const start = await prompted(t, name);
      const middle = await start.afterEach(tokens.slice(0, 5));
      const later = await middle.afterEach(tokens.slice(5, 8));
      await middle.afterEach([3, 3, 3, 3]);
      await start.afterEach([4, 4]);
      for (const sequence of [later, middle, start]) await assertGoesOn(name, sequence);
    });

    it("reads a kept present as it was, in the model's layout", async (t) => {
      const [kept, twin] = [await prompted(t, name), await prompted(t, name)];
      const expected = twin.map(copyOf).caches;
      await assertGoesOn(name, kept);
      assert.deepEqual(kept.map(copyOf).caches, expected);
      const { session } = await Sequence.open(t, name, UNOPTIMISED);
      await assertGoesOn(name, kept.with({ session }));
    });

    it("feeds a present to other sessions", async (t) => {
      const start = await prompted(t, name);
      for (const options of [{}, UNOPTIMISED]) {
        const { session } = await Sequence.open(t, name, options);
        const there = await start.with({ session }).afterEach(tokens.slice(0, 3));
        await assertGoesOn(name, there.with({ session: start.session }));
      }
    });
  });
}

for (const name of ["llama", "gpt2", "genai-int4", "float16", "whisper", "t5"]) {
  it(`${name} takes no more memory for a token that fits its caches`, async (t) => {
    const start = await (await prompted(t, name)).afterEach([1, 2]);
    const growing = Object.entries(start.caches).filter(([input]) => !input.includes("encoder"));
    const cacheBytes = growing.reduce((sum, [, { size }]) => sum + 2 * size, 0);
    const steps = [start];
    const before = memory().usedBytes;
    for (const id of [3, 4, 5]) steps.push(await steps.at(-1).after([id]));
    assert.ok(memory().usedBytes - before < cacheBytes);
  });
}

describe("a present", () => {
  it("looks like any tensor on the CPU", async (t) => {
    const { caches } = await prompted(t, "llama");
    const [key, value, other] = Object.values(caches);
    const expected = (await prompted(t, "llama")).map(copyOf).caches;
    assert.deepEqual(
      [key.location, key.type, key.dims, key.size],
      ["cpu", "float32", expected[KEY].dims, expected[KEY].size],
    );
    assert.equal(key.dims[2], PROMPT.length);
    assert.throws(() => key.gpuBuffer, failure("invalid-argument", /not on the GPU/));
    assert.deepEqual(structuredClone(key).cpuData, expected[KEY].data);
    assert.equal(await key.getData(), key.data);
    assert.deepEqual(new Proxy(value, {}).reshape([value.size]).data, expected[VALUE].data);
    other.dispose();
    other.dispose();
    assert.equal(other.location, "none");
    assert.throws(() => other.data, failure("disposed"));
  });

  it("is fed with the changes that were made to its data", async (t) => {
    const start = await prompted(t, "llama");
    const right = (await prompted(t, "llama")).map(copyOf);
    const later = await start.after(tokensOf("llama").slice(0, 1));
    const wrong = await start.map((cache) => cache.data.fill(0) && cache).after([3]);
    assert.deepEqual(wrong.logits, (await start.map(copyOf).after([3])).logits);
    assert.notDeepEqual(wrong.logits, (await right.after([3])).logits);
    await assertGoesOn("llama", later);
  });

  it("is fed under dims that were assigned to it", async (t) => {
    const start = await prompted(t, "llama");
    start.caches[KEY].dims = [start.caches[KEY].size];
    await assert.rejects(start.after([3]), failure("shape-mismatch", /0\.key/));
  });

  it("can be fed twice to one run, and to runs that overlap", async (t) => {
    const start = await prompted(t, "llama");
    const twice = start.map((cache, name) => (name === VALUE ? start.caches[KEY] : cache));
    const [first, second] = await Promise.all([twice.afterEach([3, 4]), twice.afterEach([5, 6])]);
    await assertGoesOn("llama", start);
    const copies = twice.map(copyOf);
    assert.deepEqual(first.logits, (await copies.afterEach([3, 4])).logits);
    assert.deepEqual(second.logits, (await copies.afterEach([5, 6])).logits);
  });

  it("can be disposed while a run that it was fed to waits", async (t) => {
    const start = await prompted(t, "llama");
    const pending = [start.after([3]), start.after(tokensOf("llama").slice(0, 1))];
    for (const cache of Object.values(start.caches)) cache.dispose();
    await assertGoesOn("llama", (await Promise.all(pending))[1]);
    await assert.rejects(start.after([3]), failure("disposed"));
  });

  it("outlasts runs that fail, and is never fed unasked", async (t) => {
    const start = await prompted(t, "llama");
    await assert.rejects(start.after([1000]), /1000/);
    const last = Object.keys(start.caches).at(-1);
    const { [last]: cache, ...others } = start.feedsFor([3]);
    await assert.rejects(start.session.run(others), failure("missing-input"));
    const shorter = new Tensor("float32", [], cache.dims.with(2, 0));
    await assert.rejects(
      start.session.run({ ...others, [last]: shorter }),
      failure("shape-mismatch"),
    );
    await assertGoesOn("llama", start);
  });

  it("is named in the model's layout when it does not fit", async (t) => {
    const { caches } = await prompted(t, "float16");
    const misfit = (await prompted(t, "llama")).map((own, name) => caches[name] ?? own);
    const shape = new RegExp(`float16\\[${caches[KEY].dims.join(", ")}\\]`);
    await assert.rejects(misfit.after([3]), failure("invalid-argument", shape));
  });

  it("fills a tensor that fetches supplies", async (t) => {
    const start = await prompted(t, "llama");
    const expected = (await start.after([3])).caches[KEY];
    const target = new Tensor("float32", new Float32Array(expected.size), expected.dims);
    await start.session.run(start.feedsFor([3]), { "present.0.key": target });
    assert.deepEqual(target.data, expected.data);
  });

  it("outlasts its session, which leaves nothing in the heap", async (t) => {
    const other = await prompted(t, "llama");
    const assertFreed = watchMemory(1024);
    const start = await prompted(t, "llama");
    const pending = start.after(tokensOf("llama").slice(0, 1));
    await start.session.release();
    const last = await pending;
    assertFreed();
    for (const each of [start, last])
      await assertGoesOn("llama", each.with({ session: other.session }));
  });

  it("outlasts the engine", async (t) => {
    const start = await prompted(t, "llama");
    await restart();
    await assertGoesOn("llama", start.with({ session: (await Sequence.open(t, "llama")).session }));
  });
});

describe("other places", () => {
  /** A session there continues from the CPU's caches, and the CPU from its caches. */
  async function assertTakesTurns(here, { session }) {
    const there = await here.with({ session }).afterEach(tokensOf("llama").slice(0, 3));
    assert.equal(there.caches[KEY].location, "cpu");
    await assertGoesOn("llama", there.with({ session: here.session }));
  }

  it("the proxy worker", async (t) => {
    const here = await prompted(t, "llama");
    t.after(() => delete env.wasm.proxy);
    env.wasm.proxy = true;
    await assertTakesTurns(here, await Sequence.open(t, "llama"));
  });

  it("onnxruntime-common's backend", async (t) => {
    const session = await backend.createInferenceSessionHandler(fileOf("llama"));
    t.after(() => session.dispose());
    await assertTakesTurns(await prompted(t, "llama"), { session });
  });

  it("a GPU", { skip }, async (t) => {
    t.after(() => restart());
    await init({ gpu });
    const onGpu = await Sequence.open(t, "llama", { executionProviders: ["webgpu"] });
    await assertTakesTurns(await prompted(t, "llama"), onGpu);
  });
});

describe("behind onnxruntime-common", () => {
  /** What matters here of that package's tensor. */
  class CommonTensor {
    constructor({ type, data, dims, size }) {
      Object.assign(this, { cpuData: data, dataLocation: "cpu", type, dims, size });
    }
    get location() {
      return this.dataLocation;
    }
    get data() {
      if (this.dataLocation === "none") throw new Error("The tensor is disposed.");
      return this.cpuData;
    }
    dispose() {
      Object.assign(this, { cpuData: undefined, dataLocation: "none" });
    }
  }

  /** A sequence past its first token, in a session that copies outputs of any other class. */
  async function behindCommon(t) {
    const handler = await backend.createInferenceSessionHandler(fileOf("llama"));
    t.after(() => handler.dispose());
    const adopt = ([name, x]) => [name, x instanceof CommonTensor ? x : new CommonTensor(x)];
    const run = async (feeds) =>
      Object.fromEntries(Object.entries(await handler.run(feeds, {}, {})).map(adopt));
    const empty = await Sequence.open(t, "llama");
    const start = await empty.with({ session: { ...handler, run } }).after(PROMPT);
    return start.afterEach(tokensOf("llama").slice(0, 1));
  }

  it("caches stay in the engine, although transformers.js looks at cpuData", async (t) => {
    const sequence = await behindCommon(t);
    assert.equal(sequence.caches[KEY].cpuData, undefined);
    await assertGoesOn("llama", sequence);
    assert.equal(sequence.caches[KEY].cpuData, undefined);
    const again = await (await Sequence.open(t, "llama"))
      .with({ session: sequence.session })
      .after(PROMPT);
    assert.equal(again.caches[KEY].cpuData, undefined);
  });

  it("a cache can be read, posted, changed and disposed", async (t) => {
    const sequence = await behindCommon(t);
    const { [KEY]: key, [VALUE]: value } = sequence.caches;
    const direct = await (await prompted(t, "llama")).afterEach(tokensOf("llama").slice(0, 1));
    assert.deepEqual(structuredClone(key).cpuData, direct.caches[KEY].data);
    for (const each of [key, direct.caches[KEY]]) each.data.fill(0);
    assert.deepEqual((await sequence.after([3])).logits, (await direct.after([3])).logits);
    value.dispose();
    assert.throws(() => value.data, /is disposed/);
    await assert.rejects(sequence.after([3]), /is disposed/);
  });
});

describe("a caller that never disposes", () => {
  const ROW = MIB / 4;
  const row = (value) =>
    new Tensor("float32", new Float32Array(2 * ROW).fill(value), [1, 2, 1, ROW]);

  /** A session that appends two MiB to a cache, and passes another through. */
  async function appending(t) {
    const specs = {
      past: floats(1, 2, "length", ROW),
      fresh: floats(1, 2, 1, ROW),
      past_encoder: floats("size"),
    };
    const graph = graphOf(specs, (b, { past, fresh, past_encoder }) => ({
      present: b.concat([past, fresh], 2),
      present_encoder: b.identity(past_encoder),
    }));
    const session = await InferenceSession.create(await graph.toOnnx());
    t.after(() => session.release());
    return session;
  }

  const empty = {
    past: new Tensor("float32", [], [1, 2, 0, ROW]),
    past_encoder: new Tensor("float32", [7]),
  };

  async function grown(session, values, feeds = empty) {
    for (const value of values) {
      const outputs = await session.run({ ...feeds, fresh: row(value) });
      feeds = { past: outputs.present, past_encoder: outputs.present_encoder };
    }
    return feeds;
  }

  it("leaves the heap bounded in a loop that never yields, and can read it all", async (t) => {
    const session = await appending(t);
    const before = memory().usedBytes;
    const kept = [];
    // Together these take 330 MiB of the heap.
    for (let i = 0; i < 30; i++) {
      const older = await grown(session, [i, i + 1]);
      kept.push([older.past, (await grown(session, [i + 2], older)).past]);
      assert.ok(memory().usedBytes < before + 96 * MIB);
    }
    const rowsOf = ({ data, dims }) => Array.from({ length: 2 * dims[2] }, (_, i) => data[i * ROW]);
    const { past } = await grown(session, [9], { ...empty, past: kept[0][0] });
    assert.deepEqual(rowsOf(past), [0, 1, 9, 0, 1, 9]);
    for (const [i, [older, newer]] of kept.entries()) {
      assert.deepEqual(rowsOf(older), [i, i + 1, i, i + 1]);
      assert.deepEqual(rowsOf(newer), [i, i + 1, i + 2, i, i + 1, i + 2]);
    }
  });

  it("holds a cache once that every run passes through", async (t) => {
    const session = await appending(t);
    const encoded = new Float32Array(MIB).fill(5);
    let feeds = await grown(session, [1], { ...empty, past_encoder: new Tensor(encoded) });
    const before = memory();
    for (let i = 0; i < 8; i++) {
      feeds.past.dispose();
      feeds = await grown(session, [1], { ...feeds, past: empty.past });
    }
    assert.ok(memory().usedBytes < before.usedBytes + MIB);
    assert.deepEqual(feeds.past_encoder.data, encoded);
  });

  it("has its caches freed when they are garbage", async (t) => {
    const session = await appending(t);
    const before = memory().usedBytes;
    await grown(session, [1, 2, 3]).then(() => {});
    const isFreed = () => memory().usedBytes < before + MIB;
    assert.ok(!isFreed());
    for (let i = 0; i < 20 && !isFreed(); i++) {
      await setImmediate();
      collectGarbage();
    }
    assert.ok(isFreed());
  });
});
