// Variables, stores and their checkpoints, assignments, and calls of other graphs.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  freeze,
  GraphBuilder,
  init,
  loadOnnx,
  ones,
  registerOp,
  Session,
  shutdown,
  tensor,
  Variable,
  VariableStore,
} from "heddle";
import { failure, floats, graphOf, initOptions, sessionOf } from "../support/helpers.mjs";

const contents = async (variable) => (await variable.read()).toArray();

test("a variable copies, and every session sees its current value", async () => {
  const data = new Float32Array([1, 2, 3, 4]);
  const w = new Variable(tensor(data, [2, 2]));
  data.fill(0);
  assert.deepEqual([w.dtype, w.shape, w.trainable], ["float32", [2, 2], true]);
  const product = await sessionOf({ x: floats(1, 2) }, (b, { x }) => ({ y: b.matmul(x, w) }));
  const doubled = await sessionOf({}, (b) => ({ y: b.mul(b.variable(w), 2) }));
  const x = tensor([[1, 10]]);
  assert.deepEqual(product.runSync({ x }).y.toArray(), [[31, 42]]);

  w.write(tensor([0, 1, 1, 0], [2, 2]));
  assert.throws(() => w.write(tensor([1])), failure("shape-mismatch", /\[2, 2\]/, /\[1\]/));
  assert.throws(() => w.write(tensor([1n])), failure("invalid-argument", /int64/));
  w.dispose();
  assert.deepEqual(product.runSync({ x }).y.toArray(), [[10, 1]]);
  assert.deepEqual([...doubled.runSync({}).y.data], [0, 2, 2, 0]);
  await assert.rejects(w.read(), failure("disposed"));
});

test("assignments take effect together, and only if the run succeeds", async () => {
  const [p, q] = [1, 2].map((value) => new Variable(tensor([value])));
  const session = await sessionOf({ i: { dtype: "int64", shape: [1] } }, (b, { i }) => {
    b.assign(p, q);
    b.assign(q, b.add(p, 10));
    return { y: b.gather(p, i) };
  });
  assert.deepEqual((await session.run({ i: tensor([0n]) })).y.toArray(), [1]);
  assert.deepEqual([await contents(p), await contents(q)], [[2], [11]]);
  await assert.rejects(session.run({ i: tensor([5n]) }), failure("invalid-argument", /Gather/));
  assert.deepEqual([await contents(p), await contents(q)], [[2], [11]]);
  await session.run({}, { outputs: [] });
  assert.deepEqual([await contents(p), await contents(q)], [[11], [12]]);
});

test("a write during a run applies after it", async () => {
  const count = new Variable(tensor(0));
  const session = await sessionOf({}, (b) => {
    b.assign(count, b.add(count, 1));
    return { count };
  });
  for (const options of [{}, { signal: new AbortController().signal }]) {
    count.write(tensor(5));
    const running = session.run({}, options);
    count.write(tensor(100));
    assert.equal((await running).count.toArray(), 5);
    assert.equal(await contents(count), 100);
  }
  await Promise.all([session.run({}), session.run({}), session.run({})]);
  assert.equal(await contents(count), 103);
});

test("a variable may be read in a body, and assigned only outside", async () => {
  const v = new Variable(tensor([3]));
  const b = new GraphBuilder();
  const flag = b.input("flag", { dtype: "bool", shape: [] });
  const [picked] = b.cond(
    flag,
    () => [b.neg(v)],
    () => [v],
  );
  assert.throws(
    () =>
      b.cond(
        flag,
        () => [b.assign(v, picked)],
        () => [v],
      ),
    failure("unsupported", /assign/),
  );
  assert.throws(() => b.assign(v, tensor([1, 2])), failure("shape-mismatch", /assign/));
  b.assign(v, b.mul(picked, v));
  (await Session.create(b.build({}))).runSync({ flag: tensor(true) });
  assert.deepEqual(await contents(v), [-9]);
});

test("graphs with variables print, export and freeze", async () => {
  const v = new Variable(tensor([1, 2]));
  const b = new GraphBuilder();
  const y = b.named("y", b.add(b.input("x", floats(2)), b.named("v", v)));
  const reading = b.build({ y });
  b.assign(v, y);
  const assigning = b.build({ y });
  assert.deepEqual(assigning.nodes[0].inputs, ["x", "v"]);
  assert.match(assigning.toString(), /variable v: float32\[2\]\n.*assign v = y\n$/s);
  assert.match(assigning.toDot(), /input1 \[label="v".*input1 -> node0.*node0 -> assign0/s);
  await assert.rejects(assigning.toOnnx(), failure("unsupported", /freeze/));

  v.write(tensor([10, 20]));
  const models = [await reading.toOnnx(), await (await freeze(assigning)).graph.toOnnx()];
  v.write(tensor([0, 0]));
  for (const model of models) {
    const session = await Session.create(model);
    assert.deepEqual(session.runSync({ x: tensor([1, 1]) }).y.toArray(), [11, 21]);
  }
});

/** A safetensors file of this header and these bytes. */
function checkpoint(header, elements = []) {
  const text = Buffer.from(typeof header === "string" ? header : JSON.stringify(header));
  const length = new BigUint64Array([BigInt(text.length)]);
  return Buffer.concat([new Uint8Array(length.buffer), text, Buffer.from(elements)]);
}

const entry = (dtype, shape, ...offsets) => ({ dtype, shape, data_offsets: offsets });

test("namespaces are views with relative names", async () => {
  const store = new VariableStore();
  const inner = store.namespace("encoder").namespace("0");
  const w = inner.create("w", tensor([1]), { trainable: false });
  store.create("encoder2.w", tensor([2]));
  assert.deepEqual(store.names(), ["encoder.0.w", "encoder2.w"]);
  assert.deepEqual(store.namespace("encoder").names(), ["0.w"]);
  assert.equal(store.get("encoder.0.w"), w);
  assert.equal(w.trainable, false);
  assert.throws(() => inner.create("w", tensor(0)), failure("invalid-argument", /encoder\.0\.w/));
  assert.throws(() => inner.get("b"), failure("invalid-argument", /encoder\.0\.b/));
  await inner.load(await store.namespace("encoder2").save());
  assert.deepEqual(await contents(w), [2]);
});

test("a store writes and reads the bytes of the safetensors format", async () => {
  const store = new VariableStore();
  store.create("a", tensor([7], [1], "uint8"));
  store.create("b", tensor([1, -2], [2], "int16"));
  const header = JSON.stringify({ b: entry("I16", [2], 0, 4), a: entry("U8", [1], 4, 5) });
  const padded = header.padEnd(Math.ceil(header.length / 8) * 8);
  assert.deepEqual(Buffer.from(await store.save()), checkpoint(padded, [1, 0, 254, 255, 7]));

  const unaligned = {
    __metadata__: { format: "pt" },
    a: entry("U8", [1], 0, 1),
    b: entry("I16", [2], 1, 5),
    other: entry("C64", [0], 5, 5),
  };
  const file = checkpoint(unaligned, [9, 0, 1, 3, 0]);
  assert.deepEqual(await store.load(file), { missing: [], unexpected: ["other"] });
  await assert.rejects(new VariableStore().load(file), failure("invalid-argument", /"a", "b"/));
  assert.deepEqual(
    [await contents(store.get("a")), await contents(store.get("b"))],
    [[9], [256, 3]],
  );

  store.create("words", tensor(["x"]));
  await assert.rejects(store.save(), failure("unsupported", /words/));
});

test("a checkpoint's floats are converted to the variable's dtype", async () => {
  const fileOf = (code, data) =>
    checkpoint({ w: entry(code, [data.length], 0, data.byteLength) }, new Uint8Array(data.buffer));
  const load = async (file, dtype, length) => {
    const store = new VariableStore();
    const w = store.create("w", tensor(new Array(length).fill(0), [length], dtype));
    await store.load(file);
    return contents(w);
  };
  // The last is float16's least subnormal.
  const values = [1.5, -2, -Infinity, Number.NaN, 2 ** -24];
  const files = [
    fileOf("F16", Uint16Array.of(0x3e00, 0xc000, 0xfc00, 0x7e00, 0x0001)),
    fileOf("BF16", Uint16Array.of(0x3fc0, 0xc000, 0xff80, 0x7fc0, 0x3380)),
    fileOf("F32", Float32Array.from(values)),
    fileOf("F64", Float64Array.from(values)),
  ];
  const tenths = {
    float16: 0.0999755859375,
    bfloat16: 0.10009765625,
    float32: Math.fround(0.1),
    float64: 0.1,
  };
  for (const [dtype, tenth] of Object.entries(tenths)) {
    for (const file of files) assert.deepEqual(await load(file, dtype, 5), values);
    assert.deepEqual(await load(fileOf("F64", Float64Array.of(0.1)), dtype, 1), [tenth]);
  }
  const large = fileOf("F32", Float32Array.of(70000));
  await assert.rejects(load(large, "float16", 1), failure("invalid-argument", /"w" holds 70000/));
  await assert.rejects(load(large, "int32", 1), failure("invalid-argument", /float32/));
});

test("a bad checkpoint is named and changes no variable", async () => {
  const store = new VariableStore();
  const first = store.create("first", tensor([1], [1], "uint8"));
  store.create("second", tensor([1, 2], [2], "uint8"));
  const withSecond = (second) => checkpoint({ first: entry("U8", [1], 0, 1), second }, [9, 9, 9]);
  for (const [file, ...expected] of [
    [withSecond(undefined), "invalid-argument", /no entry for "second"/],
    [withSecond(entry("U8", [1, 2], 1, 3)), "shape-mismatch", /"second"/, /\[1, 2\]/],
    [withSecond(entry("I8", [2], 1, 3)), "invalid-argument", /"second"/, / int8/],
    [withSecond(entry("Q3", [2], 1, 3)), "unsupported", /"second"/, /Q3/],
    [withSecond(entry("U8", [2], 1, 2)), "invalid-model", /"second"/, /1 bytes/],
    [withSecond(entry("U8", [2], 2, 4)), "invalid-model", /"second" lies at/],
    [withSecond(entry("U8", [-2], 1, 3)), "invalid-model", /"second"/],
    [withSecond(null), "invalid-model", /"second"/],
    [checkpoint("{oops"), "invalid-model", /not JSON/],
    [checkpoint("[]"), "invalid-model", /not an object/],
    [Buffer.from("<!doctype html>"), "invalid-model", /header claims/],
    [new ArrayBuffer(3), "invalid-model", /only 3 bytes/],
    ["weights.safetensors", "invalid-argument", /bytes/],
  ]) {
    await assert.rejects(store.load(file), failure(...expected));
    assert.deepEqual(await contents(first), [1]);
  }
});

/** y = x * scale + shift, as a loaded model. */
async function affineModel() {
  const graph = graphOf({ x: floats("n", 2) }, (b, { x }) => {
    const scaled = b.mul(x, b.named("scale", tensor([2, 3])), { label: "body" });
    return { y: b.add(scaled, b.named("shift", tensor([10, 20])), { label: "head" }) };
  });
  return loadOnnx(await graph.toOnnx());
}

test("call holds free sizes of its arguments to those that the graph fixes or shares", async () => {
  // Each would give an answer for other sizes too, and a wrong one.
  const rest = await graphOf({ x: floats(2, 3) }, (b, { x }) => ({
    y: b.slice(x, [1, 0], [-1, -1]),
  }));
  const slope = await graphOf({ x: floats("n"), z: floats("n") }, (b, { x, z }) => ({
    y: b.gradients(b.add(x, z), [z])[0],
  }));

  for (const shape of [[null, null], null]) {
    const fixed = await sessionOf({ x: { dtype: "float32", shape } }, (b, x) => b.call(rest, x));
    assert.deepEqual(fixed.runSync({ x: ones([2, 3]) }).y.toArray(), [[1, 1, 1]]);
    for (const x of [ones([3, 3]), ones([3, 2])]) {
      assert.throws(() => fixed.runSync({ x }), failure("shape-mismatch", /call\/x/));
    }
  }
  const shared = await sessionOf({ x: floats(null), z: floats(null) }, (b, xs) =>
    b.call(slope, xs),
  );
  assert.deepEqual(shared.runSync({ x: ones([2]), z: ones([2]) }).y.toArray(), [1, 1]);
  const unequal = { x: ones([2]), z: ones([1]) };
  assert.throws(() => shared.runSync(unequal), failure("shape-mismatch", /call\/z/));

  // The two lengths are one and the same in the first iteration only.
  const growing = await sessionOf({ x: floats(null) }, (b, { x }) => ({
    y: b.scan([x], [ones([2])], ([v]) => ({
      carried: [b.concat([v, v], 0)],
      outputs: [b.reduceSum(b.call(slope, { x: v, z: x }).y)],
    })).outputs[0],
  }));
  assert.throws(() => growing.runSync({ x: ones([1]) }), failure("shape-mismatch", /call\//));
});

test("call keeps the most that any argument tells about a shared size", async () => {
  const sum = await graphOf({ x: floats("n"), z: floats("n") }, (b, { x, z }) => ({
    y: b.add(x, z),
  }));
  for (const [x, z, expected] of [
    ["p", 5, 5],
    [5, "p", 5],
    [null, "q", "q"],
  ]) {
    const b = new GraphBuilder();
    const { y } = b.call(sum, { x: b.input("x", floats(x)), z: b.input("z", floats(z)) });
    assert.deepEqual(y.shape, [expected]);
  }
});

test("call inlines a graph, and makes the weights that are picked variables", async () => {
  const model = await affineModel();
  const store = new VariableStore();
  const seen = [];
  const trainable = (name, weight) => {
    seen.push([name, weight]);
    return weight.consumers.includes("head");
  };
  const session = await sessionOf({ input: floats(1, 2) }, (b, { input }) => {
    const once = b.call(model, { x: input }, { trainable, store });
    return {
      twice: b.call(model, { x: once.y }, { trainable, store }).y,
      fixed: b.call(model, { x: input }).y,
    };
  });
  model.dispose();
  assert.deepEqual(seen.slice(0, 2), [
    ["scale", { shape: [2], consumers: ["body"] }],
    ["shift", { shape: [2], consumers: ["head"] }],
  ]);
  assert.deepEqual(store.names(), ["shift"]);
  const input = tensor([[1, 1]]);
  assert.deepEqual(session.runSync({ input }).twice.toArray(), [[34, 89]]);
  store.get("shift").write(tensor([0, 0]));
  const { twice, fixed } = session.runSync({ input });
  assert.deepEqual([twice.toArray(), fixed.toArray()], [[[4, 9]], [[12, 23]]]);
});

test("a call that is refused leaves the store as it was", async () => {
  const model = await affineModel();
  const store = new VariableStore();
  const b = new GraphBuilder();
  const x = b.input("x", floats(1, 2));
  const all = { trainable: () => true, store };
  for (const [inputs, options, ...expected] of [
    [{}, all, "missing-input", /"x"/],
    [{ z: x }, all, "invalid-argument", /"z"/, /"x"/],
    [{ x: tensor([[1]]) }, all, "shape-mismatch", /"x"/, /\[1, 1\]/],
    [{ x }, { trainable: () => false, store }, "invalid-argument", /picked none/],
    [{ x }, { trainable: () => true }, "invalid-argument", /VariableStore/],
  ]) {
    assert.throws(() => b.call(model, inputs, options), failure(...expected));
  }
  assert.deepEqual([store.names(), b.nodeCount], [[], 0]);
  store.create("shift", tensor([1]));
  assert.throws(() => b.call(model, { x }, all), failure("shape-mismatch", /"shift"/));
});

test("two graphs share a weight of one name only if it is the same weight", async () => {
  const scaling = (factor, name) =>
    graphOf({ x: floats(1) }, (b, { x }) => ({
      y: b.mul(x, name ? b.named(name, tensor([factor])) : tensor([factor])),
    }));
  const chain = async (store, ...graphs) => {
    const b = new GraphBuilder();
    const apply = (x, graph) => b.call(graph, { x }, { trainable: () => true, store }).y;
    return (await b.evaluate([graphs.reduce(apply, tensor([1]))]))[0].data[0];
  };
  const clash = failure("invalid-argument", /another graph/, /namespace/);
  await assert.rejects(chain(new VariableStore(), scaling(2), scaling(2)), clash);
  await assert.rejects(chain(new VariableStore(), scaling(2, "w"), scaling(3, "w")), clash);

  const [unnamed, store] = [scaling(2), new VariableStore()];
  assert.equal(await chain(store, unnamed, unnamed, scaling(3, "w"), scaling(3, "w")), 36);
  store.create("tied", tensor([5]));
  assert.equal(await chain(store, scaling(2, "tied"), scaling(3, "tied")), 25);
  assert.equal(store.names().length, 3);
});

test("a builder warns once at 50,000 nodes, and refuses past 500,000", (t) => {
  const warn = t.mock.method(console, "warn", () => {});
  const chain = graphOf({ x: floats(1) }, (b, { x }) => ({
    x: Array.from({ length: 10_000 }).reduce((value) => b.neg(value), x),
  }));
  const b = new GraphBuilder();
  let x = b.input("x", floats(1));
  while (b.nodeCount < 500_000) {
    assert.equal(warn.mock.callCount(), b.nodeCount < 50_000 ? 0 : 1);
    ({ x } = b.call(chain, { x }));
  }
  assert.match(warn.mock.calls[0].arguments[0], /inside a loop/);
  assert.throws(() => b.neg(x), failure("limit-exceeded", /500000/));
  assert.throws(() => b.call(chain, { x }), failure("limit-exceeded"));
  b.clear();
  assert.deepEqual(b.neg(1).shape, []);
  b.dispose();
});

test("variables and operators may be made before the engine starts", async () => {
  await shutdown();
  const bytes = Buffer.from([1, 2]);
  const store = new VariableStore();
  const v = store.create("v", tensor(bytes));
  bytes.fill(0);
  await store.load(await store.save());
  const unregister = registerOp("Twice", { expand: (b, [x]) => [b.add(x, x)] });
  await init(initOptions);
  const b = new GraphBuilder();
  assert.deepEqual((await b.evaluate(b.op("Twice", [v])))[0].toArray(), [2, 4]);
  unregister();
});
