// A session of a source takes its large weights from the files to the GPU piece by piece. Results
// are held against the CPU's, which loads every weight whole and computes the nodes as written.

import assert from "node:assert/strict";
import { mkdtempSync, openAsBlob, rmSync, truncateSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, beforeEach, describe, it } from "node:test";
import { init, memory, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { gpu, skip } from "../support/gpu.mjs";
import { devicesOf, graphFor, onGpu } from "../support/gpu-sessions.mjs";
import { failure, watchMemory } from "../support/helpers.mjs";
import { externalTensor, FLOAT, model, node, typed } from "../support/protos.mjs";

const MIB = 2 ** 20;
const folder = mkdtempSync(join(tmpdir(), "heddle-"));
after(() => rmSync(folder, { recursive: true }));

const ints = (...numbers) => tensor(BigInt64Array.from(numbers, BigInt));

let seed = 1;

/** Weights of either sign from 1/128 to 1/32, which are far quicker to make than randn's. */
function halves(...shape) {
  const bits = new Uint16Array(shape.reduce((a, b) => a * b));
  for (let i = 0; i < bits.length; i++) {
    seed = (Math.imul(seed, 1664525) + 1013904223) | 0;
    bits[i] = ((seed >>> 16) & 0x87ff) | 0x2000;
  }
  return tensor(bits, shape, "float16");
}

async function restart() {
  await shutdown();
  await init({ gpu });
}

/** Writes the model that `body` builds, and gives its path and the CPU's results for `feeds`. */
async function writeModel(feeds, body) {
  const graph = graphFor(feeds, body);
  const path = join(folder, "model.onnx");
  writeFileSync(path, await graph.toOnnx());
  const expected = (await Session.create(graph, { optimize: false })).runSync(feeds);
  await restart();
  return { path, expected };
}

/** Also requires that the session, and a fork of it, run without the file. */
async function check(feeds, body, options = {}) {
  const { path, expected } = await writeModel(feeds, body);
  const session = await Session.create(path, { ...onGpu, ...options });
  const loaded = memory();
  truncateSync(path);
  for (const each of [session, await session.fork()]) {
    assertSameResults(await each.run(feeds), expected, 2e-3);
  }
  return { session, ...loaded };
}

/** Calls `observe` with the arguments of each call of a method, until the test ends. */
function spyOn(t, prototype, name, observe) {
  const original = prototype[name];
  t.mock.method(prototype, name, function (...args) {
    observe(...args);
    return original.apply(this, args);
  });
}

/** Gives a list that holds, from now on, the bytes that are uploaded between two waits. */
function watchTurns(t) {
  const turns = [0];
  spyOn(t, GPUQueue.prototype, "writeBuffer", (_buffer, _offset, data, _start, size) => {
    turns[0] += size ?? data.byteLength;
  });
  spyOn(t, GPUBuffer.prototype, "mapAsync", () => turns.unshift(0));
  return turns;
}

/** A turn ends at 32 MiB, which its last piece of up to 16 MiB may overshoot. */
function assertShortTurns(turns) {
  assert.ok(turns.length > 2 && Math.max(...turns) < 48 * MIB, `turns of ${turns} bytes`);
}

/** Sixteen products by float32 matrices of 8 MiB, which overlap in one external file. */
function writeExternalModel() {
  const [layers, depth, width] = [16, 512, 4096];
  const weights = randn([depth * width + layers]).data;
  const data = join(folder, "weights.bin");
  writeFileSync(data, weights);
  const each = (make) => Array.from({ length: layers }, (_, i) => make(i));
  const parts = {
    inputs: typed("x", FLOAT, [1, depth]),
    initializers: each((i) =>
      externalTensor(`w${i}`, [depth, width], { location: "weights.bin", offset: `${4 * i}` }),
    ),
    nodes: each((i) => node("MatMul", ["x", `w${i}`], [`y${i}`])),
    outputs: each((i) => `y${i}`),
  };
  const path = join(folder, "external.onnx");
  writeFileSync(path, model(parts));
  // This picks the last row of each matrix.
  const feeds = { x: tensor([Array.from({ length: depth }, (_, i) => Number(i === depth - 1))]) };
  const lastRow = (i) => tensor(weights.slice((depth - 1) * width + i).slice(0, width), [1, width]);
  return { path, data, feeds, expected: Object.fromEntries(each((i) => [`y${i}`, lastRow(i)])) };
}

describe("a model that is larger than the heap", { skip }, () => {
  beforeEach(restart);
  after(shutdown);

  it("loads from a path or a Blob, and stays float16", async () => {
    const feeds = { ids: ints(0, 9000, -1) };
    const { path, expected } = await writeModel(feeds, (b, { ids }) => {
      const table = b.constant(halves(12001, 1024));
      let x = b.gather(table, ids);
      for (let layer = 0; layer < 12; layer++) {
        x = b.matmul(b.tanh(b.matmul(x, halves(1024, 2048))), halves(2048, 1024));
        x = b.layerNorm(x);
      }
      return { y: b.matmul(x, b.transpose(table)) };
    });
    for (const source of [path, await openAsBlob(path)]) {
      await restart();
      const session = await Session.create(source, onGpu);
      // The layers have 96 MiB, and the table, which is there once, 23.4 MiB.
      assert.ok(memory().gpuBytes < 121 * MIB, `${memory().gpuBytes} bytes on the GPU`);
      assert.ok(memory().heapBytes < 64 * MIB, `a heap of ${memory().heapBytes} bytes`);
      assertSameResults(await session.run(feeds), expected, 1e-2);
    }
  });

  it("has a weight that is laid out in several steps, and is never whole", async () => {
    const { heapBytes } = await check({ x: randn([1, 4100], "float16") }, (b, { x }) => {
      const rows = () => b.reshape(halves(6000, 4099), [6000, 1, 4099]);
      const interleaved = b.reshape(b.concat([rows(), rows()], 1), [12000, 4099]);
      return { y: b.matmul(x, b.transpose(b.op("Pad", [interleaved, ints(0, 0, 32, 1)])[0])) };
    });
    // The weight has 94 MiB.
    assert.ok(heapBytes < 90 * MIB, `a heap of ${heapBytes} bytes`);
  });

  it("waits for the GPU as it uploads the weights of a branch", async (t) => {
    const feeds = { x: randn([1, 1024], "float16"), flag: tensor(true) };
    const { path, expected } = await writeModel(feeds, (b, { x, flag }) => {
      const branch = () => [b.matmul(x, halves(1024, 24 << 10))];
      return { y: b.cond(flag, branch, branch)[0] };
    });
    const turns = watchTurns(t);
    const session = await Session.create(path, onGpu);
    assertShortTurns(turns);
    assertSameResults(await session.run(feeds), expected, 2e-3);
  });

  it("loads from external data, and waits for the GPU as it goes", async (t) => {
    const { path, feeds, expected } = writeExternalModel();
    const turns = watchTurns(t);
    const session = await Session.create(path, onGpu);
    assertShortTurns(turns);
    assert.ok(memory().heapBytes < 32 * MIB, `a heap of ${memory().heapBytes} bytes`);
    assertSameResults(await session.run(feeds), expected);
  });

  const interruptions = {
    "an abort": ({ controller }) => {
      controller.abort(new Error("enough"));
      return /enough/;
    },
    "a file that is cut short": ({ data }) => {
      truncateSync(data, 1000);
      return failure("load-failed", /weights\.bin.*ended early/);
    },
    "an error of the GPU": ({ t }) => {
      const { mock } = t.mock.method(GPUDevice.prototype, "popErrorScope");
      mock.mockImplementationOnce(async function () {
        mock.restore();
        await this.popErrorScope();
        return { message: "the heap is full" };
      });
      return failure("out-of-memory", /the heap is full/);
    },
  };
  for (const [name, interrupt] of Object.entries(interruptions)) {
    it(`leaves nothing behind after ${name} half-way`, async (t) => {
      const { path, data } = writeExternalModel();
      (await Session.create(path, onGpu)).dispose();
      const expectNoGrowth = watchMemory(4096);
      const controller = new AbortController();
      let [writes, isExpected] = [0, undefined];
      spyOn(t, GPUQueue.prototype, "writeBuffer", () => {
        if (++writes === 7) isExpected = interrupt({ t, controller, data });
      });
      const loading = Session.create(path, { ...onGpu, signal: controller.signal });
      await loading.catch(() => {});
      await assert.rejects(loading, isExpected);
      assert.equal(memory().gpuBytes, 0);
      expectNoGrowth();

      const again = writeExternalModel();
      const session = await Session.create(again.path, onGpu);
      assertSameResults(await session.run(again.feeds), again.expected);
    });
  }
});

describe("weights that stay in their file", { skip }, () => {
  beforeEach(restart);
  after(shutdown);

  const pad = (b, ...operands) => b.op("Pad", operands)[0];
  const cut = (b, x, ...lists) => b.op("Slice", [x, ...lists.map((list) => ints(...list))])[0];
  /** Each makes a matrix of 256 rows out of large constants, and none of it is rounded. */
  const layouts = {
    "a filter's Transpose and Reshape": (b) =>
      b.reshape(b.transpose(halves(50, 64, 2, 6), { permutation: [2, 3, 1, 0] }), [256, 150]),
    "Concat of columns": (b) => b.concat([halves(256, 131), halves(256, 200)], -1),
    "Concat of rows, a few of them small": (b) => b.concat([halves(255, 131), halves(1, 131)], 0),
    interleaving: (b) => {
      const column = () => b.op("Unsqueeze", [halves(256, 131), ints(2)])[0];
      return b.reshape(b.concat([column(), column()], 2), [256, 262]);
    },
    Split: (b) => b.split(halves(256, 300), [100, 130, 70], { axis: 1 })[1],
    "Slice from the end": (b) => cut(b, halves(300, 200), [-150, 44], [2 ** 40, 999], [-1, 0]),
    "Slice without axes": (b) => cut(b, halves(300, 200), [-1000], [256]),
    "Slice in steps": (b) => cut(b, halves(256, 300), [-1], [-1000], [1], [-2]),
    "Pad that also crops": (b) => pad(b, halves(250, 200), ints(2, -7, 4, 3)),
    "Pad of one axis": (b) => pad(b, halves(256, 200), ints(5, 1), null, ints(-1)),
    "Pad with a number": (b) => pad(b, halves(250, 200), ints(2, 0, 4, 3), halves(1)),
    "Casts there and back": (b) => b.cast(b.cast(halves(256, 200), "float32"), "float16"),
    "Gather, which loads them": (b) =>
      b.gather(halves(256, 200), ints(...Array(40).keys()), { axis: 1 }),
  };
  for (const [name, lay] of Object.entries(layouts)) {
    it(`are laid out by ${name}, and arrive as float16`, async () => {
      const feeds = { x: randn([3, 256], "float16") };
      const { session, gpuBytes } = await check(feeds, (b, { x }) => ({ y: b.matmul(x, lay(b)) }));
      assert.equal(Math.round(gpuBytes / (256 * session.outputs[0].shape[1])), 2);
    });
  }

  it("are computed with, in several pieces", async () => {
    await check({ x: randn([2, 2100]) }, (b, { x }) => {
      const scaled = b.mul(b.cast(halves(2101, 2100), "float32"), randn([2101, 1]));
      const joined = b.concat([b.transpose(b.add(scaled, randn([2100]))), randn([2100, 8])], 1);
      return { y: b.matmul(x, joined) };
    });
  });

  it("go through a chain that is long, and reads each link twice", async () => {
    await check({ x: randn([2, 128]) }, (b, { x }) => {
      let weights = b.neg(randn([128, 128]));
      for (let i = 0; i < 1000; i++) weights = b.max(weights, weights);
      return { y: b.matmul(x, weights) };
    });
  });

  it("stay float16 before a batch norm, which costs no step", async () => {
    const feeds = { x: randn([1, 64, 5, 5], "float16") };
    const filter = halves(128, 64, 3, 3);
    const { session, gpuBytes } = await check(feeds, (b, { x }) => {
      const [scale, bias, mean] = [1, 2, 3].map(() => randn([128], "float16"));
      const variance = b.abs(halves(128));
      const features = b.op("Conv", [x, filter])[0];
      return { y: b.relu(b.op("BatchNormalization", [features, scale, bias, mean, variance])[0]) };
    });
    assert.equal(Math.round(gpuBytes / filter.data.length), 2);
    assert.match(`${await devicesOf(session, feeds)}`, /^Upload webgpu,[\w.]*Conv webgpu$/);
  });

  it("are merged if they are equal, and not if they differ only at the end", async () => {
    const first = halves(256, 256);
    const [equal, alike] = [first.data.slice(), first.data.with(-1, 0x4000)];
    const { gpuBytes } = await check({ x: randn([2, 256], "float16") }, (b, { x }) => ({
      first: b.matmul(x, first),
      equal: b.matmul(b.neg(x), tensor(equal, first.shape, "float16")),
      alike: b.matmul(x, tensor(alike, first.shape, "float16")),
    }));
    assert.equal(gpuBytes, 2 * first.data.byteLength);
  });

  it("serve both branches of an If from one buffer, and the body of a loop", async () => {
    const [shared, looped] = [halves(256, 256), halves(256, 256)];
    const feeds = { x: randn([2, 256], "float16"), flag: tensor(true) };
    const { gpuBytes } = await check(feeds, (b, { x, flag }) => {
      const weights = b.constant(shared);
      const [chosen] = b.cond(
        flag,
        () => [b.matmul(x, weights)],
        () => [b.matmul(b.neg(x), weights)],
      );
      const [, y] = b.whileLoop(
        [tensor(0), chosen],
        (count) => b.lesser(count, 2),
        (count, last) => [b.add(count, 1), b.matmul(last, looped)],
      );
      return { y };
    });
    assert.equal(Math.round(gpuBytes / shared.data.byteLength), 2);
  });

  it("are loaded for what the CPU reads, and for an output", async () => {
    await check(
      { x: randn([2, 128], "float64"), z: randn([200, 1], "float16") },
      (b, { x, z }) => ({
        product: b.matmul(x, b.transpose(randn([128, 128], "float64"))),
        sum: b.add(x, b.reshape(randn([128, 128], "float64"), [64, 2, 128])),
        sorted: b.op("TopK", [b.add(z, halves(200, 200)), ints(3)])[0],
        weights: b.transpose(halves(200, 200)),
      }),
    );
  });

  for (const options of [{ optimize: false }, { device: "auto" }]) {
    it(`serve a session with ${JSON.stringify(options)}`, async () => {
      const body = (b, { x }) => ({ y: b.matmul(x, b.transpose(halves(300, 256))) });
      await check({ x: randn([2, 256], "float16") }, body, options);
    });
  }
});
