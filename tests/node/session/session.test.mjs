import assert from "node:assert/strict";
import { test } from "node:test";
import { DeviceTensor, ones, Session, tensor, zeros } from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { accumulator, add, doubler, FOREVER } from "../support/sessions.mjs";

test("a bad feed names the input and what was expected", async () => {
  const session = await sessionOf({ x: floats("n", 2), z: floats("n", 2) }, (b, { x, z }) => ({
    y: b.add(x, z),
  }));
  const z = zeros([1, 2]);
  for (const [feeds, expected] of [
    [{ z }, failure("missing-input", /"x"/, /float32\[n, 2\]/)],
    [{ x: z, z, w: z }, failure("invalid-argument", /"w"/, /"x", "z"/)],
    [{ x: zeros([1, 3]), z }, failure("shape-mismatch", /"x"/, /\[n, 2\]/, /\[1, 3\]/)],
    [{ x: zeros([3, 2]), z }, failure("shape-mismatch", /"z"/, /\bn\b/)],
    [
      { x: zeros([1, 2], "int32"), z },
      { name: "HeddleError", message: /"x".*float32.*int32/ },
    ],
    [
      { x: null, z },
      { name: "HeddleError", message: /"x"/ },
    ],
    [{ x: new Float32Array(2), z }, failure("invalid-argument", /"x"/, /Tensor/)],
    [new Map(), failure("invalid-argument", /Map/)],
  ]) {
    await assert.rejects(session.run(feeds), expected);
    assert.throws(() => session.runSync(feeds), expected);
  }
  await assert.rejects(
    session.run({ x: z, z }, { outputs: ["q"] }),
    failure("invalid-argument", /"q"/),
  );
  assert.deepEqual(session.runSync({ x: ones([1, 2]), z }).y.toArray(), [[1, 1]]);
});

test("a feed is read from its byte offset, in any kind of buffer", async () => {
  const session = await doubler();
  for (const buffer of [new ArrayBuffer(32), new SharedArrayBuffer(32)]) {
    new Float32Array(buffer).set([1, 2, 3, 4]);
    assert.deepEqual(
      session.runSync({ x: tensor(new Float32Array(buffer, 8, 2)) }).y.toArray(),
      [6, 8],
    );
  }
  const bytes = await sessionOf({ x: { dtype: "uint8", shape: [2] } }, (b, { x }) => ({
    y: b.add(x, 1),
  }));
  assert.deepEqual(
    bytes.runSync({ x: tensor(Buffer.from([1, 2, 3]).subarray(1)) }).y.toArray(),
    [3, 4],
  );
});

test("an output owns its buffer, and a cloned tensor feeds but a detached one does not", async () => {
  const session = await doubler();
  const { y } = session.runSync({ x: ones([3]) });
  assert.deepEqual([y.data.byteOffset, y.data.buffer.byteLength], [0, 12]);
  const moved = structuredClone(y, { transfer: [y.data.buffer] });
  assert.deepEqual(session.runSync({ x: moved }).y.toArray(), [4, 4, 4]);
  assert.throws(() => session.runSync({ x: y }), { name: "HeddleError", message: /"x"/ });
});

test("scalars, sequences and empty optionals", async () => {
  const specs = {
    s: floats(),
    list: { ...floats(), sequence: true },
    maybe: { ...floats(), optional: true },
  };
  const session = await sessionOf(specs, (b, { s, list, maybe }) => ({
    longer: b.op("SequenceInsert", [list, s])[0],
    maybe,
  }));
  const feeds = { s: tensor([[7]]), list: [tensor([1, 2])] };
  assert.deepEqual(session.runSync(feeds), { longer: [tensor([1, 2]), tensor(7)], maybe: null });
  assert.deepEqual(session.runSync({ ...feeds, list: [], maybe: tensor(1) }), {
    longer: [tensor(7)],
    maybe: tensor(1),
  });
});

test("a session of a graph fetches and is fed any named value; one of a source is not", async () => {
  const graph = graphOf({ x: floats(1), z: floats(1) }, (b, { x, z }) => ({
    y: b.add(b.named("hidden", b.mul(x, 2)), z),
  }));
  const [session, packed] = [
    await Session.create(graph),
    await Session.create(await graph.toOnnx()),
  ];
  graph.dispose();
  const one = ones([1]);
  assert.deepEqual(session.runSync({ x: one }, { outputs: ["hidden"] }), { hidden: tensor([2]) });
  assert.deepEqual(session.runSync({ hidden: tensor([10]), z: one }), { y: tensor([11]) });
  for (const each of [session, packed])
    assert.deepEqual(each.runSync({ z: one, x: one }), { y: tensor([3]) });
  assert.throws(
    () => packed.runSync({ x: one, z: one }, { outputs: ["hidden"] }),
    failure("invalid-argument", /"hidden"/),
  );
  assert.throws(() => packed.runSync({ x: one }), failure("missing-input", /"z"/));
});

test("a named value that no output needs can still be fetched", async () => {
  const session = await sessionOf({ x: floats(), unused: floats() }, (b, { x, unused }) => {
    b.named("aside", b.neg(unused));
    return { y: b.relu(x) };
  });
  assert.deepEqual(session.runSync({ x: tensor(1) }), { y: tensor(1) });
  assert.deepEqual(session.runSync({ unused: tensor(1) }, { outputs: ["aside"] }), {
    aside: tensor(-1),
  });
});

test("overlapping runs read their feeds at once and queue, and one may fail", async () => {
  const session = await doubler();
  const x = tensor([1]);
  const first = session.run({ x }, { signal: new AbortController().signal });
  x.data[0] = 2;
  const runs = [first, session.run({ x: zeros([1, 1]) }), session.run({ x })];
  x.data[0] = 3;
  assert.throws(() => session.runSync({ x }), failure("invalid-argument", /queued/));
  const settled = await Promise.allSettled(runs);
  assert.deepEqual(
    settled.map(({ value, reason }) => value?.y.data[0] ?? reason.code),
    [2, "shape-mismatch", 4],
  );
  assert.equal(session.runSync({ x }).y.data[0], 6);
});

test("an index out of range names the node, and later runs work", async () => {
  const session = await sessionOf({ at: { dtype: "int64", shape: [] } }, (b, { at }) => ({
    y: b.gather(tensor([5, 6]), at, { label: "lookup" }),
  }));
  await assert.rejects(session.run({ at: tensor(2n) }), failure("invalid-argument", /lookup/));
  assert.equal((await session.run({ at: tensor(1n) })).y.toArray(), 6);
});

test("dispose lets queued runs finish, and refuses later ones", async () => {
  const session = await doubler();
  const pending = session.run({ x: ones([1]) });
  session.dispose();
  session.dispose();
  await assert.rejects(session.run({ x: ones([1]) }), failure("disposed"));
  assert.deepEqual((await pending).y.toArray(), [2]);
});

test("an abort stops a run, or one that waits, and leaves the state as it was", async () => {
  const session = await accumulator();
  await session.run(add(5));
  const [running, waiting] = [new AbortController(), new AbortController()];
  const first = session.run(add(1, FOREVER), { signal: running.signal });
  const second = session.run(add(1), { signal: waiting.signal });
  setTimeout(() => waiting.abort("second"), 5);
  await assert.rejects(second, (reason) => reason === "second");
  running.abort("first");
  await assert.rejects(first, (reason) => reason === "first");
  await assert.rejects(
    session.run(add(1), { signal: running.signal }),
    (reason) => reason === "first",
  );
  assert.deepEqual(await session.run(add(1)), { y: tensor([6]) });
});

test("a stream of short runs with a signal lets timers fire", async () => {
  const session = await doubler();
  const signal = AbortSignal.timeout(5);
  await assert.rejects(
    async () => {
      for (let i = 0; i < 1e7; i++) await session.run({ x: ones([1]) }, { signal });
    },
    { name: "TimeoutError" },
  );
});

test("state starts at zeros, and can be fetched, overridden, reset and forked", async () => {
  const session = await accumulator();
  const total = (on, feeds) => on.runSync(feeds).y.data[0];
  assert.deepEqual([total(session, add(1)), total(session, add(2))], [1, 3]);
  assert.deepEqual(session.runSync(add(1), { outputs: ["next"] }), { next: tensor([4]) });
  assert.throws(() => session.runSync({ ...add(1), x: zeros([2]) }), failure("shape-mismatch"));

  const queued = session.run(add(1));
  const forking = session.fork();
  session.reset({ sum: tensor([100]) });
  assert.deepEqual(await session.run(add(1)), { y: tensor([101]) });
  assert.deepEqual(await queued, { y: tensor([5]) });
  assert.equal(total(session, { ...add(1), sum: tensor([10]) }), 11);
  assert.equal(total(session, add(1)), 12);
  session.reset();
  assert.equal(total(session, add(1)), 1);
  assert.throws(() => session.reset({ x: zeros([1]) }), failure("invalid-argument", /"x"/));
  assert.throws(() => session.reset({ sum: zeros([1, 1]) }), failure("shape-mismatch", /"sum"/));
  session.dispose();
  assert.equal(total(await forking, add(2)), 7);
});

test("a cache starts empty on the axis that grows; a size that nothing settles is missing", async () => {
  const graph = graphOf(
    { x: floats("batch", "new"), past: floats("batch", "old") },
    (b, { x, past }) => {
      const present = b.concat([past, x], 1);
      return { sums: b.reduceSum(present, { axes: [1] }), present, same: b.neg(past) };
    },
  );
  const state = (inputs, outputs) => ({ [inputs[1].name]: outputs[1].name });
  for (const model of [graph, await graph.toOnnx()]) {
    const session = await Session.create(model, { state });
    session.runSync({
      x: tensor([
        [1, 2],
        [3, 4],
      ]),
    });
    assert.deepEqual(session.runSync({ x: tensor([[10], [20]]) }).sums.toArray(), [13, 27]);
  }
  const unsettled = await Session.create(graph, { state: { past: "same" } });
  assert.throws(() => unsettled.runSync({ x: ones([1, 1]) }), failure("missing-input", /"past"/));
  await assert.rejects(
    Session.create(graph, { state: { past: "future" } }),
    failure("invalid-argument", /"future"/),
  );
});

test("an output that is kept on the device feeds other runs, and outlives its session", async () => {
  const [first, second] = [await doubler(), await doubler()];
  const { y } = await first.run({ x: tensor([1, 2]) }, { keepOnDevice: ["y"] });
  assert.ok(y instanceof DeviceTensor);
  assert.deepEqual([y.dtype, y.shape], ["float32", [2]]);
  assert.deepEqual(first.runSync({ x: y }).y, tensor([4, 8]));
  first.dispose();
  assert.deepEqual(await y.read(), tensor([2, 4]));
  const pending = second.run({ x: y });
  y.dispose();
  assert.deepEqual((await pending).y, tensor([4, 8]));
  await assert.rejects(second.run({ x: y }), failure("disposed", /"x"/));
  await assert.rejects(second.run({}, { keepOnDevice: ["z"] }), failure("invalid-argument", /"z"/));
});

test("the device is the CPU", async () => {
  assert.equal((await doubler({ device: "auto" })).device, "cpu");
  await assert.rejects(doubler({ device: "webgpu" }), failure("device-unavailable"));
  await assert.rejects(doubler({ device: "gpu" }), failure("invalid-argument", /"gpu"/));
});

test("an output named __proto__ is a property like any other", async () => {
  const name = "__proto__";
  const session = await sessionOf({ x: floats(1) }, (b, { x }) => ({ [name]: b.neg(x) }));
  const outputs = await session.run({ x: tensor([1]) }, { outputs: [name, name] });
  assert.deepEqual(Object.entries(outputs), [[name, tensor([-1])]]);
  assert.equal(Object.getPrototypeOf(outputs), Object.prototype);
});
