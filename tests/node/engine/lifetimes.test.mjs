// An object, the engine or a buffer that goes away too early leaves the right answer or an error.

import assert from "node:assert/strict";
import { after, describe, test } from "node:test";
import { setImmediate } from "node:timers/promises";
import {
  GraphBuilder,
  init,
  loadOnnx,
  memory,
  registerOp,
  Session,
  shutdown,
  tensor,
  Variable,
  VariableStore,
} from "heddle";
import * as nn from "heddle/nn";
import { InferenceSession } from "heddle/ort";
import { gpu, skip } from "../support/gpu.mjs";
import {
  expectRefusal,
  failure,
  floats,
  graphOf,
  sessionOf,
  watchMemory,
} from "../support/helpers.mjs";
import { restart, testOnce } from "../support/restart.mjs";
import { STEPS, Tour, takeTour } from "../support/tour.mjs";

after(shutdown);

const doubling = [{ x: floats("n") }, (b, { x }) => ({ y: b.mul(x, 2) })];
const file = await graphOf(...doubling).toOnnx();

const rightOrRefused = (promise, expected) =>
  promise.then((actual) => assert.deepEqual(actual, expected), expectRefusal);

describe("every step of a tour", () => {
  // These steps make objects from nothing, or from a file, so they have nothing to lose.
  const needsNothing =
    /^(register|build a part|make a (builder|variable|module|network)|load$|pass)|a file$/;
  const endings = {
    dispose: (tour) => tour.dispose(),
    "shutdown and init": () => restart(),
  };
  for (const [name, end] of Object.entries(endings)) {
    test(`is refused after ${name}`, async () => {
      const tour = new Tour();
      for (const [, take] of STEPS) await take(tour);
      await end(tour);
      // Making a trainer needs no engine.
      const isMoot = (step) =>
        needsNothing.test(step) || (end !== endings.dispose && /^make/.test(step));
      for (const [step, take] of STEPS.filter(([step]) => !isMoot(step))) {
        await assert.rejects(async () => take(tour), failure("disposed"), step);
      }
      tour.dispose();
      tour.unregister();
      await takeTour(new Tour());
    });
  }

  /** For each asynchronous step, takes a tour that far, and calls `end` while the step is under way. */
  async function interruptEachStep(end) {
    for (let passed = 0, isLast = false; !isLast; passed++) {
      const tour = new Tour();
      let count = 0;
      for (const [i, [, take]] of STEPS.entries()) {
        isLast = i === STEPS.length - 1;
        const outcome = take(tour);
        if (outcome instanceof Promise && count++ === passed) {
          await Promise.all([outcome.catch(expectRefusal), end(tour)]);
          break;
        }
        await outcome;
      }
      tour.dispose();
      tour.unregister();
    }
  }

  testOnce("survives a dispose while it is under way", async () => {
    await takeTour(new Tour());
    const expectNoLeak = watchMemory();
    await interruptEachStep((tour) => tour.dispose());
    await setImmediate();
    expectNoLeak();
  });

  testOnce("survives a shutdown while it is under way", () => interruptEachStep(() => restart()));
});

/** Counts to its input in a loop, so a run takes as long as is asked. */
const counter = (options) =>
  sessionOf(
    { n: floats() },
    (b, { n }) => ({
      y: b.whileLoop(
        [0],
        (i) => b.lesser(i, n),
        (i) => [b.add(i, 1)],
      )[0],
    }),
    options,
  );

for (const [where, options, steps] of [
  ["on the CPU", {}, 200_000],
  ["in a worker", { worker: true }, 200_000],
  ["on a GPU", { device: "webgpu" }, 5],
]) {
  describe(`long and queued runs ${where}`, { skip: options.device && skip }, () => {
    async function begin() {
      await init({ gpu });
      const session = await counter(options);
      const { signal } = new AbortController();
      const runs = [steps, 2, 3].map(
        async (n) => (await session.run({ n: tensor(n) }, { signal })).y,
      );
      await setImmediate();
      return { session, runs };
    }

    test("finish after dispose", async () => {
      const { session, runs } = await begin();
      session.dispose();
      assert.deepEqual(
        await Promise.all(runs),
        [steps, 2, 3].map((n) => tensor(n)),
      );
      await assert.rejects(session.run({ n: tensor(1) }), failure("disposed"));
    });

    test("end at shutdown, and leave the next engine alone", async () => {
      const { session, runs } = await begin();
      const outcomes = [steps, 2, 3].map((n, i) => rightOrRefused(runs[i], tensor(n)));
      await restart();
      await init({ gpu });
      const next = await counter(options);
      await Promise.all(outcomes);
      await assert.rejects(session.run({ n: tensor(1) }), failure("disposed"));
      session.dispose();
      assert.deepEqual((await next.run({ n: tensor(4) })).y, tensor(4));
      next.dispose();
    });
  });
}

describe("a buffer", () => {
  const resizable = (bytes, Buffer = ArrayBuffer) => new Buffer(bytes, { maxByteLength: 2 ** 20 });
  const filled = (array) => tensor(array.fill(1));
  /** For each, a tensor of four ones and what spoils it. */
  const FATES = {
    "is detached": [
      () => filled(new Float32Array(4)),
      ({ data }) => data.length > 0 && structuredClone(data.buffer, { transfer: [data.buffer] }),
    ],
    "shrinks under a view": [
      () => filled(new Float32Array(resizable(16), 0, 4)),
      ({ data }) => data.buffer.resize(8),
    ],
    "shrinks with its view": [
      () => filled(new Float32Array(resizable(16))),
      ({ data }) => data.buffer.resize(8),
    ],
    "grows with its view": [
      () => filled(new Float32Array(resizable(16, SharedArrayBuffer))),
      ({ data }) => data.buffer.grow(2 ** 20),
    ],
    "gets a shape that only multiplies to its length": [
      () => filled(new Float32Array(4)),
      ({ shape }) => shape.splice(0, 2, 0.5, 8),
    ],
  };

  const withAll = async (resources, use) => {
    try {
      return await use(...resources);
    } finally {
      for (const resource of resources) resource.dispose();
    }
  };
  const training = (use) => {
    const options = { loss: nn.mseLoss, optimizer: new nn.SGD({ lr: 0 }) };
    const module = new nn.Sequential(new nn.ReLU());
    module.weight = new Variable(tensor(1));
    module.forward = (b, x) => b.mul(x, module.weight);
    return withAll([new nn.Trainer(module, options), module], use);
  };
  const half = async ({ y }) => tensor(y.data.map((value) => value / 2));
  const zeros = tensor([0, 0, 0, 0]);
  let worker;

  /** Each gives a function that reads the tensor when it is called, and gives its elements back. */
  const READERS = {
    async run(x) {
      const session = await sessionOf(...doubling);
      session.run({ x: zeros }, { signal: new AbortController().signal });
      return () => withAll([session], () => session.run({ x }).then(half));
    },
    async worker(x) {
      worker ??= await Session.create(file, { worker: true });
      return () => worker.run({ x }).then(half);
    },
    evaluate: (x) => () =>
      withAll(
        [new GraphBuilder()],
        async (b) => (await b.evaluate([b.input("x", floats(4))], { x }))[0],
      ),
    constant: (x) => () => withAll([new GraphBuilder()], async (b) => (await b.evaluate([x]))[0]),
    variable: (x) => () => withAll([new Variable(x)], (variable) => variable.read()),
    module: (x) => () => withAll([new nn.ReLU()], (module) => module.run(x)),
    step: (x) => () =>
      training(async (trainer) => {
        const [, loss] = await Promise.all([trainer.step(zeros, zeros), trainer.step(x, zeros)]);
        return tensor([loss, loss, loss, loss]);
      }),
    toArray: (x) => async () => tensor(x.toArray()),
  };

  test("that another thread grows between the check and the copy is read as it was", async () => {
    const x = filled(new Float32Array(resizable(16, SharedArrayBuffer)));
    // The size is read once for the check and once for the copy, so this stands in for the thread.
    let reads = 0;
    const get = () => {
      if (++reads === 2) x.data.buffer.grow(2 ** 20);
      return 4;
    };
    Object.defineProperty(x.shape, 0, { get });
    const { y } = await withAll([await sessionOf(...doubling)], (session) => session.run({ x }));
    assert.deepEqual([x.data.length, y.toArray()], [2 ** 18, [2, 2, 2, 2]]);
  });

  for (const [fate, [make, spoil]] of Object.entries(FATES)) {
    test(`that ${fate} is refused before a call, and harmless after it`, async () => {
      for (const [name, reader] of Object.entries(READERS)) {
        const [early, late] = [make(), make()];
        const [readEarly, readLate] = [await reader(early), await reader(late)];
        spoil(early);
        await assert.rejects(async () => readEarly(), expectRefusal, name);
        const result = readLate();
        spoil(late);
        assert.deepEqual(await result, tensor([1, 1, 1, 1]), name);
      }
    });

    test(`that ${fate} in a getter or a callback is refused, or was read before`, async (t) => {
      const specs = { x: floats(4), y: floats(4) };
      const session = await sessionOf(specs, (b, { x, y }) => ({ sum: b.add(x, y) }));
      const spoiling = (victim, result) => ({
        get() {
          spoil(victim);
          return result;
        },
        enumerable: true,
      });
      const [first, second] = [make(), make()];
      const readBefore = Object.defineProperty({ x: first }, "y", spoiling(first, make()));
      assert.deepEqual(session.runSync(readBefore).sum, tensor([2, 2, 2, 2]));
      const readAfter = Object.defineProperties(
        {},
        { x: spoiling(second, make()), y: { value: second, enumerable: true } },
      );
      assert.throws(() => session.runSync(readAfter), expectRefusal);

      const run = () => {
        const result = make();
        spoil(result);
        return [result];
      };
      t.after(registerOp("Spoilt", { infer: (inputs) => inputs, run }));
      await assert.rejects(
        withAll([new GraphBuilder()], (b) => b.evaluate(b.op("Spoilt", [zeros]))),
        expectRefusal,
      );

      const data = make();
      const options = { batchSize: 1, onProgress: () => spoil(data) };
      await assert.rejects(
        training((trainer) => trainer.fit(data, zeros, options)),
        expectRefusal,
      );
    });
  }

  test("whose tensor gives other data at each look is copied as it was checked", async () => {
    const session = await sessionOf(...doubling);
    const looks = [new Float32Array([1, 2]), new Float32Array(2 ** 16).fill(9)];
    const x = Object.defineProperty(tensor([0, 0]), "data", { get: () => looks.shift() });
    assert.deepEqual(session.runSync({ x }).y, tensor([2, 4]));
  });

  test("that is detached is refused as a checkpoint, and as pixels", async () => {
    const detached = (wrap) => {
      const buffer = new ArrayBuffer(16);
      const wrapped = wrap(buffer);
      structuredClone(buffer, { transfer: [buffer] });
      return wrapped;
    };
    await training(async (trainer, module) => {
      for (const owner of [new VariableStore(), module, trainer]) {
        for (const wrap of [(it) => it, (it) => new Uint8Array(it), (it) => new DataView(it)])
          await assert.rejects(owner.load(detached(wrap)), failure("load-failed", /checkpoint/));
      }
    });
    const pixels = detached((it) => new Uint8ClampedArray(it));
    assert.throws(() => tensor(pixels, [2, 2, 4]), failure("shape-mismatch", /16, not 0/));
    assert.deepEqual(tensor(pixels), tensor(new Uint8Array(0)));
  });

  test("that ends before the range of a model in it is refused", async () => {
    const opening = InferenceSession.create(file.slice().buffer, 1, file.length);
    await assert.rejects(opening, failure("load-failed", /range/));
  });

  test("of a model that is detached or shrinks during the load is refused", async () => {
    for (const spoil of [(it) => it.resize(9), (it) => structuredClone(it, { transfer: [it] })]) {
      for (const load of [
        loadOnnx,
        (...args) => Session.create(args[0], { ...args[1], worker: true }),
      ]) {
        const bytes = new Uint8Array(resizable(file.length));
        bytes.set(file);
        await assert.rejects(
          load(bytes, { onProgress: () => spoil(bytes.buffer) }),
          failure("load-failed"),
        );
      }
    }
  });
});

describe("a trap", () => {
  /** Starts a new engine, and gives a function that makes one call into it trap. */
  async function restartWithTrap(t, threads) {
    const instantiate = t.mock.method(WebAssembly, "instantiate");
    await restart(threads);
    const { exports } = await instantiate.mock.calls[0].result;
    const table = Object.values(exports).find((item) => item instanceof WebAssembly.Table);
    // The engine calls its functions through this table, which is empty for the length of the call.
    return () => {
      const entries = Array.from({ length: table.length }, (_, i) => table.get(i));
      for (const i of entries.keys()) table.set(i, null);
      try {
        memory();
      } finally {
        for (const [i, entry] of entries.entries()) table.set(i, entry);
      }
    };
  }
  const crashed = (error) =>
    failure("internal", /shutdown/)(error) && error.cause instanceof WebAssembly.RuntimeError;

  for (const threads of [1, 2]) {
    test(`is internal until shutdown, on ${threads} threads`, async (t) => {
      const trap = await restartWithTrap(t, threads);
      const unregister = registerOp("Idle", { expand: (_, inputs) => inputs });
      const session = await sessionOf(...doubling);
      assert.throws(trap, crashed);
      assert.throws(() => session.runSync({ x: tensor([1]) }), crashed);
      assert.throws(() => new GraphBuilder(), crashed);
      await assert.rejects(Session.create(file), crashed);
      assert.throws(memory, crashed);
      session.dispose();
      unregister();
      await restart(threads);
      await takeTour(new Tour());
    });
  }

  test("inside a callback fails the outer call too, even if the callback catches it", async (t) => {
    const trap = await restartWithTrap(t, 1);
    const run = (tensors) => {
      assert.throws(trap, crashed);
      return tensors;
    };
    t.after(registerOp("Traps", { infer: (specs) => specs, run }));
    const session = await sessionOf({ x: floats(1) }, (b, { x }) => ({ y: b.op("Traps", [x])[0] }));
    await assert.rejects(session.run({ x: tensor([1]) }), crashed);
    await restart();
    assert.deepEqual((await Session.create(file)).runSync({ x: tensor([1]) }).y, tensor([2]));
  });
});
