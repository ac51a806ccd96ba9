// The pool's life: how many threads start, and that no worker can hang a run or a program.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath, pathToFileURL } from "node:url";
import * as heddle from "heddle";
import { failure, floats, initOptions, sessionOf } from "../support/helpers.mjs";
import { restartOn, runShared } from "../support/threads.mjs";

const { init, ones, shutdown } = heddle;
const dist = fileURLToPath(new URL("../../../dist", import.meta.url));

/** Gives a function that squares a matrix of ones, large enough to share, and checks the result. */
async function squarer({ GraphBuilder, Session, ones }) {
  const b = new GraphBuilder();
  const x = b.input("x", floats(256, 256));
  const session = await Session.create(b.build({ y: b.matmul(x, x) }));
  return () => assert.ok(session.runSync({ x: ones([256, 256]) }).y.data.every((y) => y === 256));
}

/** A copy of the package on two threads, whose workers run this script in place of their own. */
async function withWorkerScript(t, script) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-"));
  cpSync(dist, folder, { recursive: true });
  writeFileSync(join(folder, "package.json"), '{ "type": "module" }');
  writeFileSync(join(folder, "node-worker.js"), script);
  const copy = await import(pathToFileURL(join(folder, "node.js")));
  t.after(() => copy.shutdown().then(() => rmSync(folder, { recursive: true })));
  await copy.init({ ...initOptions, threads: 2 });
  return copy;
}

test("an integer division by zero is an error, however large the tensors", async () => {
  await restartOn(2);
  const spec = { dtype: "int32", shape: [1 << 20] };
  const [x, y] = [ones(spec.shape, "int32"), ones(spec.shape, "int32")];
  y.data[y.size - 1] = 0;
  const session = await sessionOf({ x: spec, y: spec }, (b, { x, y }) => ({ z: b.div(x, y) }));
  await assert.rejects(session.run({ x, y }), failure("invalid-argument", /division by zero/));
  assert.equal((await session.run({ x, y: x })).z.data[0], 1);
});

test("the number of threads decides the binary", async () => {
  for (const [asked, expected] of [
    [1, 1],
    [3, 3],
    [undefined, Math.min(availableParallelism(), 8)],
  ]) {
    await shutdown();
    const names = [];
    const wasm = (name) => join(dist, names[names.push(name) - 1]);
    const { simd, threads, notes } = await init({ ...initOptions, threads: asked, wasm });
    assert.deepEqual([threads, notes], [expected, []]);
    assert.deepEqual(names, [`heddle-${simd}${expected > 1 ? "-threads" : ""}.wasm`]);
  }
  await assert.rejects(init({ threads: 0 }), failure("invalid-argument", /threads/));
});

test("a binary of the other kind still runs, on one thread", async () => {
  const { simd } = await init();
  for (const [threads, suffix, note] of [
    [2, "", /one thread: the wasm option did not give heddle-\w+-threads\.wasm/],
    [1, "-threads", /^$/],
  ]) {
    await shutdown();
    const wasm = readFileSync(join(dist, `heddle-${simd}${suffix}.wasm`));
    const started = await init({ ...initOptions, threads, wasm });
    assert.equal(started.threads, 1);
    assert.match(started.notes.join(), note);
    (await squarer(heddle))();
  }
});

test("idle workers sleep, wake for the next run, and end at shutdown", async (t) => {
  await shutdown();
  let living = 0;
  const count = (worker) => {
    living++;
    worker.on("exit", () => living--);
  };
  process.on("worker", count);
  t.after(() => process.off("worker", count));
  await restartOn(3);
  const square = await squarer(heddle);
  await runShared(square);

  // The compiler's threads may be busy for a while, but a worker that spins would be for good.
  let microseconds = Number.POSITIVE_INFINITY;
  for (let attempt = 0; attempt < 100 && microseconds > 5000; attempt++) {
    const before = process.cpuUsage();
    await setTimeout(100);
    const { user, system } = process.cpuUsage(before);
    microseconds = user + system;
  }
  assert.ok(microseconds <= 5000, "the process never came to rest");

  await runShared(square);
  assert.equal(living, 2);
  await shutdown();
  assert.equal(living, 0);
});

test("a program ends without shutdown, whether or not its workers have started", () => {
  for (const wait of [0, 300]) {
    const program = `
      import { init } from "heddle";
      const { threads } = await init({ ...${JSON.stringify(initOptions)}, threads: 3 });
      await new Promise((resolve) => setTimeout(resolve, ${wait}));
      console.log(threads, (await init()).notes.length);`;
    const options = { cwd: dist, encoding: "utf8", timeout: 60_000, env: {} };
    const printed = execFileSync(process.execPath, ["--input-type=module", "-e", program], options);
    assert.equal(printed, "3 0\n");
  }
});

test("a worker that never starts holds nothing up", async (t) => {
  const sleep = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)";
  (await squarer(await withWorkerScript(t, sleep)))();
});

test("a worker that fails to start is reported, and runs go on", async (t) => {
  const copy = await withWorkerScript(t, 'throw new Error("no luck")');
  while ((await copy.init()).threads > 1) await setTimeout(10);
  assert.deepEqual((await copy.init()).notes, ["a worker failed: no luck"]);
  (await squarer(copy))();
});

test("a trap in a worker fails the run, rather than hang it", async (t) => {
  const stackOutsideMemory = `
    import { parentPort } from "node:worker_threads";
    import { work } from "./pool-worker.js";
    parentPort.once("message", (assignment) => work({ ...assignment, stackTop: 2 ** 31 }));`;
  const square = await squarer(await withWorkerScript(t, stackOutsideMemory));
  const repeat = async () => {
    for (let runs = 0; runs < 3000; runs++) await setTimeout(10, square());
  };
  await assert.rejects(repeat, { code: "internal" });
});

test("an abort stops a shared step, and the next run is whole", async () => {
  await restartOn(3);
  const session = await sessionOf({ x: floats("n", "n") }, (b, { x }) => ({ y: b.matmul(x, x) }));
  const run = async (n, signal) => (await session.run({ x: ones([n, n]) }, { signal })).y.data;
  await runShared(() => run(256));
  await assert.rejects(run(4096, AbortSignal.timeout(50)), { name: "TimeoutError" });
  assert.ok((await run(700, new AbortController().signal)).every((y) => y === 700));
});

test("workers reach the memory that the heap has just gained", async () => {
  await restartOn(3);
  const session = await sessionOf({ x: floats("n") }, (b, { x }) => ({ y: b.concat([x, x], 0) }));
  await runShared(() => session.runSync({ x: ones([2 ** 18]) }));
  for (let length = 2 ** 20; length < 2 ** 24; length = Math.round(length * 1.5)) {
    assert.ok(!session.runSync({ x: ones([length]) }).y.data.includes(0));
  }
});
