// `heddle/ort`. What is expected is what onnxruntime-web documents and does.

import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { memory } from "heddle";
import ort, { backend, env, InferenceSession, Tensor } from "heddle/ort";
import { failure, floats, graphOf, python } from "../support/helpers.mjs";

const model = await graphOf({ x: floats("batch", 2), w: floats(null) }, (b, { x, w }) => ({
  twice: b.add(x, x),
  negated: b.neg(w),
})).toOnnx();
const feeds = { x: new Tensor("float32", [1, 2], [1, 2]), w: new Tensor(Float32Array.of(3)) };
const listed = (outputs) =>
  Object.fromEntries(Object.entries(outputs).map(([name, { data }]) => [name, [...data]]));

it("is one module under every name, by import and by require", async () => {
  assert.deepEqual(ort, { backend, env, InferenceSession, Tensor });
  for (const name of ["heddle/ort/wasm", "heddle/ort/webgpu", "heddle/ort/all"]) {
    assert.equal((await import(name)).Tensor, Tensor);
    assert.equal(createRequire(import.meta.url)(name).Tensor, Tensor);
  }
  assert.ok(!("web" in env.versions));
});

describe("Tensor", () => {
  it("takes a type with data, or infers the type", () => {
    const data = Int32Array.of(1, 2);
    const cases = [
      [new Tensor("int64", [1, 2n], [2, 1]), "int64", BigInt64Array.of(1n, 2n), [2, 1]],
      [new Tensor("int32", [1.9]), "int32", Int32Array.of(1), [1]],
      [new Tensor("float32", [7], []), "float32", Float32Array.of(7), []],
      [new Tensor(data), "int32", data, [2]],
      [new Tensor([true, false], [1, 2]), "bool", Uint8Array.of(1, 0), [1, 2]],
      [new Tensor(["a"]), "string", ["a"], [1]],
      [new Tensor(Uint8ClampedArray.of(9)), "uint8", Uint8Array.of(9), [1]],
    ];
    for (const [made, ...expected] of cases) {
      assert.deepEqual([made.type, made.data, made.dims], expected);
    }
    assert.equal(new Tensor(data).data, data);
    assert.throws(() => new Tensor("int32", data, [3]), failure("shape-mismatch"));
    assert.throws(() => new Tensor("float32", data), failure("invalid-argument", /Float32Array/));
  });

  it("reshapes, and ends when it is disposed", async () => {
    const flat = new Tensor("float32", [1, 2]);
    assert.deepEqual(flat.reshape([2, 1]).dims, [2, 1]);
    assert.equal(await flat.getData(), flat.data);
    flat.dispose();
    assert.equal(flat.location, "none");
    assert.throws(() => flat.data, failure("disposed"));
  });

  it("keeps its elements when it is posted to another thread", () => {
    const { type, dims, cpuData } = structuredClone(feeds.x);
    assert.deepEqual([type, dims, cpuData], ["float32", [1, 2], Float32Array.of(1, 2)]);
  });

  it("is made from pixels", async () => {
    const image = { width: 2, height: 1, data: Uint8ClampedArray.of(10, 20, 30, 0, 40, 50, 60, 0) };
    const options = { tensorFormat: "BGR", norm: { mean: 10, bias: [0, 10, 20] } };
    const { dims, data } = await Tensor.fromImage(image, options);
    assert.deepEqual(dims, [1, 3, 1, 2]);
    assert.deepEqual([...data], [5, 8, 3, 6, 1, 4]);
  });
});

describe("InferenceSession", () => {
  it("describes its inputs and outputs", async () => {
    const session = await InferenceSession.create(model, { enableCpuMemArena: false });
    assert.deepEqual(
      [session.inputNames, session.outputNames].flat(),
      "x w twice negated".split(" "),
    );
    assert.deepEqual(session.inputMetadata, [
      { name: "x", isTensor: true, type: "float32", shape: ["batch", 2] },
      { name: "w", isTensor: true, type: "float32", shape: [""] },
    ]);
  });

  it("runs in each form", async () => {
    const padded = Uint8Array.of(0, ...model, 0);
    const session = await InferenceSession.create(padded.buffer, 1, model.length);
    const all = await session.run(feeds, { logSeverityLevel: 2 });
    assert.ok(all.twice instanceof Tensor);
    assert.deepEqual(listed(all), { twice: [2, 4], negated: [-3] });
    assert.deepEqual(listed(await session.run(feeds, ["negated"], {})), { negated: [-3] });
    assert.deepEqual(listed(await session.run(feeds, { twice: null })), { twice: [2, 4] });

    const negated = new Tensor("float32", [0]);
    assert.equal((await session.run(feeds, { negated })).negated, negated);
    assert.equal(negated.data[0], -3);
    await assert.rejects(session.run(feeds, { twice: negated }), failure("shape-mismatch"));
    await assert.rejects(session.run(feeds, ["thrice"]), /thrice/);
    await session.release();
    await assert.rejects(session.run(feeds), failure("disposed"));
  });

  it("fills a tensor of strings", async () => {
    const specs = { x: { dtype: "string", shape: [1] } };
    const graph = graphOf(specs, (b, { x }) => ({ y: b.identity(x) }));
    const y = new Tensor([""]);
    await (await InferenceSession.create(await graph.toOnnx())).run(
      { x: new Tensor(["a"]) },
      { y },
    );
    assert.deepEqual(y.data, ["a"]);
  });

  it("works behind the proxies of a reactive store", async () => {
    const session = new Proxy(await InferenceSession.create(model), {});
    const x = new Proxy(new Tensor("float32", [1, 2], [1, 2]), {});
    assert.deepEqual(listed(await session.run({ ...feeds, x }, ["twice"])), { twice: [2, 4] });
    x.dispose();
    await session.release();
  });

  it("runs in a worker under env.wasm.proxy", async (t) => {
    t.after(() => delete env.wasm.proxy);
    env.wasm.proxy = true;
    const before = memory().usedBytes;
    const session = await InferenceSession.create(model);
    assert.deepEqual(listed(await session.run(feeds)), { twice: [2, 4], negated: [-3] });
    assert.ok(memory().usedBytes <= before);
    await session.release();
  });

  it("takes another library's tensors, and dims that were assigned", async () => {
    const session = await InferenceSession.create(model);
    const x = Object.assign(new Tensor("float32", [1, 2, 3, 4]), { dims: [2, 2] });
    const w = { type: "float32", dims: [1], data: Float32Array.of(5) };
    assert.deepEqual(listed(await session.run({ x, w })), { twice: [2, 4, 6, 8], negated: [-5] });
    await assert.rejects(session.run({ x, w: [5] }), failure("invalid-argument", /"w"/));
  });

  it("fixes the dimensions in freeDimensionOverrides that the model has", async () => {
    const freeDimensionOverrides = { batch: 3, absent: 1 };
    const session = await InferenceSession.create(model, { freeDimensionOverrides });
    assert.deepEqual(session.outputMetadata[0].shape, [3, 2]);
    await assert.rejects(session.run(feeds), failure("shape-mismatch", /"batch" is fixed at 3/));
    await assert.rejects(
      InferenceSession.create(model, { freeDimensionOverrides: { batch: -1 } }),
      failure("invalid-argument", /"batch"/),
    );
  });

  it("lets one name stand for sizes that differ", async () => {
    const graph = graphOf({ x: floats("any", "any") }, (b, { x }) => ({ y: b.transpose(x) }));
    const session = await InferenceSession.create(await graph.toOnnx());
    const run = (dims) => session.run({ x: new Tensor("float32", [1, 2, 3, 4], dims) });
    const results = await Promise.all([run([2, 2]), run([1, 4]), run([4, 1]), run([2, 2])]);
    assert.deepEqual(
      results.map(({ y }) => `${y.dims} ${y.data}`),
      ["2,2 1,3,2,4", "4,1 1,2,3,4", "1,4 1,2,3,4", "2,2 1,3,2,4"],
    );
  });

  it("takes an empty cache of any batch size", async () => {
    const specs = { past: floats("batch", "seen"), x: floats("batch", 1) };
    const graph = graphOf(specs, (b, { past, x }) => ({ y: b.concat([past, x], 1) }));
    const session = await InferenceSession.create(await graph.toOnnx());
    const past = new Tensor("float32", [], [0, 0]);
    const { y } = await session.run({ past, x: new Tensor("float32", [1, 2], [2, 1]) });
    assert.deepEqual([y.dims, [...y.data]].flat(), [2, 1, 1, 2]);
  });

  it("falls back from the GPU only if the providers allow it", async () => {
    const create = (...executionProviders) =>
      InferenceSession.create(model, { executionProviders });
    for (const session of [await create({ name: "webgpu" }, "wasm"), await create("webgl")]) {
      assert.deepEqual(listed(await session.run(feeds, ["negated"])), { negated: [-3] });
    }
    await assert.rejects(create("webgpu"), failure("device-unavailable"));
  });

  it("takes external data", async () => {
    const folder = mkdtempSync(join(tmpdir(), "heddle-ort-"));
    after(() => rmSync(folder, { recursive: true }));
    python(join(import.meta.dirname, "../support/write_models.py"), folder);
    const externalData = [{ path: "./weights.bin", data: join(folder, "weights.bin") }];
    const bytes = readFileSync(join(folder, "external.onnx"));
    const session = await InferenceSession.create(bytes, { externalData });
    assert.deepEqual(listed(await session.run({ x: feeds.x })), { y: [11, 22] });
  });
});

it("takes names that every object inherits", async () => {
  const graph = graphOf({ constructor: floats(1) }, (b, inputs) =>
    Object.fromEntries([["__proto__", b.neg(inputs.constructor)]]),
  );
  const session = await InferenceSession.create(await graph.toOnnx());
  const outputs = await session.run({ constructor: feeds.w });
  assert.deepEqual(Object.entries(listed(outputs)), [["__proto__", [-3]]]);
  await assert.rejects(session.run({}), failure("missing-input", /"constructor"/));
});
