// Looking at values: evaluate, fetching and feeding by name, inspect and profile.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  freeze,
  GraphBuilder,
  loadOnnx,
  randn,
  registerOp,
  Session,
  tensor,
  Variable,
} from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { assertNestedProfile } from "../support/nested-profile.mjs";

const arrays = (tensors) => tensors.map((result) => result.toArray());

test("evaluate computes only what its values need, and assigns nothing", async () => {
  const v = new Variable(tensor([100, 100]));
  const b = new GraphBuilder();
  const x = b.input("x", floats("n"));
  const other = b.input("other", floats(2));
  const hidden = b.named("hidden", b.mul(x, 2));
  const y = b.add(hidden, v);
  b.assign(v, other);

  const feeds = { x: tensor([1, 2]) };
  assert.deepEqual(arrays(await b.evaluate([y, x, y, v], feeds)), [
    [102, 104],
    [1, 2],
    [102, 104],
    [100, 100],
  ]);
  for (const cut of [
    { hidden: tensor([5, 6]) },
    new Map([[hidden, tensor([5, 6])]]),
    new Map([["hidden", tensor([5, 6])]]),
  ]) {
    assert.deepEqual(arrays(await b.evaluate([y], cut)), [[105, 106]]);
  }
  assert.deepEqual(await b.evaluate([], { other: tensor([0, 0]) }), []);
  assert.deepEqual((await v.read()).toArray(), [100, 100]);

  await assert.rejects(b.evaluate([y]), failure("missing-input", /"x"/));
  await assert.rejects(b.evaluate([y], { z: feeds.x }), failure("invalid-argument", /"z"/));
  await assert.rejects(b.evaluate([y], { x: tensor([[1]]) }), failure("shape-mismatch", /"x"/));
  await assert.rejects(b.evaluate(y, feeds), failure("invalid-argument", /array/));
  const twice = new Map([
    [x, feeds.x],
    ["x", feeds.x],
  ]);
  await assert.rejects(b.evaluate([y], twice), failure("invalid-argument", /twice/));
  b.clear();
  await assert.rejects(b.evaluate([y], {}), failure("invalid-argument", /clear/));
});

test("evaluateSettled gives an outcome for each value", async () => {
  const b = new GraphBuilder();
  const x = b.input("x", floats(2));
  const i = b.input("i", { dtype: "int64", shape: [1] });
  const values = [b.gather(x, i), b.neg(x), b.input("unfed", floats(1))];
  const [gathered, negated, unfed] = await b.evaluateSettled(values, {
    x: tensor([1, 2]),
    i: tensor([7n]),
  });
  failure("invalid-argument", /Gather/)(gathered.reason);
  assert.deepEqual([negated.status, negated.value.toArray()], ["fulfilled", [-1, -2]]);
  failure("missing-input", /"unfed"/)(unfed.reason);
  const [alone] = await b.evaluateSettled([values[1]], { x: tensor([3, 4]) });
  assert.deepEqual(alone.value.toArray(), [-3, -4]);
});

test("evaluateSettled reads the feeds and the builder when it is called", async () => {
  const b = new GraphBuilder();
  const values = [b.neg(b.input("x", floats(2))), b.input("unfed", floats(1))];
  const x = tensor([1, 2]);
  const outcomes = b.evaluateSettled(values, { x });
  x.data.fill(7);
  b.clear();
  const [negated, unfed] = await outcomes;
  assert.deepEqual(negated.value.toArray(), [-1, -2]);
  failure("missing-input", /"unfed"/)(unfed.reason);
});

/** y = relu(x * w) + total, where the product and the relu are fused; total becomes y. */
function accumulator(total) {
  return graphOf({ x: floats(1, 2) }, (b, { x }) => {
    const w = b.named("w", tensor([1, 0, 0, -1], [2, 2]));
    const product = b.named("product", b.matmul(x, w, { label: "dense" }));
    b.named("unused", b.neg(x));
    const y = b.add(b.named("active", b.relu(product)), b.named("total", total));
    b.assign(total, y);
    return { y };
  });
}

test("a session fetches and is fed values that its optimiser would fuse away", async () => {
  const session = await Session.create(accumulator(new Variable(tensor([[0, 0]]))));
  const { product } = session.runSync({ x: tensor([[3, 4]]) }, { outputs: ["product"] });
  assert.deepEqual(product.toArray(), [[3, -4]]);
  assert.deepEqual(session.runSync({ product: tensor([[-1, 5]]) }).y.toArray(), [[3, 5]]);
  const feeds = { active: tensor([[1, 1]]), total: tensor([[10, 20]]) };
  assert.deepEqual(session.runSync(feeds).y.toArray(), [[11, 21]]);
});

test("a session fetches a value by whatever the graph's nodes call it", async () => {
  const graph = await loadOnnx(
    await graphOf({ x: floats(2) }, (b, { x }) => ({ y: b.mul(x, 3) })).toOnnx(),
  );
  const { graph: frozen } = await freeze(
    graphOf({ x: floats(2) }, (b, { x }) => ({ y: b.mul(x, b.sqrt(b.constant(tensor(9)))) })),
  );
  for (const source of [graph, frozen]) {
    const [, factor] = source.nodes[0].inputs;
    const session = await Session.create(source);
    assert.equal(session.runSync({}, { outputs: [factor] })[factor].toArray(), 3);
  }
});

test("inspect gives every value, and changes nothing", async () => {
  const total = new Variable(tensor([[10, 20]]));
  const session = await Session.create(accumulator(total));
  const values = await session.inspect({ x: tensor([[3, 4]]) });
  const expected = {
    x: [3, 4],
    w: [1, 0, 0, -1],
    product: [3, -4],
    unused: [-3, -4],
    active: [3, 0],
    total: [10, 20],
    y: [13, 20],
  };
  for (const [name, data] of Object.entries(expected))
    assert.deepEqual([...values.get(name).data], data);
  assert.deepEqual((await total.read()).toArray(), [[10, 20]]);

  const below = await session.inspect({ active: tensor([[1, 1]]) });
  assert.deepEqual([below.has("product"), below.get("y").toArray()], [false, [[11, 21]]]);
  await assert.rejects(session.inspect({}), failure("missing-input", /"x"/));
});

test("inspect and profile see the state, and leave it", async () => {
  const graph = graphOf({ x: floats(1), sum: floats(1) }, (b, { x, sum }) => ({
    next: b.add(x, sum),
  }));
  const session = await Session.create(graph, { state: { sum: "next" } });
  const x = tensor([1]);
  const next = () => session.runSync({ x }, { outputs: ["next"] }).next.toArray();
  assert.deepEqual(next(), [1]);
  assert.deepEqual((await session.inspect({ x })).get("next").toArray(), [2]);
  await session.profile({ x });
  assert.deepEqual(next(), [2]);

  const packed = await Session.create(await graph.toOnnx());
  await assert.rejects(packed.inspect({ x, sum: x }), failure("unsupported", /loadOnnx/));
  assert.deepEqual(
    (await packed.profile({ x, sum: x })).steps.map((step) => step.op),
    ["Add"],
  );
});

test("profile times each step, and writes Chrome's trace format", async () => {
  const session = await sessionOf({ x: floats(256, 256) }, (b, { x }) => ({
    y: b.softmax(b.matmul(x, x, { label: 'a "square"' }), { label: "normalize" }),
  }));
  const profile = await session.profile({ x: randn([256, 256]) });
  const { steps } = profile;
  assert.deepEqual(
    steps.map(({ name, device }) => [name, device]),
    [
      ['a "square"', "cpu"],
      ["normalize", "cpu"],
    ],
  );
  assert.equal(steps[1].op, "Softmax");
  assert.ok(steps[0].ms > 0);

  const [first, second] = JSON.parse(profile.toTrace()).traceEvents;
  assert.deepEqual(
    [first.name, first.ph, first.ts, first.dur],
    ['a "square"', "X", 0, Math.round(steps[0].ms * 1000)],
  );
  assert.equal(second.ts, first.dur);
  await assert.rejects(session.profile({}), failure("missing-input", /"x"/));
});

test("profile sees inside branches and loops", () => assertNestedProfile({}));

test("profile counts each moment once", async (t) => {
  let now = 0;
  t.mock.method(performance, "now", () => now);
  const run = (inputs) => {
    now += 10;
    return inputs;
  };
  t.after(registerOp("Takes10", { infer: (specs) => specs, run }));
  const session = await sessionOf({ x: floats(1) }, (b, { x }) => {
    const slow = (v) => b.op("Takes10", [v]);
    const body = (v) =>
      b.cond(
        b.lesser(b.reduceSum(v), 2),
        () => slow(b.add(v, 1)),
        () => [v],
      );
    return {
      y: slow(b.whileLoop([x], () => b.constant(tensor(true)), body, { maxIterations: 5 })[0])[0],
    };
  });
  const { steps } = await session.profile({ x: tensor([-1]) });
  assert.ok(["Loop", "If"].every((op) => steps.some((step) => step.op === op)));
  assert.deepEqual(
    steps.filter(({ ms }) => ms > 0.001).map(({ op, ms }) => [op, Math.round(ms)]),
    [
      ["Takes10", 30],
      ["Takes10", 10],
    ],
  );
});

test("profile sees inside a deferred node, however often it is compiled", async () => {
  const session = await sessionOf(
    { x: floats(1, 1, 1, 1, 1, 2), axes: { dtype: "int64", shape: [12, 1] } },
    (b, { x, axes }) => {
      const count = b.constant(tensor(0, [], "int64"));
      const body = (i, sum) => [
        b.add(i, 1),
        b.add(sum, b.reduceMax(b.op("ReduceL1", [x, b.gather(axes, i)], {}, { label: "norm" })[0])),
      ];
      return { y: b.whileLoop([count, b.constant(tensor(0))], (i) => b.lesser(i, 12), body)[1] };
    },
  );
  const axes = tensor(
    Array.from({ length: 12 }, (_, i) => i % 6),
    [12, 1],
    "int64",
  );
  const { steps } = await session.profile({ x: randn([1, 1, 1, 1, 1, 2]), axes });
  // Six different axes are more than the node keeps plans for.
  assert.deepEqual(
    steps.filter(({ name }) => name === "norm").map(({ op }) => op),
    ["ReduceL1", "Abs", "ReduceSum"],
  );
});
