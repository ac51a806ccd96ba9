// A session with `worker: true` does what any other does, off the thread that calls it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import {
  DeviceTensor,
  init,
  memory,
  ones,
  registerOp,
  Session,
  shutdown,
  tensor,
  Variable,
  zeros,
} from "heddle";
import { failure, floats, graphOf, initOptions, python, sessionOf } from "../support/helpers.mjs";
import { assertNestedProfile } from "../support/nested-profile.mjs";
import { serve } from "../support/server.mjs";
import * as sessions from "../support/sessions.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-"));
python(fileURLToPath(new URL("../support/write_models.py", import.meta.url)), folder);
const path = (name) => join(folder, `${name}.onnx`);
const plain = readFileSync(path("plain"));
const server = await serve({
  "/models/": folder,
  "/stalls.onnx": (response) => response.write(plain.subarray(0, 9)),
});
const url = (name) => `${server.url}/models/${name}.onnx`;
after(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

/** The threads that this one has started, the latest last. */
const threads = [];
process.on("worker", (thread) => threads.push(thread));
const hasEnded = (thread) => thread.threadId === -1;

const worker = true;
const create = (source, options) => Session.create(source, { worker, ...options });
const doubler = (options = { worker }) => sessions.doubler(options);
const accumulator = (state = { sum: "next" }) => sessions.accumulator({ worker, state });
const { add, FOREVER } = sessions;
const total = async (session, feeds) => (await session.run(feeds)).y.data[0];

// This keeps one worker alive through the tests, until they end it.
const resident = await doubler();

test("it is a Session, and takes none of this thread's engine", async () => {
  const { usedBytes } = memory();
  const session = await create(plain);
  assert.ok(session instanceof Session);
  assert.ok(memory().usedBytes <= usedBytes);
  const local = await Session.create(plain);
  for (const key of ["inputs", "outputs", "device", "gpuDevice"]) {
    assert.deepEqual(session[key], local[key]);
  }
});

test("every kind of source and of external data loads, and stays the caller's", async () => {
  const weights = new Float32Array([10, 20]);
  const shared = new Uint8Array(new SharedArrayBuffer(plain.length + 3), 3);
  shared.set(plain);
  const owned = Uint8Array.from(plain).buffer;
  for (const [source, externalData] of [
    [plain],
    [owned],
    [shared],
    [new Blob([plain])],
    [new Response(plain)],
    [path("external")],
    [pathToFileURL(path("external"))],
    [url("external")],
    [await fetch(url("external"))],
    [readFileSync(path("external")), { "./weights.bin": weights }],
    [readFileSync(path("external")), { "weights.bin": new Response(weights) }],
  ]) {
    const session = await create(source, { externalData });
    assert.deepEqual(await session.run({ x: tensor([[1, 2]]) }), { y: tensor([[11, 22]]) });
  }
  assert.deepEqual([owned.byteLength, weights.length], [plain.length, 2]);
  assert.deepEqual((await create(plain, { dims: { batch: 3 } })).inputs[0].shape, [3, 2]);
});

test("a file that crosses in many pieces arrives whole", async () => {
  const ramp = tensor(Float32Array.from({ length: 2_500_000 }, (_, i) => i));
  const graph = graphOf({ x: floats() }, (b, { x }) => ({ y: b.mul(x, ramp) }));
  assert.deepEqual((await (await create(await graph.toOnnx())).run({ x: tensor(1) })).y, ramp);
});

test("errors have the codes and the words that they have without a worker", async () => {
  const same = async (act) => {
    const [local, remote] = await Promise.all(
      [false, true].map((worker) => act({ worker }).then(assert.fail, (error) => error)),
    );
    failure(local.code)(remote);
    assert.equal(remote.message, local.message);
  };
  for (const name of ["nowhere", "absent", "climbs", "cycle", "unsupported"]) {
    await same((options) => Session.create(path(name), options));
  }
  for (const options of [
    { dims: { bacth: 1 } },
    { state: { x: "z" } },
    { state: () => JSON.parse("") },
    { onProgress: () => JSON.parse("") },
    { device: "webgpu" },
  ]) {
    await same((place) => Session.create(plain, { ...options, ...place }));
  }
  const x = ones([1, 2]);
  for (const args of [
    [{}],
    [{ x: ones([3]) }],
    [{ x: () => {} }],
    [{ x, z: x }],
    [{ x }, { outputs: ["z"] }],
    [{ x }, { keepOnDevice: ["z"] }],
    [{ x }, { output: "y" }],
  ]) {
    await same(async (options) => (await Session.create(plain, options)).run(...args));
  }
});

test("progress is reported, and a signal stops a load at any point", async () => {
  const reports = [];
  await create(url("external"), { onProgress: (progress) => reports.push(progress) });
  const size = readFileSync(path("external")).length + 8;
  assert.deepEqual(reports.at(-1), { loaded: size, total: size });

  for (const worker of [true, false]) {
    for (const [source, hook] of [
      [`${server.url}/stalls.onnx`, "onProgress"],
      [plain, "onProgress"],
      // This is called just before compiling.
      [plain, "state"],
    ]) {
      const controller = new AbortController();
      const options = { worker, signal: controller.signal, [hook]: () => controller.abort(hook) };
      const state = options.state && (() => options.state() ?? {});
      await assert.rejects(create(source, { ...options, state }), (reason) => reason === hook);
    }
  }
});

test("feeds are read at the call, of every kind, and overlapping runs settle in order", async () => {
  const specs = {
    text: { dtype: "string", shape: [2] },
    list: { ...floats(1), sequence: true },
    maybe: { ...floats(1), optional: true },
  };
  const echo = await sessionOf(
    specs,
    (b, inputs) =>
      Object.fromEntries(
        Object.entries(inputs).map(([name, value]) => [`${name}2`, b.op("Identity", [value])[0]]),
      ),
    { worker },
  );
  const [text, list] = [tensor(["a", "ü"]), [tensor([1]), tensor([2])]];
  assert.deepEqual(await echo.run({ text, list, maybe: null }), {
    text2: text,
    list2: list,
    maybe2: null,
  });

  const x = tensor(new Float32Array([0, 1, 0]).subarray(1, 2));
  const order = [];
  const runs = [1, 2, 3].map((value) => {
    x.data[0] = value;
    return resident.run(value === 2 ? {} : { x }).then(
      ({ y }) => order.push(y.data[0]),
      ({ code }) => order.push(code),
    );
  });
  await Promise.all(runs);
  assert.deepEqual(order, [2, "missing-input", 6]);
});

test("state is carried, reset and forked in the order of the calls", async () => {
  const session = await accumulator((inputs, outputs) => ({ [inputs[1].name]: outputs[1].name }));
  const first = total(session, add(5));
  const forking = session.fork();
  session.reset({ sum: tensor([100]) });
  const last = total(session, add(1));
  session.dispose();
  assert.deepEqual([await first, await last], [5, 101]);
  await assert.rejects(session.run(add(1)), failure("disposed"));

  const fork = await forking;
  assert.throws(() => fork.reset({ x: zeros([1]) }), failure("invalid-argument", /"x"/));
  fork.reset({ sum: zeros([1, 1]) });
  await assert.rejects(fork.run(add(1)), failure("shape-mismatch", /reset/, /"sum"/));
  assert.equal(await total(fork, add(2)), 7);
});

test("an endless run holds up no other session, and an abort leaves the state as it was", async () => {
  const session = await accumulator();
  await session.run(add(5));
  const [running, waiting] = [new AbortController(), new AbortController()];
  const first = session.run(add(1, FOREVER), { signal: running.signal });
  const second = session.run(add(1), { signal: waiting.signal });
  assert.equal(await total(resident, { x: tensor([4]) }), 8);
  waiting.abort("second");
  await assert.rejects(second, (reason) => reason === "second");
  running.abort("first");
  await assert.rejects(first, (reason) => reason === "first");
  assert.equal(await total(session, add(1)), 6);

  const stateless = await accumulator({});
  const sum = tensor([1]);
  const options = { signal: AbortSignal.timeout(5), keepOnDevice: ["y"] };
  await assert.rejects(stateless.run({ ...add(1, FOREVER), sum }, options), {
    name: "TimeoutError",
  });
  assert.equal(await total(stateless, { ...add(1), sum }), 2);
});

test("a copied graph serves its named values, and is inspected and profiled", async () => {
  const body = (b, { x }) => {
    b.named("aside", b.neg(x));
    return { y: b.exp(b.named("hidden", b.mul(x, 2))) };
  };
  const session = await sessionOf({ x: floats(null) }, body, { worker });
  const x = tensor([3]);
  assert.deepEqual(await session.run({ x }, { outputs: ["hidden", "aside"] }), {
    hidden: tensor([6]),
    aside: tensor([-3]),
  });
  assert.deepEqual(await session.run({ hidden: tensor([0]) }), { y: tensor([1]) });
  assert.deepEqual((await session.inspect({ x })).get("hidden"), tensor([6]));
  const profile = await session.profile({ x });
  assert.ok(profile.steps.length > 0);
  assert.equal(JSON.parse(profile.toTrace()).traceEvents.length, profile.steps.length);
});

test("a profile sees inside branches and loops", () => assertNestedProfile({ worker }));

test("a kept output stays in the worker, feeds its sessions, and outlives its own", async () => {
  const [session, local] = [await doubler(), await doubler({})];
  const keep = { keepOnDevice: ["y"] };
  const { y } = await session.run({ x: tensor([1, 2]) }, keep);
  session.dispose();
  assert.ok(y instanceof DeviceTensor);
  assert.deepEqual([y.dtype, y.shape, await y.read()], ["float32", [2], tensor([2, 4])]);
  await assert.rejects(local.run({ x: y }), failure("unsupported", /"x"/, /read/));
  assert.throws(() => y.gpuBuffer, failure("unsupported"));
  const pending = resident.run({ x: y });
  y.dispose();
  assert.deepEqual((await pending).y, tensor([4, 8]));
  await assert.rejects(resident.run({ x: y }), failure("disposed", /"x"/));

  const here = (await local.run({ x: tensor([5]) }, keep)).y;
  assert.equal(await total(resident, { x: here }), 20);
  here.dispose();
  await assert.rejects(resident.run({ x: here }), failure("disposed", /"x"/));
});

test("runSync, variables and JavaScript operators are refused", async () => {
  assert.throws(() => resident.runSync({}), failure("unsupported", /runSync/));
  const specs = { x: floats(1) };
  const variable = new Variable(ones([1]));
  const assigns = (b, { x }) => {
    b.assign(variable, x);
    return { y: b.neg(x) };
  };
  for (const body of [(b, { x }) => ({ y: b.add(x, variable) }), assigns]) {
    await assert.rejects(sessionOf(specs, body, { worker }), failure("unsupported", /variables/));
  }

  const unregister = registerOp("Add", { infer: ([a]) => [a], run: ([a]) => [a] });
  const custom = graphOf(specs, (b, { x }) => ({ y: b.op("Add", [x, x])[0] }));
  await assert.rejects(create(plain), failure("unsupported", /Add/, /JavaScript/));
  unregister();
  await assert.rejects(create(custom), failure("unsupported", /Add/));
  assert.equal(await total(await create(plain), { x: tensor([[1, 2]]) }), 11);
});

test("shutdown ends the worker, and what was waiting for it", async () => {
  const session = await accumulator();
  const endless = assert.rejects(session.run(add(1, FOREVER)), failure("disposed"));
  await shutdown();
  assert.ok(threads.every(hasEnded));
  await endless;
  await assert.rejects(resident.run({}), failure("disposed"));
  resident.dispose();
  await init({ ...initOptions, threads: 1 });
});

test("the worker ends with the last thing in it, and with an aborted load", async () => {
  const ended = () => new Promise((resolve) => threads.at(-1).on("exit", resolve));
  const session = await doubler();
  session.dispose();
  await ended();

  const controller = new AbortController();
  const state = () => controller.abort("late") ?? {};
  await assert.rejects(
    create(plain, { signal: controller.signal, state }),
    (why) => why === "late",
  );
  await ended();
});

test("a worker that dies fails its calls, and the next session gets another", async () => {
  const session = await accumulator();
  const endless = session.run(add(1, FOREVER));
  threads.at(-1).terminate();
  await assert.rejects(endless, failure("internal", /worker died/));
  await assert.rejects(session.run(add(1)), failure("internal", /worker died/));

  process.once("worker", (thread) => thread.terminate());
  await assert.rejects(doubler(), failure("load-failed", /could not start the worker/));
  assert.equal(await total(await doubler(), { x: tensor([1]) }), 2);
});

test("Node waits for a run, but not for an idle worker, which needs no engine on this side", () => {
  const script = `
    import { memory, Session, tensor } from "heddle";
    const session = await Session.create(process.argv[1], { worker: true });
    globalThis.kept = session;
    session.run({ x: tensor([[1, 2]]) }).then(({ y }) => console.log(...y.data, memory().heapBytes));`;
  const args = ["--input-type=module", "--eval", script, path("plain")];
  const options = { encoding: "utf8", timeout: 60_000, cwd: new URL(".", import.meta.url) };
  assert.equal(execFileSync(process.execPath, args, options), "11 22 0\n");
});
