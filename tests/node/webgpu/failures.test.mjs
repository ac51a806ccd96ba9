// What a session on WebGPU does when the GPU fails: the run rejects, and changes and spoils nothing.

import assert from "node:assert/strict";
import { after, beforeEach, describe, it } from "node:test";
import {
  DeviceTensor,
  init,
  memory,
  randn,
  registerOp,
  Session,
  shutdown,
  tensor,
  Variable,
} from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { accumulator, doubler, onGpu, values } from "../support/gpu-sessions.mjs";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";

/** Has the next call of a method of WebGPU's take other arguments. */
function tamperOnce(prototype, name, change) {
  const original = prototype[name];
  prototype[name] = function (...args) {
    prototype[name] = original;
    return original.apply(this, change(...args));
  };
}

/**
 * Does some work on a GPU that has memory for only so many more buffers and query sets. As WebGPU
 * specifies, each later one is invalid, and the open scope reports that memory ran out. Gives the
 * outcome of the work, and whether any was refused.
 */
async function withRoomFor(count, work) {
  const { prototype } = GPUDevice;
  const { createBuffer, createQuerySet, popErrorScope } = prototype;
  let [left, isUnreported] = [count, false];
  const limited = (create, spoiler) =>
    function (descriptor) {
      if (left-- > 0) return create.call(this, descriptor);
      isUnreported = true;
      return create.call(this, { ...descriptor, ...spoiler });
    };
  Object.assign(prototype, {
    createBuffer: limited(createBuffer, { usage: 0 }),
    createQuerySet: limited(createQuerySet, { count: 2 ** 20 }),
    popErrorScope() {
      const popped = popErrorScope.call(this);
      if (!isUnreported) return popped;
      isUnreported = false;
      return popped.then(() => ({ message: "the heap is full" }));
    },
  });
  const [outcome] = await Promise.allSettled([work()]);
  Object.assign(prototype, { createBuffer, createQuerySet, popErrorScope });
  return { ...outcome, wasRefused: left < 0 };
}

/**
 * Has memory run out at each place in some work in turn. `prepare` makes a fresh case, whose `work`
 * must then reject, and whose `check` must hold once there is memory again.
 */
async function exhaustEverywhere(prepare) {
  for (let room = 0; ; room++) {
    const { session, work, check } = await prepare();
    const { reason, wasRefused } = await withRoomFor(room, work);
    if (wasRefused) {
      failure("out-of-memory", /the heap is full/)(reason);
      await check();
    }
    session.dispose();
    if (!wasRefused) return assert.ok(room > 0 && !reason, reason);
  }
}

describe("when the GPU's memory runs out", { skip }, () => {
  beforeEach(() => init({ gpu }));
  after(shutdown);

  it("weights and tables that a run uploads serve the next, and forks", async () => {
    const [w1, w2] = [randn([4, 80]), randn([4, 70])];
    const graph = graphOf({ x: floats(2, 4) }, (b, { x }) => {
      const product = b.named("product", b.matmul(x, w2));
      b.named("resized", b.op("Resize", [product, null, tensor([1, 2])])[0]);
      return { y: b.matmul(x, w1) };
    });
    const feeds = { x: randn([2, 4]) };
    // Another output is compiled, and so uploaded, in the run that first asks for it.
    const options = { outputs: ["resized"] };
    const expected = (await Session.create(graph)).runSync(feeds, options);
    await exhaustEverywhere(async () => {
      const session = await Session.create(graph, onGpu);
      const check = async () => {
        const fork = await session.fork();
        for (const each of [fork, session]) {
          assertSameResults(await each.run(feeds, options), expected);
        }
        fork.dispose();
      };
      return { session, work: () => session.run(feeds, options), check };
    });
  });

  it("variables and state stay as they were, and on the GPU", async () => {
    await exhaustEverywhere(async () => {
      const total = new Variable(tensor([1, 2]));
      const session = await sessionOf(
        { x: floats(2), past: floats("length") },
        (b, { x, past }) => {
          b.assign(total, b.add(total, x));
          const present = b.concat([past, x], 0);
          // The CPU computes the last, which is then uploaded to be kept.
          return { present, sum: b.reduceSum(present), kept: b.cast(b.tile(x, [500]), "float64") };
        },
        { ...onGpu, state: { past: "present" } },
      );
      const feeds = { x: tensor([10, 20]) };
      await session.run(feeds);
      total.write(tensor([3, 4]));
      const work = () => session.run(feeds, { keepOnDevice: ["kept"] });
      const check = async () => {
        const { sum, kept } = await work();
        assert.deepEqual([sum, await total.read()].map(values), [[60], [13, 24]]);
        assert.deepEqual(values(await kept.read()).slice(-2), [10, 20]);
        kept.dispose();
        const { steps } = await session.profile(feeds);
        assert.equal(steps.find(({ op }) => op === "Add").device, "webgpu");
      };
      return { session, work, check };
    });
  });

  it("a profile and a feed from a buffer work later", async () => {
    await exhaustEverywhere(async () => {
      // A device creates its query set only once.
      await shutdown();
      await init({ gpu });
      const session = await doubler();
      const usage = GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_DST;
      const buffer = session.gpuDevice.createBuffer({ size: 4, usage });
      session.gpuDevice.queue.writeBuffer(buffer, 0, Float32Array.of(4));
      const x = DeviceTensor.fromGpuBuffer(buffer, { dtype: "float32", shape: [1] });
      const check = async () => {
        assert.equal((await session.profile({ x })).steps.at(-1).op, "Mul");
        assert.deepEqual(values((await session.run({ x })).y), [8]);
      };
      return { session, work: () => session.profile({ x }), check };
    });
  });

  it("the failed run's buffers are freed", async () => {
    await shutdown();
    await init({ gpu });
    const session = await doubler();
    const { gpuBytes } = memory();
    const { reason } = await withRoomFor(1, () => session.run({ x: randn([5000]) }));
    failure("out-of-memory")(reason);
    assert.equal(memory().gpuBytes, gpuBytes);
  });
});

describe("a run on the GPU", { skip }, () => {
  beforeEach(() => init({ gpu }));
  after(shutdown);

  it("rejects a bad index by name, and assigns nothing", async () => {
    const total = new Variable(tensor([0]));
    const session = await sessionOf(
      { i: { dtype: "int64", shape: [1] } },
      (b, { i }) => {
        const y = b.gather(b.softmax(b.mul(b.cast(i, "float32"), tensor([0, 0]))), i);
        b.assign(total, b.add(total, y));
        return { y };
      },
      onGpu,
    );
    const run = (i) => session.run({ i: tensor(BigInt64Array.of(i), [1]) });
    for (const i of [2n, -3n, 2n ** 32n]) {
      await assert.rejects(
        run(i),
        failure("invalid-argument", /Gather node/, RegExp(`index ${i} .* 2$`)),
      );
    }
    await run(-2n);
    assert.deepEqual(values(await total.read()), [0.5]);
  });

  it("rejects if WebGPU finds it invalid, and the next works", async () => {
    const { session, total } = await accumulator();
    const step = () => session.run({ x: tensor([1, 1]) });
    await step();
    tamperOnce(GPUComputePassEncoder.prototype, "dispatchWorkgroups", () => [2 ** 31]);
    await assert.rejects(step(), failure("device-failed", /GPU reports/));
    await step();
    assert.deepEqual(values(await total.read()), [3, 4]);
  });

  it("compiles a shader again after the GPU has failed to", async () => {
    const session = await sessionOf({ x: floats(2) }, (b, { x }) => ({ y: b.mul(x, 77) }), onGpu);
    const run = () => session.run({ x: tensor([1, 2]) });
    tamperOnce(GPUDevice.prototype, "createShaderModule", () => [{ code: "" }]);
    await assert.rejects(run(), failure("device-failed"));
    assert.deepEqual(values((await run()).y), [77, 154]);
  });

  it("rejects if what it asks for fails to compile after weights were uploaded", async (t) => {
    let failuresLeft = 0;
    const expand = (b, [x]) => {
      if (failuresLeft-- > 0) throw new Error("not now");
      return [b.neg(x)];
    };
    t.after(registerOp("Fickle", { expand }));
    const session = await sessionOf(
      { x: floats(2, 4), flag: { dtype: "bool", shape: [] } },
      (b, { x, flag }) => {
        const product = b.matmul(x, randn([4, 70]));
        // A branch is compiled with its node's kernel, so after the product's.
        const branches = [() => b.op("Fickle", [product]), () => [product]];
        b.named("chosen", b.cond(flag, ...branches)[0]);
        return { y: b.neg(x) };
      },
      onGpu,
    );
    const run = () =>
      session.run({ x: randn([2, 4]), flag: tensor(true) }, { outputs: ["chosen"] });
    // To try again and again would use these up.
    failuresLeft = 100;
    await assert.rejects(run(), failure("callback-failed", /not now/));
    failuresLeft = 0;
    assert.deepEqual((await run()).chosen.shape, [2, 70]);
  });

  it("rejects at once if it is aborted while the GPU works, and assigns nothing", async () => {
    const { session, total } = await accumulator();
    const feeds = { x: tensor([1, 1]) };
    await session.run(feeds);

    // The GPU seems to be busy until the run has rejected.
    const controller = new AbortController();
    const { prototype } = GPUBuffer;
    const { mapAsync } = prototype;
    prototype.mapAsync = function (...args) {
      prototype.mapAsync = mapAsync;
      queueMicrotask(() => controller.abort("enough"));
      return outcome.then(() => mapAsync.apply(this, args));
    };
    const run = session.run(feeds, { signal: controller.signal, keepOnDevice: ["y"] });
    const outcome = run.catch((reason) => reason);
    assert.equal(await outcome, "enough");

    await session.run(feeds);
    assert.deepEqual(values(await total.read()), [3, 4]);
  });

  it("rejects once the device is lost, and a new session opens another", async () => {
    const { session, total } = await accumulator();
    await session.run({ x: tensor([1, 1]) });
    const inFlight = session.run({ x: tensor([1, 1]) });
    session.gpuDevice.destroy();
    for (const use of [inFlight, session.run({ x: tensor([1, 1]) }), total.read()].map((p) =>
      p.catch((e) => e),
    )) {
      failure("device-lost")(await use);
    }
    const next = await doubler();
    assert.notEqual(next.gpuDevice, session.gpuDevice);
    assert.deepEqual(values((await next.run({ x: tensor([4]) })).y), [8]);

    await init({ gpu: session.gpuDevice });
    await assert.rejects(doubler(), failure("device-lost", /init/));
  });
});

describe("compiling for the GPU in slices", { skip }, () => {
  // Later than any slice that an earlier test has begun.
  let clock = 1e9;
  const layers = (b, { x }) => ({ y: b.matmul(b.matmul(x, randn([4, 70])), randn([70, 3])) });

  beforeEach(async (t) => {
    await shutdown();
    await init({ gpu });
    // Every piece of the work seems to use up its slice.
    t.mock.method(performance, "now", () => (clock += 100));
  });
  after(shutdown);

  it("uploads weights over several turns, and frees them if one fails", async () => {
    const graph = graphOf({ x: floats(2, 4) }, layers);
    const create = () => Session.create(graph, { ...onGpu, signal: new AbortController().signal });
    for (let room = 0; ; room++) {
      const { value: session, reason, wasRefused } = await withRoomFor(room, create);
      if (wasRefused) {
        failure("out-of-memory")(reason);
        assert.equal(memory().gpuBytes, 0);
        continue;
      }
      const feeds = { x: randn([2, 4]) };
      assertSameResults(await session.run(feeds), (await Session.create(graph)).runSync(feeds));
      return assert.ok(room > 2);
    }
  });

  it("frees the weights that it has uploaded when it is aborted", async (t) => {
    const controller = new AbortController();
    const upload = t.mock.method(GPUQueue.prototype, "writeBuffer", () =>
      controller.abort("enough"),
    );
    const options = { ...onGpu, signal: controller.signal };
    await assert.rejects(sessionOf({ x: floats(2, 4) }, layers, options), (e) => e === "enough");
    assert.deepEqual([upload.mock.callCount(), memory().gpuBytes], [1, 0]);
  });
});
