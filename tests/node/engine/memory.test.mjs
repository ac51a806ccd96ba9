import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { GraphBuilder, init, memory, ones, Session, shutdown, tensor, zeros } from "heddle";
import { failure, floats, graphOf, initOptions, sessionOf } from "../support/helpers.mjs";

const MIB = 2 ** 20;
const layer = (width) =>
  graphOf({ x: floats("n", width) }, (b, { x }) => ({ y: b.linear(x, ones([width, width])) }));

async function restart() {
  await shutdown();
  await init(initOptions);
}

test("memory levels off as sessions come and go", async () => {
  const cycle = async () => {
    const graph = layer(64);
    for (const model of [graph, await graph.toOnnx()]) {
      const session = await Session.create(model);
      await Promise.all([1, 9].map((rows) => session.run({ x: ones([rows, 64]) })));
      session.dispose();
    }
    graph.dispose();
  };
  await cycle();
  const before = memory();
  for (let i = 0; i < 200; i++) await cycle();
  assert.deepEqual(memory(), before);
});

test("errors leak neither heap nor stack", async () => {
  const session = await Session.create(layer(4));
  const misfit = { x: zeros([1, 5]) };
  assert.throws(() => session.runSync(misfit));
  const before = memory().usedBytes;
  // Enough to use up the 1 MiB stack at its smallest frame, 16 bytes each.
  for (let i = 0; i < 70000; i++)
    assert.throws(() => session.runSync(misfit), { code: "shape-mismatch" });
  assert.equal(memory().usedBytes, before);
  assert.deepEqual(session.runSync({ x: ones([1, 4]) }).y.toArray(), [[4, 4, 4, 4]]);
});

test("a finalizer frees what was never disposed", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const before = memory().usedBytes;
  await Session.create(layer(1024));
  assert.ok(memory().usedBytes > before + 4 * MIB);
  for (let i = 0; i < 20 && memory().usedBytes > before + MIB; i++) {
    await setImmediate();
    collect();
  }
  assert.ok(memory().usedBytes < before + MIB);
});

test("a model's file never enters the heap", async () => {
  const graph = graphOf({ x: floats(1, 512) }, (b, { x }) => {
    let y = x;
    for (let i = 0; i < 64; i++)
      y = b.matmul(y, tensor(new Float32Array(512 * 512).fill(i), [512, 512]));
    return { y };
  });
  const file = await graph.toOnnx();
  const expectRoomForOne = () =>
    assert.ok(memory().heapBytes < 1.5 * file.length, `${memory().heapBytes} for ${file.length}`);
  await restart();
  await Session.create(file);
  expectRoomForOne();

  await restart();
  await Session.create(new Response(file));
  expectRoomForOne();
});

test("a download is freed while its weights are read", async (t) => {
  const graph = graphOf({ x: floats(1, 1024) }, (b, { x }) => ({
    y: [1, 2, 3, 4, 5, 6, 7, 8].reduce(
      (y, i) => b.matmul(y, tensor(new Float32Array(MIB).fill(i / 1024), [1024, 1024])),
      x,
    ),
  }));
  const file = await graph.toOnnx();
  const { resize } = ArrayBuffer.prototype;
  const typedArray = Object.getPrototypeOf(Uint8Array.prototype);
  const { set } = typedArray;
  let [copied, freed, mostTwice] = [0, 0, 0];
  t.mock.method(typedArray, "set", function (from, offset) {
    if (from.buffer?.resizable) copied += from.byteLength;
    mostTwice = Math.max(mostTwice, copied - freed);
    set.call(this, from, offset);
  });
  t.mock.method(ArrayBuffer.prototype, "resize", function (length) {
    freed += this.byteLength - length;
    resize.call(this, length);
  });
  const session = await Session.create(new Response(file));
  assert.ok(Math.min(copied, freed) >= 32 * MIB && mostTwice < 8 * MIB, `${mostTwice}`);
  assert.equal(session.runSync({ x: ones([1, 1024]) }).y.data[0], 40_320);

  // A buffer of the caller's is never shrunk.
  const own = new Uint8Array(new ArrayBuffer(file.length, { maxByteLength: file.length }));
  own.set(file);
  await Session.create(own);
  assert.equal(own.length, file.length);
});

test("sessions keep no working memory between runs", async () => {
  const session = await sessionOf({ x: floats(1, 3, "h", "w") }, (b, { x }) => {
    const conv = (from, ...shape) => b.op("Conv", [from, ones(shape)], { pads: [1, 1, 1, 1] })[0];
    return { y: b.softmax(conv(b.relu(conv(x, 32, 3, 3, 3)), 16, 32, 3, 3)) };
  });
  const forks = await Promise.all([1, 2, 3, 4].map(() => session.fork()));
  const x = ones([1, 3, 512, 512]);
  const { y } = await session.run({ x });
  const before = memory();
  for (const fork of forks) assert.deepEqual((await fork.run({ x })).y.data, y.data);
  // One of its values alone takes 32 MiB.
  assert.ok(memory().usedBytes < before.usedBytes + MIB);
  assert.ok(memory().heapBytes <= before.heapBytes + 16 * MIB);
  for (const each of [session, ...forks]) each.dispose();
  assert.ok(memory().usedBytes > before.usedBytes - MIB);
});

test("threads make do with a smaller shared memory where 4 GiB is refused", async (t) => {
  const { Memory } = WebAssembly;
  let mostPages;
  WebAssembly.Memory = class extends Memory {
    constructor(limits) {
      if (limits.shared && limits.maximum > mostPages) throw new RangeError("Out of memory");
      super(limits);
    }
  };
  t.after(() => {
    WebAssembly.Memory = Memory;
    return restart();
  });
  for (const [pages, threads, note] of [
    [20_000, 2, /limited to 1024 MiB/],
    [4096, 1, /one thread: shared memory was refused \(Out of memory/],
  ]) {
    await shutdown();
    mostPages = pages;
    const started = await init({ ...initOptions, threads: 2 });
    assert.equal(started.threads, threads);
    assert.match(started.notes.join(), note);
    const session = await Session.create(layer(256));
    assert.ok(session.runSync({ x: ones([256, 256]) }).y.data.every((y) => y === 256));
  }
});

test("results survive the heap's growth, addresses past 2 GiB, and running out", async () => {
  await restart();
  const doubler = await sessionOf({ x: floats("n") }, (b, { x }) => ({ y: b.mul(x, 2) }));
  const filler = await sessionOf({ size: { dtype: "int64", shape: [1] } }, (b, { size }) => ({
    y: b.expand(tensor(1, [], "uint8"), [size]),
  }));
  const fill = (bytes) =>
    filler.runSync({ size: tensor([BigInt(bytes)]) }, { keepOnDevice: ["y"] }).y;
  const early = doubler.runSync({ x: tensor([1, 2]) }).y;
  const ballast = Array.from({ length: 4 }, () => fill(512 * MIB));
  assert.ok(memory().usedBytes > 2 ** 31);

  const { y } = doubler.runSync({ x: tensor(new Float32Array(8 * MIB).fill(3)) });
  assert.ok(y.size === 8 * MIB && y.data.every((value) => value === 6));
  assert.throws(() => fill(2040 * MIB), failure("out-of-memory"));
  assert.deepEqual(doubler.runSync({ x: early }).y.toArray(), [4, 8]);
  for (const kept of ballast) kept.dispose();
});

test("a run that fails gives back its working memory", async () => {
  const session = await sessionOf(
    { x: floats("n", 1), at: { dtype: "int64", shape: [1] } },
    (b, { x, at }) => ({
      y: b.gather(b.softmax(b.expand(x, ["n", 1024])), at),
    }),
  );
  const before = memory().usedBytes;
  const feeds = { x: ones([4096, 1]), at: tensor([-5000n]) };
  await assert.rejects(session.run(feeds), failure("invalid-argument", /-5000/));
  assert.ok(memory().usedBytes - before < MIB);
  session.dispose();
});

test("shutdown drops everything but tensors, and init may follow", async () => {
  const session = await Session.create(layer(2));
  const { y } = session.runSync({ x: ones([1, 2]) });
  await shutdown();
  assert.deepEqual(memory(), { usedBytes: 0, heapBytes: 0, gpuBytes: 0 });
  assert.throws(() => new GraphBuilder(), failure("not-initialized", /init/));
  await init(initOptions);
  assert.throws(() => session.runSync({ x: y }), failure("disposed"));
  session.dispose();
  assert.deepEqual((await Session.create(layer(2))).runSync({ x: y }).y.toArray(), [[4, 4]]);
});
