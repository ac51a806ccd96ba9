// Operators that are written in JavaScript.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { freeze, GraphBuilder, loadOnnx, registerOp, Session, tensor, Variable } from "heddle";
import { failure, floats, graphOf, python, sessionOf } from "../support/helpers.mjs";

/** An operator that applies `map` to each element. */
const mapping = (map, more) => ({
  infer: ([x]) => [x],
  run: ([x], attributes) => [
    tensor(
      x.data.map((element) => map(element, attributes)),
      x.shape,
    ),
  ],
  ...more,
});

/** Registers an operator until the test ends. */
const register = (t, name, definition) => t.after(registerOp(name, definition));

/** A session of y = the operator applied to a vector x. */
const applying = (name, attributes) =>
  sessionOf({ x: floats(null) }, (b, { x }) => ({ y: b.op(name, [x], attributes)[0] }));

const apply = (session, ...elements) => session.runSync({ x: tensor(elements) }).y.toArray();

test("a JavaScript operator runs in the middle of a graph, also once unregistered", async () => {
  const unregister = registerOp(
    "Power",
    mapping((x, { n }) => x ** n, { gradient: () => [null] }),
  );
  const graph = graphOf({ x: floats("batch") }, (b, { x }) => {
    const [cubed] = b.op("Power", [b.add(x, 1)], { n: 3 });
    assert.deepEqual(cubed.shape, ["batch"]);
    return { y: b.neg(cubed) };
  });
  unregister();
  unregister();
  await assert.rejects(applying("Power"), failure("unsupported", /Power/));
  assert.deepEqual(apply(await Session.create(graph), 1, 2), [-8, -27]);
  assert.deepEqual(apply(await Session.create((await freeze(graph)).graph), 0), [-1]);
  await assert.rejects(graph.toOnnx(), failure("unsupported", /Power/));
});

test("it may have several results, omitted operands, and sizes found as it runs", async (t) => {
  register(t, "Twice", {
    infer: ([x, omitted]) => [
      { dtype: x.dtype, shape: [x.shape[0] * 2] },
      { dtype: "bool", shape: omitted === null ? [] : [9] },
    ],
    run: ([x, omitted]) => [tensor([...x.data, ...x.data]), tensor(omitted === null)],
  });
  const session = await sessionOf({ x: floats(null) }, (b, { x }) => {
    const [y, flag] = b.op("Twice", [x, null, x]);
    assert.deepEqual([y.shape, flag.dtype], [[null], "bool"]);
    assert.throws(
      () => b.op("Twice", [x], {}, { outputs: 3 }),
      failure("invalid-argument", /2 results/),
    );
    return { y: b.neg(y), flag };
  });
  assert.deepEqual(apply(session, 1, 2), [-1, -2, -1, -2]);
  assert.deepEqual(apply(session), []);
  assert.equal(session.runSync({ x: tensor([1]) }).flag.toArray(), true);
});

test("only a pure operator is folded", async (t) => {
  for (const pure of [undefined, true]) {
    let calls = 0;
    register(
      t,
      "Count",
      mapping(() => ++calls, { pure }),
    );
    const graph = graphOf({}, (b) => ({ y: b.op("Count", [0])[0] }));
    const session = await Session.create(graph);
    assert.deepEqual(
      [1, 2].map(() => session.runSync({}).y.toArray()),
      pure ? [1, 1] : [1, 2],
    );
    assert.equal((await freeze(graph)).graph.nodeCount, pure ? 0 : 1);
  }
});

test("a pure operator that cannot be folded fails only the run that reaches it", async (t) => {
  const cause = new Error("broken");
  const run = () => {
    throw cause;
  };
  register(t, "Broken", { infer: (specs) => specs, run, pure: true });
  const graph = graphOf({ x: floats(1) }, (b, { x }) => {
    const broken = () => b.op("Broken", [tensor([1])]);
    return { y: b.cond(b.greater(b.reduceSum(x), 0), broken, () => [x])[0] };
  });
  for (const model of [graph, (await freeze(graph)).graph]) {
    const session = await Session.create(model);
    assert.throws(() => apply(session, 1), { code: "callback-failed", cause });
    assert.deepEqual(apply(session, -1), [-1]);
  }
});

test("an expansion is compiled and exported, and keeps the operators that it uses", async () => {
  const registrations = [
    registerOp("Square", { expand: (b, [x]) => [b.mul(x, x)] }),
    registerOp("Moments", {
      expand: (b, [x, axes], { scale }) => [
        b.op("ReduceSum", [x, axes])[0],
        b.mul(b.op("Square", [x])[0], scale),
      ],
    }),
  ];
  const graph = graphOf({ x: floats("n") }, (b, { x }) => {
    const [sum, squares] = b.op("Moments", [x, tensor([0n])], { scale: 10 });
    assert.deepEqual([sum.shape, squares.shape], [[1], ["n"]]);
    return { y: b.add(sum, squares) };
  });
  for (const unregister of registrations) unregister();
  assert.deepEqual(
    graph.nodes.map((node) => node.op),
    ["Moments", "Add"],
  );
  for (const model of [graph, await graph.toOnnx()]) {
    assert.deepEqual(apply(await Session.create(model), 1, 2), [13, 43]);
  }
});

test("freezing removes the dropout inside an expansion", async (t) => {
  register(t, "Noisy", { expand: (b, [x]) => [b.dropout(x, { ratio: 0.5 })] });
  register(t, "Block", { expand: (b, inputs) => [b.neg(b.op("Noisy", inputs)[0])] });
  const { graph } = await freeze(
    graphOf({ x: floats(2) }, (b, { x }) => ({ y: b.op("Block", [x])[0] })),
  );
  assert.deepEqual(
    graph.nodes.map((node) => node.op),
    ["Neg"],
  );
});

test("a model finds an operator by its domain and name", async (t) => {
  const script = fileURLToPath(new URL("../support/write_custom_model.py", import.meta.url));
  const model = Buffer.from(python(script).trim(), "hex");
  await assert.rejects(loadOnnx(model), failure("unsupported", /com\.example\.Scale/));
  register(
    t,
    "Scale",
    mapping((x, { by, unit }) => x * by + unit.length, { domain: "com.example" }),
  );
  assert.deepEqual(apply(await Session.create(model), -1, 2), [0, 7]);
  register(t, "Scale", { domain: "com.example", expand: (b, [x], { by }) => [b.sub(x, by)] });
  register(t, "Relu", mapping(Math.abs));
  assert.deepEqual(apply(await Session.create(model), -1, 5), [4, 2]);
});

test("it leaves alone the nodes that a typed method adds of its own accord", async (t) => {
  for (const name of ["Mul", "Shape", "Add", "Not"])
    register(
      t,
      name,
      mapping(() => 1000),
    );
  const session = await sessionOf({ x: floats(2) }, (b, { x }) => {
    const column = b.reshape(x, [b.dim(x, 0), 1]);
    const unit = b.batchNorm(column, { epsilon: 0 });
    return { y: b.where(b.notEqual(unit, 0), unit, 7) };
  });
  assert.deepEqual(apply(session, 1, 5), [[-1], [1]]);
});

test("it wins over a built-in in the author's nodes, but not in expansions or fusions", async (t) => {
  const earlier = await applying("Relu");
  register(t, "Relu", { expand: (b, [x]) => [b.add(b.relu(x), 100)] });
  register(
    t,
    "Abs",
    mapping(() => 1000),
  );
  assert.deepEqual(apply(earlier, -1, 1), [0, 1]);
  assert.deepEqual(apply(await applying("Relu"), -1, 1), [100, 101]);
  assert.deepEqual(apply(await applying("Softsign"), -1, 3), [-0.5, 0.75]);
  const dense = await sessionOf({ x: floats(1) }, (b, { x }) => ({
    y: b.relu(b.matmul(b.reshape(x, [1, 1]), tensor([[-1, 1]]))),
  }));
  assert.deepEqual(apply(dense, 2), [[100, 102]]);

  registerOp(
    "Abs",
    mapping(() => 7),
  )();
  assert.deepEqual(apply(await applying("Abs"), 1), [1000]);
});

test("a callback that fails rejects that run, and the session lives on", async (t) => {
  let run;
  register(t, "Fickle", { infer: ([x]) => [x], run: (tensors) => run(tensors) });
  const v = new Variable(tensor(0));
  const session = await sessionOf({ x: floats(null) }, (b, { x }) => {
    b.assign(v, b.add(v, 1));
    return { y: b.op("Fickle", [x], {}, { label: "middle" })[0] };
  });
  const x = tensor([1, 2]);
  const cause = new RangeError("no luck");
  run = () => {
    throw cause;
  };
  await assert.rejects(session.run({ x }), (error) => {
    assert.equal(error.cause, cause);
    return failure("callback-failed", /Fickle node "middle"/, /no luck/)(error);
  });
  for (const [callback, ...expected] of [
    [() => [tensor([1, 2, 3])], "shape-mismatch", /\[3\]/, /\[2\]/],
    [() => [tensor([1n, 2n])], "callback-failed", /int64/],
    [() => [x, x], "callback-failed", /2 results/],
    [() => [[1, 2]], "invalid-argument", /Tensor/],
    [async () => [x], "callback-failed", /Promise/],
    [() => [session.runSync({ x }).y], "callback-failed", /runSync/],
  ]) {
    run = callback;
    assert.throws(() => session.runSync({ x }), failure(...expected, /Fickle/));
  }
  run = (tensors) => {
    session.dispose();
    return tensors;
  };
  assert.deepEqual(apply(session, 1, 2), [1, 2]);
  assert.equal((await v.read()).toArray(), 1);
});

test("bad definitions and bad inference are refused", (t) => {
  for (const bad of [
    {},
    { infer: () => [] },
    mapping(Math.abs, { expand: () => [] }),
    mapping(Math.abs, { gradient: 1 }),
  ]) {
    assert.throws(() => registerOp("Bad", bad), failure("invalid-argument", /Bad/));
  }
  const misspelt = mapping(Math.abs, { gradients: () => [] });
  assert.throws(() => registerOp("Bad", misspelt), failure("invalid-argument", /"gradients"/));
  const b = new GraphBuilder();
  const x = b.input("x", floats(2));
  const v = new Variable(tensor(1));
  const inferring = (infer) => ({ infer, run: () => [] });
  for (const [definition, ...expected] of [
    [inferring(() => assert.fail("needs rank 3")), "callback-failed", /needs rank 3/],
    [inferring(([spec]) => spec), "callback-failed", /array/],
    [inferring(() => [floats(1.5)]), "invalid-argument", /1\.5/],
    [inferring(() => [{ dtype: "float", shape: [] }]), "invalid-argument", /dtype/],
    [{ expand: (inner, [a]) => [inner.add(a, tensor([1, 2, 3]))] }, "shape-mismatch", /Add/],
    [{ expand: (inner, inputs) => inner.op("Bad", inputs) }, "limit-exceeded", /nest/],
    [{ expand: (inner, [a]) => [inner.add(a, v)] }, "unsupported", /operand/],
    [{ expand: () => [b.neg(x)] }, "invalid-argument", /builder/],
  ]) {
    register(t, "Bad", definition);
    assert.throws(() => b.op("Bad", [x]), failure(...expected, /Bad/));
  }
  assert.equal(b.nodeCount, 0);
});
