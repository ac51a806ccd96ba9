// What each kind of weight becomes, and what that costs without calibration.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { init, loadOnnx, quantize, Session, shutdown, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { fileOf, open, PROMPT } from "../generate/models.mjs";
import { gpu, skip as withoutGpu } from "../support/gpu.mjs";
import { devicesOf, onGpu } from "../support/gpu-sessions.mjs";
import { floats, graphOf, initOptions } from "../support/helpers.mjs";
import { assertClose } from "../support/numbers.mjs";
import {
  chain,
  convolutional,
  normal,
  operatorsOf,
  outputOf,
  relativeError,
  shrink,
  weight,
} from "./models.mjs";

await shutdown();
await init({ ...initOptions, gpu });

/** The error of one product by normally distributed weights, and the bits for each weight. */
const COSTS = { float16: [4e-4, 16], int8: [0.012, 9], int4: [0.09, 4.8] };
const ids = (...values) => tensor(values, [values.length], "int64");
const bitsOf = (graph) => graph.nodes.flatMap(({ attributes }) => attributes.bits ?? []);

for (const [to, [mostError, mostBits]] of Object.entries(COSTS)) {
  describe(`to ${to}`, () => {
    it("shrinks a product, and keeps the inputs and outputs", async () => {
      const original = chain(normal([256, 45]));
      const { graph, stats, error } = await shrink(original, { to }, { x: normal([9, 256]) });
      assert.ok(error > 0 && error < mostError, `${error}`);
      assert.equal(stats.bytesBefore, 256 * 45 * 4);
      assert.ok(stats.bytesAfter <= (256 * 45 * mostBits) / 8, `${stats.bytesAfter}`);
      assert.deepEqual([stats.skipped, stats.errors], [[], undefined]);
      assert.deepEqual([graph.inputs, graph.outputs], [original.inputs, original.outputs]);
    });

    it("takes every form of Gemm, at a depth that fills no block", async () => {
      for (const [transA, transB] of [
        [0, 1],
        [1, 0],
      ]) {
        const x = normal(transA ? [75, 6] : [6, 75]);
        const original = graphOf({ x: floats(...x.shape) }, (b, { x }) => {
          const operands = [
            x,
            b.constant(normal(transB ? [21, 75] : [75, 21])),
            b.constant(normal([21])),
          ];
          return { y: b.op("Gemm", operands, { transA, transB, alpha: 0.5, beta: 3 })[0] };
        });
        const { error } = await shrink(original, { to, calibration: [{ x }] }, { x });
        assert.ok(error > 0 && error < mostError, `${error}`);
      }
    });

    it("stores a table once, whether its head is a Transpose or a copy", async () => {
      const table = normal([70, 80]);
      const copy = normal([80, 70], (_, i) => table.data[(i % 70) * 80 + Math.floor(i / 70)]);
      for (const head of [(b, w) => b.op("Transpose", [w])[0], (b) => b.constant(copy)]) {
        const original = graphOf({ ids: { dtype: "int64", shape: ["n"] } }, (b, { ids }) => {
          const w = b.constant(table);
          return { y: b.matmul(b.gather(w, ids), head(b, w)) };
        });
        const { stats, error } = await shrink(original, { to }, { ids: ids(0, 69, -3, 8) });
        assert.ok(error < 1.5 * mostError, `${error}`);
        assert.ok(stats.bytesAfter <= (70 * 96 * mostBits) / 8 + 64, `${stats.bytesAfter}`);
      }
    });

    it("reaches into branches, which share a weight as before", async () => {
      const specs = { x: floats(4, 128), flag: { dtype: "bool", shape: [] } };
      const original = graphOf(specs, (b, { x, flag }) => {
        const w = b.constant(normal([128, 128]));
        return {
          y: b.cond(
            flag,
            () => [b.matmul(x, w)],
            () => [b.matmul(b.neg(x), w)],
          )[0],
        };
      });
      for (const taken of [true, false]) {
        const feeds = { x: normal([4, 128]), flag: tensor([taken], [], "bool") };
        const { stats, error } = await shrink(original, { to }, feeds);
        assert.ok(error > 0 && error < mostError, `${error}`);
        assert.ok(stats.bytesAfter <= (128 * 128 * mostBits) / 8, `${stats.bytesAfter}`);
      }
    });

    for (const name of ["llama", "gpt2", "merged-unmasked", "genai-sliding", "float16"]) {
      it(`leaves the exported ${name} a decoder`, async (t) => {
        const { graph, stats } = await quantize(await loadOnnx(fileOf(name)), { to });
        const isSame = name === "float16" && to === "float16";
        assert.equal(stats.bytesAfter < 0.9 * stats.bytesBefore, !isSame);
        const decoder = await Decoder.create(await graph.toOnnx());
        t.after(() => decoder.dispose());
        const expected = await (await open(t, name)).decoder.logits(PROMPT);
        const error = relativeError((await decoder.logits(PROMPT)).data, expected.data);
        assert.ok(error < 8 * mostError, `${error}`);
      });
    }

    it("stays on a GPU, with the CPU's answers", { skip: withoutGpu }, async () => {
      const encoder = graphOf({ ids: { dtype: "int64", shape: ["n"] } }, (b, { ids }) => ({
        y: b.matmul(b.gather(b.constant(normal([50, 64])), ids), b.constant(normal([64, 40]))),
      }));
      const tied = graphOf({ ids: { dtype: "int64", shape: ["n"] } }, (b, { ids }) => {
        const table = b.constant(normal([50, 64]));
        return { y: b.matmul(b.gather(table, ids), b.op("Transpose", [table])[0]) };
      });
      const images = { x: normal([2, 3, 16, 16]) };
      for (const [original, feeds, calibration] of [
        [encoder, { ids: ids(3, 49, 0) }],
        [tied, { ids: ids(3, 49, 0) }],
        [convolutional(), images, [images]],
      ]) {
        const { graph } = await quantize(original, { to, calibration });
        const error = relativeError(
          await outputOf(await graph.toOnnx(), feeds, onGpu),
          await outputOf(graph, feeds),
        );
        assert.ok(error < mostError / 4, `${error}`);
        const session = await Session.create(graph, onGpu);
        const steps = await devicesOf(session, feeds).finally(() => session.dispose());
        assert.deepEqual(
          steps.filter((step) => step.endsWith(" cpu")),
          [],
        );
      }
    });
  });
}

it("float16 keeps what would overflow or vanish", async () => {
  const matrices = [1e5, 1e-8, 1].map((size) => normal([32, 32], (w) => w * size));
  const { stats, error } = await shrink(
    chain(...matrices),
    { to: "float16" },
    { x: normal([3, 32]) },
  );
  assert.deepEqual(stats.skipped, [
    { name: "w0", reason: "its values are too large for float16" },
    { name: "w1", reason: "its values are too small for float16" },
  ]);
  assert.equal(stats.bytesAfter, 32 * 32 * (4 + 4 + 2));
  assert.ok(error < 4e-4);
});

it("integers hold weights of any size, and channels of zeros", async () => {
  for (const to of ["int8", "int4"]) {
    for (const size of [1e-12, 1e-4, 1e9]) {
      const original = chain(normal([64, 40], (w, i) => (i % 40 < 9 ? 0 : w * size)));
      const { error } = await shrink(original, { to }, { x: normal([20, 64]) });
      assert.ok(error < COSTS[to][0], `${to}, ${size}: ${error}`);
    }
  }
});

it("in int8, a huge row costs the other rows nothing", async () => {
  const original = chain(normal([64, 32]));
  const feeds = { x: normal([8, 64], (x, i) => (i < 64 ? x * 1e4 : x)) };
  const { graph } = await quantize(original, { to: "int8" });
  const [actual, expected] = [await outputOf(graph, feeds), await outputOf(original, feeds)];
  assert.ok(relativeError(actual.slice(32), expected.slice(32)) < COSTS.int8[0]);
});

it("in int8, heads that a Reshape joins are rounded around zero", async () => {
  const original = graphOf({ x: floats(5, 4, 16) }, (b, { x }) => ({
    y: b.matmul(b.reshape(x, [5, 64]), b.constant(normal([64, 64]))),
  }));
  const { error } = await shrink(original, { to: "int8" }, { x: normal([5, 4, 16]) });
  assert.ok(error > 0 && error < COSTS.int8[0], `${error}`);
});

it("the rounding errors of a filter's window cancel on an even image", async () => {
  const filters = normal([32, 1, 7, 7]);
  const original = graphOf({ x: floats(1, 1, 7, 7) }, (b, { x }) => ({
    y: b.op("Conv", [x, b.constant(filters)])[0],
  }));
  const feeds = { x: normal([1, 1, 7, 7], () => 1) };
  const { graph } = await quantize(original, { to: "int8" });
  const step = Math.max(...filters.data.map(Math.abs)) / 127;
  assertClose(await outputOf(graph, feeds), await outputOf(original, feeds), step / 2);
});

it("int4 leaves the head at 8 bits, and a matrix that 4 would harm", async () => {
  const spiky = normal([256, 64], (w, i) =>
    Math.floor(i / 64) % 64 === 0 ? 15 * Math.sign(w) : w,
  );
  const original = chain(normal([64, 256]), spiky, normal([64, 64]));
  const { graph } = await quantize(original, { to: "int4", blockSize: 64 });
  assert.deepEqual(bitsOf(graph), [4, 8, 8]);
});

it("int4 leaves the last tenth of the layers at 8 bits", async () => {
  const original = chain(...Array.from({ length: 11 }, () => normal([32, 32])));
  const { graph } = await quantize(original, { to: "int4" });
  assert.deepEqual(bitsOf(graph), [4, 4, 4, 4, 4, 4, 4, 4, 4, 8, 8]);
});

it("a product that rounds its activations has constant scales, which ONNX Runtime needs", async () => {
  const { graph } = await quantize(await loadOnnx(fileOf("llama")), { to: "int8" });
  const products = graph.nodes.filter(({ attributes }) => attributes.accuracy_level === 4);
  assert.ok(products.length > 0);
  for (const { inputs } of products) assert.equal(graph.value(inputs[2]).producer, null);
});

it("a float16 model rounds no activations, since ONNX Runtime casts its scales", async () => {
  const { graph } = await quantize(await loadOnnx(fileOf("float16")), { to: "int8" });
  const products = graph.nodes.filter(({ op }) => op.endsWith("MatMulNBits"));
  assert.ok(products.length > 0);
  for (const { attributes } of products) assert.notEqual(attributes.accuracy_level, 4);
});

it("skip is told each weight's name and readers, and what it picks stays", async () => {
  const asked = [];
  const original = convolutional();
  const skip = (name, { shape, consumers }) => {
    asked.push([name, shape, consumers]);
    return name === "inner" || name === "classifier";
  };
  const { graph, stats } = await quantize(original, { to: "int8", skip });
  const names = ["classifier", "inner", "last", "stem"];
  const described = names.map((name) => [
    name,
    original.value(name).shape,
    original.value(name).consumers,
  ]);
  assert.deepEqual(asked.sort(), described);
  assert.deepEqual(stats.skipped.map(({ name }) => name).sort(), ["classifier", "inner"]);
  assert.equal(operatorsOf(graph).filter((op) => op === "DequantizeLinear").length, 2);
  assert.equal(graph.value("classifier").dtype, "float32");
});

it("a weight that another operator reads too becomes float16, not two copies", async () => {
  const original = graphOf({ x: floats(32, 32) }, (b, { x }) => {
    const w = weight(b, "w", normal([32, 32]));
    return { y: b.add(b.matmul(x, w), w) };
  });
  const { stats, error } = await shrink(original, { to: "int4" }, { x: normal([32, 32]) });
  assert.equal(stats.bytesAfter, 32 * 32 * 2);
  assert.ok(error < COSTS.float16[0]);
});
