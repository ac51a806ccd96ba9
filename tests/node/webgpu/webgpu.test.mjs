// Sessions on WebGPU: what stays on the device, and what a run asks of it.

import assert from "node:assert/strict";
import { after, beforeEach, describe, it } from "node:test";
import {
  DeviceTensor,
  freeze,
  GraphBuilder,
  init,
  memory,
  ones,
  randn,
  registerOp,
  Session,
  shutdown,
  tensor,
} from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { gpu, plainDevice, skip } from "../support/gpu.mjs";
import { countGpuCalls } from "../support/gpu-calls.mjs";
import { accumulator, devicesOf, doubler, onGpu, values } from "../support/gpu-sessions.mjs";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { assertNestedProfile } from "../support/nested-profile.mjs";

describe("WebGPU", { skip }, () => {
  beforeEach(() => init({ gpu }));
  after(shutdown);

  it("takes one submit and one read-back, and compiles nothing for a new length", async () => {
    const [w1, w2] = [randn([32, 16]), randn([8, 32])];
    const graph = graphOf({ x: floats("rows", 16) }, (b, { x }) => ({
      y: b.softmax(b.linear(b.layerNorm(b.gelu(b.linear(x, w1, ones([32])))), w2)),
    }));
    const [session, reference] = [await Session.create(graph, onGpu), await Session.create(graph)];
    assert.equal(session.device, "webgpu");
    assert.ok(session.gpuDevice instanceof GPUDevice);
    await session.run({ x: randn([70, 16]) });

    for (const rows of [1, 3, 69]) {
      const feeds = { x: randn([rows, 16]) };
      const check = async () =>
        assertSameResults(await session.run(feeds), reference.runSync(feeds));
      assert.equal((await countGpuCalls(check)).pipelines, 0);
      // The uploads are the feed and the uniforms. The copies are the result and the report of indices.
      const expected = {
        dispatches: 4,
        copies: 2,
        submits: 1,
        readBacks: 1,
        pipelines: 0,
        buffers: 0,
        bindGroups: 0,
        uploads: 2,
      };
      assert.deepEqual(await countGpuCalls(check), expected);
    }
    assert.throws(() => session.runSync({}), failure("unsupported", /runSync/));
  });

  it("has the CPU compute what has no shader, and says so in a profile", async (t) => {
    const run = ([{ data, shape }]) => [tensor(data.toReversed(), shape)];
    t.after(registerOp("Backwards", { infer: (specs) => specs, run }));
    const body = (b, { x }) => {
      const [reversed] = b.op("Backwards", [b.softmax(x)]);
      return { y: b.softmax(b.mul(b.op("Backwards", [b.neg(reversed)])[0], 3)) };
    };
    const session = await sessionOf({ x: floats(5) }, body, onGpu);
    const feeds = { x: randn([5]) };
    assertSameResults(
      await session.run(feeds),
      (await sessionOf({ x: floats(5) }, body)).runSync(feeds),
    );
    // Neg has a shader, which would cost another read-back.
    assert.deepEqual(await devicesOf(session, feeds), [
      ...["Upload webgpu", "Softmax webgpu", "Backwards cpu", "Neg cpu", "Backwards cpu"],
      ...["Upload webgpu", "Mul webgpu", "Softmax webgpu"],
    ]);
    assert.equal((await countGpuCalls(() => session.run(feeds))).readBacks, 2);
  });

  it("has the CPU lower the operators that it computes", async () => {
    const weights = randn([3, 2, 1, 2, 1, 2]);
    const body = (b, { x }) => ({ y: b.op("Conv", [b.neg(b.softmax(x)), weights])[0] });
    const specs = { x: floats(1, 2, 2, 3, 2, 3) };
    const feeds = { x: randn(specs.x.shape) };
    const session = await sessionOf(specs, body, onGpu);
    assertSameResults(await session.run(feeds), (await sessionOf(specs, body)).runSync(feeds));
    assert.equal((await devicesOf(session, feeds)).at(-1), "Conv cpu");
  });

  it("times the dispatches of a profile", async () => {
    const session = await sessionOf(
      { x: floats(256, 256) },
      (b, { x }) => ({ y: b.matmul(x, x) }),
      onGpu,
    );
    const feeds = { x: randn([256, 256]) };
    await session.run(feeds);
    const { steps } = await session.profile(feeds);
    assert.ok(steps.every(({ ms }) => ms >= 0) && steps.at(-1).ms > 0);
  });

  it("profiles the steps inside branches and loops", () => assertNestedProfile(onGpu));

  it("runs loops and branches, and waits only for conditions that the GPU computes", async () => {
    const loop = (condition) =>
      sessionOf(
        { x: floats(40) },
        (b, { x }) => {
          const start = [x, b.constant(tensor(0, [], "int32"))];
          const [y] = b.whileLoop(
            start,
            (v, i) => condition(b, v, i),
            (v, i) => [b.mul(v, 2), b.add(i, 1)],
          );
          return { y };
        },
        onGpu,
      );
    for (const [condition, readBacks] of [
      [(b, _, i) => b.lesser(i, 5), 1],
      [(b, v) => b.lesser(b.reduceMax(v), 32), 7],
    ]) {
      const session = await loop(condition);
      const check = async () =>
        assert.deepEqual(values((await session.run({ x: ones([40]) })).y), Array(40).fill(32));
      // A first run also waits for its shaders.
      await check();
      assert.equal((await countGpuCalls(check)).readBacks, readBacks);
    }
  });

  it("keeps state on the GPU, and forks it", async () => {
    const session = await sessionOf(
      { x: floats(1), past: floats("length") },
      (b, { x, past }) => {
        const present = b.concat([past, x], 0);
        return { present, sum: b.reduceSum(present) };
      },
      { ...onGpu, state: { past: "present" } },
    );
    const add = async (to, x) => (await to.run({ x: tensor([x]) })).sum.data[0];
    assert.equal(await add(session, 1), 1);
    assert.equal((await countGpuCalls(() => add(session, 2))).uploads, 2);
    const fork = await session.fork();
    assert.deepEqual(
      await Promise.all([add(session, 10), add(fork, 20), add(fork, 1)]),
      [13, 23, 24],
    );
    const { present } = await session.run({ x: tensor([5]) }, { outputs: ["present"] });
    assert.deepEqual(values(present), [1, 2, 10, 5]);
  });

  it("keeps variables on the GPU, where all else can still read them", async () => {
    const { session, total } = await accumulator();
    await session.run({ x: tensor([10, 20]) });
    const step = () => session.run({ x: tensor([10, 20]) });
    assert.equal((await countGpuCalls(step)).uploads, 2);
    assert.deepEqual(values(await total.read()), [21, 42]);

    const b = new GraphBuilder();
    const y = b.mul(total, 2);
    const graph = b.build({ y });
    const onCpu = await Session.create(graph);
    const runOnce = async (model) => (await (await Session.create(model)).run({})).y;
    const readers = [
      async () => (await onCpu.run({})).y,
      async () => (await onCpu.inspect({})).get("y"),
      async () => (await b.evaluate([y]))[0],
      async () => runOnce((await freeze(graph)).graph),
      async () => runOnce(await graph.toOnnx()),
    ];
    for (const [i, read] of readers.entries()) {
      await step();
      assert.throws(() => onCpu.runSync({}), failure("unsupported", /GPU/));
      assert.deepEqual(values(await read()), [62 + 20 * i, 124 + 40 * i]);
    }
    total.write(tensor([0, 0]));
    await step();
    assert.deepEqual(values(await total.read()), [10, 20]);
  });

  it("feeds a kept output to any session, and shows its buffer", async () => {
    const session = await doubler();
    const { y } = await session.run({ x: tensor([1, 2, 3]) }, { keepOnDevice: ["y"] });
    const again = async () => assert.deepEqual(values((await session.run({ x: y })).y), [4, 8, 12]);
    assert.equal((await countGpuCalls(again)).uploads, 1);
    const wrapped = DeviceTensor.fromGpuBuffer(y.gpuBuffer, { dtype: "float32", shape: [2] });
    assert.deepEqual(values(await wrapped.read()), [2, 4]);
    session.dispose();

    assert.deepEqual(values((await (await doubler({})).run({ x: y })).y), [4, 8, 12]);
    assert.deepEqual(values(await y.read()), [2, 4, 6]);
  });

  it("feeds a tensor of one device to a session of another", async () => {
    const { y } = await (await doubler()).run({ x: tensor([1, 2]) }, { keepOnDevice: ["y"] });
    const device = await plainDevice();
    await init({ gpu: device });
    const other = await doubler();
    assert.equal(other.gpuDevice, device);
    assert.deepEqual(values((await other.run({ x: y })).y), [4, 8]);
    device.destroy();
  });

  it("reads a buffer of the user's as it is when run is called", async () => {
    const session = await doubler();
    const { gpuDevice } = session;
    const spec = { dtype: "float32", shape: [2] };
    for (const usage of [GPUBufferUsage.STORAGE, GPUBufferUsage.COPY_SRC]) {
      const buffer = gpuDevice.createBuffer({ size: 8, usage: usage | GPUBufferUsage.COPY_DST });
      const x = DeviceTensor.fromGpuBuffer(buffer, spec);
      assert.equal(x.gpuBuffer, buffer);
      const runs = [1, 3].map((first) => {
        gpuDevice.queue.writeBuffer(buffer, 0, Float32Array.of(first, first + 1));
        return session.run({ x });
      });
      assert.deepEqual(
        (await Promise.all(runs)).flatMap(({ y }) => values(y)),
        [2, 4, 6, 8],
      );

      const wrap = (other) => () => DeviceTensor.fromGpuBuffer(buffer, { ...spec, ...other });
      assert.throws(wrap({ shape: [3] }), failure("invalid-argument", /12 bytes.* has 8/));
      assert.throws(wrap({ dtype: "string" }), failure("invalid-argument", /string/));
      buffer.destroy();
      await assert.rejects(session.run({ x }), failure("device-failed", /destroyed/));
    }
    assert.throws(
      () => DeviceTensor.fromGpuBuffer({}, spec),
      failure("invalid-argument", /STORAGE/),
    );
    assert.deepEqual(values((await session.run({ x: tensor([1]) })).y), [2]);
  });

  it("has the CPU compute with tensors that are past the binding limit", async () => {
    const device = await plainDevice();
    const limits = { maxBufferSize: 1 << 20, maxStorageBufferBindingSize: 4096 };
    await init({ gpu: Object.defineProperty(device, "limits", { value: limits }) });
    const [small, large] = [randn([16, 8]), randn([300, 16])];
    const graph = graphOf({ x: floats("rows", 8) }, (b, { x }) => {
      const hidden = b.tanh(b.linear(x, small, ones([16])));
      return { y: b.reduceSum(hidden, { axes: [0] }), z: b.linear(hidden, large) };
    });
    const [session, reference] = [await Session.create(graph, onGpu), await Session.create(graph)];
    // The large weight is split, so its product is five and a Concat.
    for (const [rows, onCpu] of [
      [2, 0],
      [500, 8],
      [3, 0],
    ]) {
      const feeds = { x: randn([rows, 8]) };
      assertSameResults(await session.run(feeds), reference.runSync(feeds));
      const steps = await devicesOf(session, feeds);
      assert.equal(steps.filter((step) => step.endsWith("cpu")).length, onCpu, `${steps}`);
    }
    device.destroy();
  });

  it("is unavailable without an adapter, and auto then takes the CPU", async () => {
    await assert.rejects(init({ gpu: {} }), failure("invalid-argument", /GPUDevice/));
    await init({ gpu: { requestAdapter: async () => null } });
    await assert.rejects(doubler(), failure("device-unavailable", /adapter/));
    assert.equal((await doubler({ device: "auto" })).device, "cpu");
  });

  it("is taken by auto only for a large model on hardware", async () => {
    const deviceFor = async (size) => {
      const body = (b, { x }) => ({ y: b.matmul(x, ones([size, size])) });
      return (await sessionOf({ x: floats(1, size) }, body, { device: "auto" })).device;
    };
    const device = await plainDevice();
    for (const [description, large] of [
      ["SwiftShader", "cpu"],
      ["a graphics card", "webgpu"],
    ]) {
      const adapterInfo = { value: { description }, configurable: true };
      await init({ gpu: Object.defineProperty(device, "adapterInfo", adapterInfo) });
      assert.deepEqual([await deviceFor(64), await deviceFor(2048)], ["cpu", large]);
    }
    device.destroy();
  });

  it("stops a run that is aborted", async () => {
    const session = await sessionOf(
      { x: floats(40), limit: { dtype: "int32", shape: [] } },
      (b, { x, limit }) => {
        const start = [x, b.constant(tensor(0, [], "int32"))];
        const [y] = b.whileLoop(
          start,
          (_, i) => b.lesser(i, limit),
          (v, i) => [b.neg(v), b.add(i, 1)],
        );
        return { y };
      },
      onGpu,
    );
    const run = (limit, options) =>
      session.run({ x: ones([40]), limit: tensor(limit, [], "int32") }, options);
    await assert.rejects(run(2 ** 30, { signal: AbortSignal.timeout(50) }), {
      name: "TimeoutError",
    });
    assert.equal((await run(3)).y.data[0], -1);
  });

  it("frees its buffers with the session, and keeps float16 weights narrow", async () => {
    await shutdown();
    await init({ gpu });
    const halves = tensor(new Uint16Array(256 * 256).fill(0x3800), [256, 256], "float16");
    const body = (b, { x }) => ({ y: b.matmul(x, b.cast(halves, "float32")) });
    for (let i = 0; i < 3; i++) {
      const session = await sessionOf({ x: floats(1, 256) }, body, onGpu);
      assert.equal(memory().gpuBytes, halves.data.byteLength);
      assert.equal((await session.run({ x: ones([1, 256]) })).y.data[255], 128);
      session.dispose();
      assert.equal(memory().gpuBytes, 0);
    }
  });
});
