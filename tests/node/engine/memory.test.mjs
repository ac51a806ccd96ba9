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

  // The heap grows during a download, but not if it has the room.
  await restart();
  for (let load = 0; load < 2; load++) {
    let heapAtEnd = 0;
    const onProgress = () => {
      heapAtEnd = memory().heapBytes;
    };
    const session = await Session.create(new Response(file), { onProgress });
    assert.ok(heapAtEnd >= file.length - 4 * MIB, `${heapAtEnd} for ${file.length}`);
    expectRoomForOne();
    session.dispose();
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
