import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, ones, rand, randn, tensor, zeros } from "heddle";
import { failure, python, sessionOf } from "../support/helpers.mjs";

test("as gives the same tensor if it has the dtype, and converts nothing", () => {
  const ids = tensor([1n, 2n]);
  assert.equal(ids.as("int64"), ids);
  assert.throws(() => ids.as("int32"), failure("invalid-argument", /is int64\[2\], not int32/));
  assert.throws(() => ids.as("float"), failure("invalid-argument", /dtype must be one of/));
  assert.throws(() => ids.as(), failure("invalid-argument", /dtype must be one of/));
});

test("toArray checks the rank that it is given", () => {
  assert.deepEqual(tensor([[1, 2]]).toArray(2), [[1, 2]]);
  assert.equal(tensor(3).toArray(0), 3);
  const wrongRank = failure("shape-mismatch", /float32\[1, 2\], which is not of rank 1/);
  assert.throws(() => tensor([[1, 2]]).toArray(1), wrongRank);
  assert.throws(() => tensor([1]).toArray("1"), failure("invalid-argument", /the rank/));
});

test("plain data sets the default dtype and shape", () => {
  const pairs = [
    [1, 2],
    [3, 4],
    [5, 6],
  ];
  for (const [data, dtype, shape] of [
    [pairs, "float32", [3, 2]],
    [2.5, "float32", []],
    [[-1n], "int64", [1]],
    [[true, false], "bool", [2]],
    [["a"], "string", [1]],
    [[[], []], "float32", [2, 0]],
  ]) {
    const made = tensor(data);
    assert.deepEqual([made.dtype, made.shape, made.toArray()], [dtype, shape, data]);
  }
  assert.deepEqual(tensor([1, 2], [2, 1], "int64").toArray(), [[1n], [2n]]);
  assert.equal(tensor(pairs).size, 6);
});

test("a typed array is wrapped, not copied", () => {
  const data = new Float64Array(6);
  assert.equal(tensor(data, [2, 3]).data, data);
  const pixels = new Uint8ClampedArray([1, 2, 3, 4]).subarray(1);
  const image = tensor(pixels);
  pixels[0] = 9;
  assert.deepEqual([image.dtype, image.toArray()], ["uint8", [9, 3, 4]]);
});

test("a Float16Array is float16", { skip: !globalThis.Float16Array }, () => {
  const half = tensor(globalThis.Float16Array.of(1, -2));
  assert.deepEqual([half.dtype, half.data], ["float16", Uint16Array.of(0x3c00, 0xc000)]);
});

test("4- and 2-bit elements are packed from the lowest bits up", () => {
  assert.deepEqual(tensor([1, -2, 7], [3], "int4").data, Uint8Array.of(0xe1, 0x07));
  assert.deepEqual(tensor(Uint8Array.of(0b11100100), [4], "int2").toArray(), [0, 1, -2, -1]);
  assert.deepEqual(ones([5], "uint2").data, Uint8Array.of(0x55, 0x01));
});

test("narrow floats decode and round as ml_dtypes does", () => {
  const tables = python(
    "-c",
    `
import json, ml_dtypes as m, numpy as np
tables = {}
for t in [np.float16, m.bfloat16, m.float8_e4m3fn, m.float8_e4m3fnuz, m.float8_e5m2, m.float8_e5m2fnuz, m.float4_e2m1fn]:
    raw, bits = f"u{np.dtype(t).itemsize}", m.finfo(t).bits
    codes = np.arange(0, 2**bits, 1 if bits < 16 else 127).astype(raw)
    values = codes.view(t).astype(np.float32)
    pairs = np.stack([values, (codes ^ 1).view(t).astype(np.float32)]).astype(float)
    pairs = pairs[:, np.isfinite(pairs).all(0)]
    between = np.concatenate([pairs.mean(0), np.average(pairs, 0, [3, 1])]).astype(np.float32)
    name = np.dtype(t).name.replace("_", "").replace("e2m1fn", "e2m1")
    text = [json.dumps(v) for v in values.tolist()]
    tables[name] = [codes.tolist(), text, between.tolist(), between.astype(t).astype(float).tolist()]
print(json.dumps(tables))`,
  );
  for (const [dtype, [codes, values, between, rounded]] of Object.entries(JSON.parse(tables))) {
    const Bits = dtype.endsWith("16") ? Uint16Array : Uint8Array;
    const decoded = codes.map((code) => tensor(Bits.of(code), [], dtype).toArray());
    assert.deepEqual(decoded, values.map(Number), dtype);
    assert.deepEqual(tensor(between, undefined, dtype).toArray(), rounded, dtype);
  }
  assert.deepEqual(tensor([0.25, 1, 64], [3], "float8e8m0").data, Uint8Array.of(125, 127, 133));
  assert.deepEqual(tensor([1e6, -Infinity, NaN], [3], "float16").toArray(), [
    Infinity,
    -Infinity,
    NaN,
  ]);
});

test("bad data is refused", () => {
  assert.throws(
    () => tensor(new Float32Array(5), [2, 3]),
    failure("shape-mismatch", /\[2, 3\]/, /5/),
  );
  assert.throws(() => tensor([[1, 2], [3]]), failure("shape-mismatch", /\[3\]/));
  assert.throws(() => tensor([1], [-1]), failure("invalid-argument", /-1/));
  assert.throws(() => tensor([1], [1], "float"), failure("invalid-argument", /"float"/, /float32/));
  assert.throws(
    () => tensor(new Int32Array(1), [1], "int64"),
    failure("invalid-argument", /BigInt64Array/),
  );
  for (const bad of [1.5, 256, -1, NaN, "1", null]) {
    assert.throws(() => tensor([bad], [1], "uint8"), failure("invalid-argument", /uint8/));
  }
  assert.throws(() => zeros(Array(17).fill(1)), failure("limit-exceeded", /17/));
  assert.throws(() => zeros([2 ** 30, 2 ** 30]), failure("out-of-memory"));
  assert.throws(() => rand([1], "int32"), failure("invalid-argument", /int32/));
});

test("random tensors follow their seed and their distribution", () => {
  const draw = (seed) => {
    manualSeed(seed);
    return [rand([20000]).data, randn([20000], "float64").data];
  };
  const [uniform, normal] = draw(1);
  assert.deepEqual(draw(1), [uniform, normal]);
  assert.notDeepEqual(draw(2)[0], uniform);
  const moment = (data, power) => data.reduce((sum, x) => sum + x ** power, 0) / data.length;
  // Each bound is about four standard errors.
  assert.ok(
    Math.abs(moment(uniform, 1) - 1 / 2) < 0.009 && Math.abs(moment(uniform, 2) - 1 / 3) < 0.009,
  );
  assert.ok(Math.abs(moment(normal, 1)) < 0.03 && Math.abs(moment(normal, 2) - 1) < 0.04);
  assert.ok(
    rand([5000], "bfloat16")
      .toArray()
      .every((x) => x >= 0 && x < 1),
  );
});

test("every dtype goes through the engine and back, empty or not", async () => {
  const dtypes = ["int", "uint"].flatMap((kind) =>
    [2, 4, 8, 16, 32, 64].map((bits) => kind + bits),
  );
  dtypes.push(
    "bool",
    "bfloat16",
    ...["16", "32", "64", "8e4m3fn", "8e4m3fnuz", "8e5m2", "8e5m2fnuz", "8e8m0", "4e2m1"].map(
      (format) => `float${format}`,
    ),
  );
  const samples = dtypes.map((dtype) => tensor([1, 0, 1], [3], dtype));
  for (const x of [...samples, tensor(["", "naïve 🧵", "a\0b"])]) {
    const spec = { dtype: x.dtype, shape: [null] };
    const session = await sessionOf({ x: spec }, (b, { x }) => ({ y: b.identity(x) }));
    assert.deepEqual(session.runSync({ x }).y, x);
    assert.deepEqual(session.runSync({ x: zeros([0], x.dtype) }).y, zeros([0], x.dtype));
  }
});
