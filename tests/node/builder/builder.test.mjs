import assert from "node:assert/strict";
import { test } from "node:test";
import { GraphBuilder, loadOnnx, manualSeed, ones, randn, Session, tensor, zeros } from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";

test("values have names, dtypes and symbolic shapes", () => {
  const b = new GraphBuilder();
  const x = b.input("x", floats("batch", null, -1, 4));
  assert.deepEqual([x.name, x.dtype, x.shape], ["x", "float32", ["batch", null, null, 4]]);
  assert.equal(b.input("x", floats("batch", -1, null, 4)), x);
  assert.throws(() => b.input("x", floats(4)), failure("invalid-argument", /"x"/, /\[4\]/));

  const sum = b.named("sum", b.reduceSum(x, { axes: [1, 2] }));
  assert.deepEqual([sum.name, sum.shape, b.nodeCount], ["sum", ["batch", 4], 1]);
  assert.equal(b.value("sum"), sum);
  assert.throws(() => b.named("x", sum), failure("invalid-argument", /"x"/));
  assert.throws(() => b.value("y"), failure("invalid-argument", /"y"/));
});

test("what does not fit fails at the call, naming the operator and both operands", () => {
  const b = new GraphBuilder();
  const x = b.input("x", floats(2, 3));
  assert.throws(() => b.add(x, zeros([4])), failure("shape-mismatch", /Add/, /\[2, 3\]/, /\[4\]/));
  assert.throws(
    () => b.matmul(x, x, { label: "head" }),
    failure("shape-mismatch", /MatMul/, /head/),
  );
  assert.throws(
    () => b.linear(x, zeros([3, 5])),
    failure("shape-mismatch", /linear/, /\[2, 3\]/, /\[3, 5\]/),
  );
  assert.throws(
    () => b.mul(x, zeros([3], "int32")),
    failure("invalid-argument", /Mul/, /float32\[2, 3\]/, /int32\[3\]/),
  );
  assert.throws(() => b.mul(zeros([3], "int32"), 0.5), failure("invalid-argument", /0.5/, /int32/));
  assert.throws(() => b.slice(x, [0, 2], [2, 2]), failure("shape-mismatch", /axis 1/));
  assert.throws(() => b.softmax(x, { axsi: 0 }), failure("invalid-argument", /axsi/));
  assert.throws(() => b.relu([1, 2]), failure("invalid-argument", /Relu/, /\[1, 2\]/));
  assert.throws(() => b.op("Nonesuch", [x]), failure("unsupported", /Nonesuch/));
  assert.throws(() => b.op("Relu", [x], { alpha: 1 }), failure("invalid-argument", /alpha/));
  assert.throws(() => b.build(x), failure("invalid-argument", /by name/));
  assert.equal(b.nodeCount, 0);
});

test("a value serves only its own builder, until that is cleared or disposed", () => {
  const b = new GraphBuilder();
  const x = b.input("x", floats(1));
  const graph = b.build({ y: b.relu(x) });
  assert.throws(() => new GraphBuilder().relu(x), failure("invalid-argument", /another builder/));
  b.clear();
  assert.equal(b.nodeCount, 0);
  assert.throws(() => b.relu(x), failure("invalid-argument", /clear/));
  b[Symbol.dispose]();
  assert.throws(() => b.input("z", floats(1)), failure("disposed"));
  assert.equal(graph.nodes[0].op, "Relu");
});

test("constants are copied, and numbers keep float64's precision", async () => {
  const weight = tensor([2], [1], "float64");
  const session = await sessionOf({ x: { dtype: "float64", shape: [1] } }, (b, { x }) => {
    const y = b.add(b.mul(x, b.constant(weight)), 0.1);
    weight.data[0] = 100;
    return { y };
  });
  assert.equal(session.runSync({ x: ones([1], "float64") }).y.data[0], 2.1);
});

test("op takes attributes of each kind, omitted operands and domains", async () => {
  const session = await sessionOf({ x: floats(4) }, (b, { x }) => ({
    clipped: b.op("Clip", [x, null, 2])[0],
    whole: b.op("Cast", [x], { to: "int32" })[0],
    tail: b.op("Split", [x], { num_outputs: 2n }, { outputs: 2 })[1],
    filled: b.op("ConstantOfShape", [tensor([2n])], { value: tensor([7]) })[0],
    gelu: b.op("Gelu", [b.mul(x, 100)], {}, { domain: "com.microsoft" })[0],
  }));
  const outputs = Object.values(session.runSync({ x: tensor([1, 2, 3, 4]) }));
  assert.deepEqual(
    outputs.map((output) => output.toArray()),
    [
      [1, 2, 2, 2],
      [1, 2, 3, 4],
      [3, 4],
      [7, 7],
      [100, 200, 300, 400],
    ],
  );
});

test("sizes may be the names of dimensions, or values", async () => {
  const specs = { x: floats("n", 2), from: { dtype: "int32", shape: [] } };
  const session = await sessionOf(specs, (b, { x, from }) => ({
    flipped: b.reshape(x, [-1, "n"]),
    flat: b.reshape(x, [b.mul(b.dim(x, 0), 2)]),
    spread: b.expand(5, ["n"]),
    window: b.slice(x, [from, 1], [2, 1]),
  }));
  assert.deepEqual(session.outputs[0].shape, [2, "n"]);
  const run = (from) =>
    session.runSync({ x: tensor([1, 2, 3, 4, 5, 6], [3, 2]), from: tensor(from, [], "int32") });
  assert.deepEqual(
    Object.values(run(0)).map((output) => output.toArray()),
    [
      [
        [1, 2, 3],
        [4, 5, 6],
      ],
      [1, 2, 3, 4, 5, 6],
      [5, 5, 5],
      [[2], [4]],
    ],
  );
  assert.deepEqual(run(-2).window.toArray(), [[4], [6]]);
});

test("dropout zeros its ratio and scales the rest", async () => {
  const session = await sessionOf({ x: floats(10000) }, (b, { x }) => ({
    y: b.dropout(x, { ratio: 0.75 }),
  }));
  const kept = session.runSync({ x: ones([10000]) }).y.data.filter((value) => value !== 0);
  assert.ok(kept.every((value) => value === 4));
  assert.ok(Math.abs(kept.length - 2500) < 300, `${kept.length} were kept`);
});

test("cond runs only the branch that is taken", async () => {
  const specs = { x: floats(2), at: { dtype: "int64", shape: [] } };
  const session = await sessionOf(specs, (b, { x, at }) => ({
    y: b.cond(
      b.lesser(at, 2),
      () => [b.gather(x, at)],
      () => [-1],
    )[0],
  }));
  const run = (at) => session.runSync({ x: tensor([5, 6]), at: tensor(at) }).y.toArray();
  assert.deepEqual([run(1n), run(99n)], [6, -1]);
});

test("whileLoop tests first, may change shapes, and stops at maxIterations", async () => {
  const session = await sessionOf({ limit: floats() }, (b, { limit }) => {
    const [, powers] = b.whileLoop(
      [1, zeros([0])],
      (power) => b.lesser(power, limit),
      (power, list) => [b.mul(power, 2), b.concat([list, b.reshape(power, [1])], 0)],
      { maxIterations: 4 },
    );
    return { powers };
  });
  const run = (limit) => session.runSync({ limit: tensor(limit) }).powers.toArray();
  assert.deepEqual([run(0), run(5), run(1000)], [[], [1, 2, 4], [1, 2, 4, 8]]);
});

test("a body that changes a shape is not held to the sizes of its first iteration", async () => {
  // Each of these appends to [1, 2] twice, and reads the length in another way.
  const cases = {
    "the last element": [(b, v) => b.add(b.slice(v, [-1], [1]), 1), [1, 2, 3, 4]],
    "the rest": [(b, v) => b.slice(v, [1], [-1]), [1, 2, 2, 2, 2]],
    "a scale of ones": [
      (b, v) => b.slice(b.layerNorm(b.mul(v, 0), { bias: v }), [-1], [1]),
      [1, 2, 2, 2],
    ],
    "a named value": [(b, v) => b.named("last", b.slice(b.named("v", v), [-1], [1])), [1, 2, 2, 2]],
  };
  const loops = {
    whileLoop: (b, x, step) =>
      b.whileLoop(
        [x],
        () => tensor(true, [], "bool"),
        (v) => [step(v)],
        { maxIterations: 2 },
      )[0],
    scan: (b, x, step) => b.scan([x], [ones([2])], ([v]) => ({ carried: [step(v)] })).carried[0],
  };
  for (const [name, [more, expected]] of Object.entries(cases)) {
    for (const [kind, loop] of Object.entries(loops)) {
      const session = await sessionOf({ x: floats(2) }, (b, { x }) => ({
        y: loop(b, x, (v) => b.concat([v, more(b, v)], 0)),
      }));
      const { y } = session.runSync({ x: tensor([1, 2]) });
      assert.deepEqual(y.toArray(), expected, `${name}, in ${kind}`);
    }
  }
});

test("a body's last call shows only the sizes that hold in every iteration", () => {
  const shapesSeen = (next) => {
    const b = new GraphBuilder();
    const seen = [];
    b.scan([ones([1, 3]), ones([1, 3])], [ones([3])], ([newer, older]) => {
      seen.push([newer.shape, older.shape]);
      return { carried: [next(b, newer), newer] };
    });
    return seen;
  };
  assert.equal(shapesSeen((b, v) => b.neg(v)).length, 1);
  // `older` lags behind, and so changes only in the second iteration.
  for (const [rows, columns] of shapesSeen((b, v) => b.concat([v, v], 0)).at(-1)) {
    assert.throws(() => 1 / rows, failure("invalid-argument", /a loop may change/, /b\.dim/));
    assert.throws(() => rows > 0, failure("invalid-argument", /a loop may change/));
    assert.equal(columns, 3);
  }
});

test("scan carries values and stacks outputs, around a nested cond", async () => {
  const session = await sessionOf({ x: floats("n") }, (b, { x }) => {
    const { carried, outputs } = b.scan([0], [x], ([sum], [item]) => {
      const next = b.cond(
        b.greater(item, 0),
        () => [b.add(sum, item)],
        () => [sum],
      );
      return { carried: next, outputs: next };
    });
    return { total: carried[0], sums: outputs[0] };
  });
  const { total, sums } = session.runSync({ x: tensor([1, -5, 2]) });
  assert.deepEqual([total.toArray(), sums.toArray()], [3, [1, 1, 3]]);
});

test("a body's errors and values stay with it", () => {
  const b = new GraphBuilder();
  const x = b.input("x", floats());
  const positive = b.greater(x, 0);
  const cause = new Error("mine");
  const fail = () => {
    throw cause;
  };
  assert.throws(() => b.cond(positive, fail, () => [x]), { code: "callback-failed", cause });
  assert.throws(
    () =>
      b.cond(
        positive,
        () => [x],
        () => [x, x],
      ),
    failure("invalid-argument", /array of 1/),
  );
  assert.throws(
    () =>
      b.cond(
        positive,
        () => b.dispose(),
        () => [x],
      ),
    failure("invalid-argument", /inside/),
  );
  const inner = [];
  b.cond(
    positive,
    () => [inner[inner.push(b.neg(x)) - 1]],
    () => [x],
  );
  assert.throws(() => b.relu(inner[0]), failure("invalid-argument", /body/));
  assert.deepEqual(
    b.build({ y: b.relu(x) }).nodes.map((node) => node.op),
    ["Greater", "If", "Relu"],
  );
});

test("a graph describes its nodes and values", () => {
  const graph = graphOf({ x: floats("n", 2) }, (b, { x }) => {
    const hidden = b.named("hidden", b.leakyRelu(x, { alpha: 0.5, label: "first" }));
    return { y: b.mul(hidden, hidden, { label: "second" }) };
  });
  assert.deepEqual(
    [graph.inputs, graph.outputs],
    [[{ name: "x", ...floats("n", 2) }], [{ name: "y", ...floats("n", 2) }]],
  );
  assert.deepEqual(graph.nodes, [
    {
      name: "first",
      op: "LeakyRelu",
      inputs: ["x"],
      outputs: ["hidden"],
      attributes: { alpha: 0.5 },
    },
    { name: "second", op: "Mul", inputs: ["hidden", "hidden"], outputs: ["y"], attributes: {} },
  ]);
  assert.deepEqual(graph.value("hidden"), {
    name: "hidden",
    ...floats("n", 2),
    producer: "first",
    consumers: ["second"],
  });
  assert.equal(graph.value("x").producer, null);
  assert.throws(() => graph.value("z"), failure("invalid-argument", /"z"/));
  assert.match(graph.toString(), /^hidden: float32\[n, 2\] = LeakyRelu\(x, alpha=0.5\)$/m);
  assert.match(graph.toDot(), /node0 -> node1/);
});

test("names stay text in a diagram", () => {
  const name = 'a"]; b [x="\\N&lt;\n';
  const graph = graphOf({ [name]: floats(name) }, (b, inputs) => ({
    y: b.relu(inputs[name], { label: name }),
  }));
  const plain = graphOf({ x: floats("n") }, (b, { x }) => ({ y: b.relu(x) }));
  const structure = (dot) => dot.replace(/"(\\.|[^"\\\n])*"/g, '""');
  assert.equal(structure(graph.toDot()), structure(plain.toDot()));
  assert.ok(graph.toDot().includes(String.raw`a\"]; b [x=\"\\N&amp;lt; `));
});

test("a built graph survives export", async () => {
  manualSeed(0);
  const graph = graphOf({ x: floats("n", 4) }, (b, { x }) => {
    const hidden = b.linear(x, randn([3, 4]), randn([3]), { activation: "relu" });
    return {
      y: b.cond(
        b.greater(b.reduceSum(x), 0),
        () => [b.softmax(hidden)],
        () => [hidden],
      )[0],
    };
  });
  const loaded = await loadOnnx(await graph.toOnnx());
  assert.deepEqual(loaded.inputs, graph.inputs);
  const feeds = { x: ones([2, 4]) };
  assert.deepEqual(
    (await Session.create(loaded)).runSync(feeds),
    (await Session.create(graph)).runSync(feeds),
  );
});
