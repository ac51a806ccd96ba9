// GraphBuilder.gradients: what it promises beyond the rules of single operators.

import assert from "node:assert/strict";
import { test } from "node:test";
import {
  freeze,
  GraphBuilder,
  loadOnnx,
  manualSeed,
  memory,
  ones,
  randn,
  registerOp,
  Session,
  tensor,
  Variable,
} from "heddle";
import { failure, floats, graphOf, sessionOf } from "../support/helpers.mjs";
import { assertClose } from "./check.mjs";

/** The values that `build(b, x)` gives for a tensor, as nested arrays. */
async function computed(x, build, shape = x.shape) {
  const b = new GraphBuilder();
  const input = b.input("x", { dtype: x.dtype, shape });
  const results = await b.evaluate(build(b, input), { x });
  b.dispose();
  return results.map((result) => result.toArray());
}

const X = tensor([1, 2, 3]);

test("a seed weighs the elements of y, and broadcasts", async () => {
  const results = await computed(X, (b, x) =>
    [undefined, 10, tensor([1, 0, -1])].flatMap((seed) => b.gradients(b.mul(x, x), [x], { seed })),
  );
  assert.deepEqual(results, [
    [2, 4, 6],
    [20, 40, 60],
    [2, 0, -6],
  ]);
});

test("what y does not depend on gets zeros, and an inner value has a gradient", async () => {
  const unused = new Variable(ones([2]));
  const results = await computed(
    X,
    (b, x) => {
      const inner = b.mul(x, 2);
      const y = b.mul(inner, inner);
      return b.gradients(y, [unused, b.exp(x), inner, x, y]);
    },
    [null],
  );
  assert.deepEqual(results, [
    [0, 0],
    [0, 0, 0],
    [4, 8, 12],
    [8, 16, 24],
    [1, 1, 1],
  ]);
});

test("stopGradient, integers and shapes pass no gradient", async () => {
  const results = await computed(X, (b, x) =>
    [
      b.stopGradient(x),
      b.cast(b.cast(x, "int32"), "float32"),
      b.cast(b.dim(x, 0), "float32"),
    ].flatMap((factor) => b.gradients(b.mul(x, factor), [x])),
  );
  assert.deepEqual(results, [
    [1, 2, 3],
    [1, 2, 3],
    [3, 3, 3],
  ]);
});

test("at a corner the gradient is PyTorch's", async () => {
  const results = await computed(tensor([0, 0, -1]), (b, x) =>
    [
      b.relu(x),
      b.abs(x),
      b.max(x, 0),
      b.clamp(x, { minValue: 0, maxValue: 1 }),
      b.reduceMax(x),
      b.reduceL2(b.relu(x)),
      b.op("MaxPool", [b.reshape(x, [1, 1, 3])], { kernel_shape: [3] })[0],
    ].flatMap((y) => b.gradients(y, [x])),
  );
  const expected = [
    [0, 0, 0],
    [0, 0, -1],
    [0.5, 0.5, 0],
    [1, 1, 0],
    [0.5, 0.5, 0],
    [0, 0, 0],
    [1, 0, 0],
  ];
  assert.deepEqual(results, expected);
});

test("the mean of more elements than float16 can count has a gradient", async () => {
  const [dx] = await computed(ones([2 ** 17], "float16"), (b, x) =>
    b.gradients(b.reduceMean(x), [x], { seed: 2 ** 15 }).map((g) => b.cast(g, "float32")),
  );
  assert.deepEqual(new Set(dx), new Set([0.25]));
});

test("a symbolic dimension is summed over in the runs where it is 1", async () => {
  for (const shape of [["n", 2], null]) {
    const session = await sessionOf(
      { p: { dtype: "float32", shape }, q: floats("m", 2) },
      (b, { p, q }) => {
        const [dp, dq] = b.gradients(b.mul(p, q), [p, q]);
        return { dp, dq };
      },
    );
    const [one, two] = [
      [[1, 2]],
      [
        [3, 4],
        [5, 6],
      ],
    ];
    const run = (p, q) => Object.values(session.runSync({ p, q })).map((g) => g.toArray());
    assert.deepEqual(run(tensor(one), tensor(two)), [[[8, 10]], [one[0], one[0]]]);
    assert.deepEqual(run(tensor(two), tensor(one)), [[one[0], one[0]], [[8, 10]]]);
    assert.deepEqual(run(tensor(two), tensor(two)), [two, two]);
    assert.deepEqual(run(tensor(one), ones([0, 2])), [[[0, 0]], []]);
  }
});

test("a variable's gradient sums its reads, in bodies and in called graphs too", async () => {
  const w = new Variable(tensor(2));
  const scaling = graphOf({ x: floats(3) }, (b, { x }) => ({ y: b.mul(x, w) }));
  const results = await computed(X, (b, x) => {
    const small = b.constant(tensor(5));
    const called = b.call(scaling, { x: b.call(scaling, { x }).y }).y;
    const [y] = b.whileLoop(
      [called],
      () => tensor(true, [], "bool"),
      (h) => [b.mul(b.mul(h, w), small)],
      { maxIterations: 2 },
    );
    return b.gradients(y, [w, small]);
  });
  // y sums to 6 w⁴ s².
  assert.deepEqual(results, [6 * 4 * 8 * 25, 6 * 16 * 2 * 5]);
});

test("a gradient that is taken inside a loop follows a carried value as it grows", async () => {
  // The gradient of a mean of n elements is 1/n for each.
  const grow = (b, v) => b.concat([v, b.gradients(b.reduceMean(v), [v])[0]], 0);
  const session = await sessionOf({ x: floats(1) }, (b, { x }) => ({
    looped: b.whileLoop(
      [x],
      (v) => b.lesser(b.dim(v, 0), 4),
      (v) => [grow(b, v)],
    )[0],
    scanned: b.scan([x], [ones([2])], ([v]) => ({ carried: [grow(b, v)] })).carried[0],
  }));
  const { looped, scanned } = await session.run({ x: tensor([5]) });
  assert.deepEqual(looped.toArray(), [5, 1, 0.5, 0.5]);
  assert.deepEqual(scanned.toArray(), [5, 1, 0.5, 0.5]);
});

test("dropout's gradient has the mask of the forward run, wherever it stands", async () => {
  const drop = (b, x) => b.dropout(x, { ratio: 0.5 });
  const twice = (b, x, body) =>
    b.whileLoop(
      [x],
      () => tensor(true, [], "bool"),
      (h) => body(h),
      { maxIterations: 2 },
    )[0];
  const inBranch = (b, x) =>
    b.cond(
      b.greater(b.dim(x, 0), 0),
      () => [drop(b, x)],
      () => [x],
    );
  const places = {
    plain: drop,
    branch: (b, x) => inBranch(b, x)[0],
    loop: (b, x) => twice(b, x, (h) => [drop(b, h)]),
    nested: (b, x) => twice(b, x, (h) => inBranch(b, h)),
    scan: (b, x) => b.scan([], [x], (_, [item]) => ({ outputs: [drop(b, item)] })).outputs[0],
    shrinking: (b, x) => twice(b, x, (h) => [b.slice(drop(b, h), [0], [b.sub(b.dim(h, 0), 1)])]),
  };
  for (const [place, build] of Object.entries(places)) {
    const session = await sessionOf({ x: floats(null) }, (b, { x }) => {
      const y = build(b, x);
      const [[first], [again]] = [b.gradients(y, [x]), b.gradients(y, [x])];
      return { y, first, again };
    });
    // Each is linear, so for ones the gradient is the result.
    const { y, first, again } = session.runSync({ x: ones([200]) });
    assert.deepEqual(first.data.subarray(0, y.size), y.data, place);
    assert.deepEqual(again.data, first.data, place);
    assert.equal(new Set(y.data).size, 2, place);
    // A zero that is kept has a gradient, which the result does not show.
    const atZero = session.runSync({ x: tensor(new Float32Array(200)) });
    assert.equal(new Set(atZero.first.data).size, 2, place);
  }
});

const product = {
  infer: ([p]) => [p, p],
  run: ([p, q]) => [
    tensor(
      p.data.map((v) => v * q.data[0]),
      p.shape,
    ),
    p,
  ],
};

test("a custom operator's gradient is used, in a loop and for a second derivative", async (t) => {
  const gradient = (b, { inputs: [p, q], outputs, gradients: [g, ofCopy], attributes }) => {
    assert.deepEqual([outputs.length, attributes], [2, { tag: 7 }]);
    return [b.add(b.op("Product", [g, q], attributes)[0], ofCopy), b.mul(g, p)];
  };
  t.after(registerOp("Product", { ...product, gradient }));
  const w = new Variable(tensor(2));
  const results = await computed(X, (b, x) => {
    const step = ([h]) => ({ carried: b.op("Product", [h, w], { tag: 7 }).slice(0, 1) });
    const [dx, dw] = b.gradients(b.scan([x], [x], step).carried[0], [x, w]);
    return [dx, dw, ...b.gradients(dw, [w])];
  });
  // y sums to 6 w³.
  assert.deepEqual(results, [[8, 8, 8], 6 * 3 * 4, 6 * 6 * 2]);
});

test("a custom gradient may be null, and an expansion is differentiated", async (t) => {
  t.after(registerOp("Opaque", { ...product, gradient: () => [null, null] }));
  t.after(registerOp("Cube", { expand: (b, [x]) => [b.mul(x, b.mul(x, x))] }));
  const results = await computed(X, (b, x) => [
    ...b.gradients(b.op("Opaque", [x, 2])[0], [x]),
    ...b.gradients(b.op("Cube", [x])[0], [x]),
  ]);
  assert.deepEqual(results, [
    [0, 0, 0],
    [3, 12, 27],
  ]);
});

test("bad input is refused by name, and leaves nothing in the graph", async (t) => {
  const gradients = {
    None: undefined,
    Short: (_, { gradients: [g] }) => [g],
    Wide: () => [ones([2, 2]), null],
    Whole: (b, { gradients: [g] }) => [b.cast(g, "int32"), null],
    Throws: () => assert.fail("by design"),
  };
  for (const [name, gradient] of Object.entries(gradients)) {
    t.after(registerOp(name, { ...product, gradient }));
  }
  t.after(registerOp("Noisy", { expand: (b, [x]) => [b.dropout(x, { ratio: 0.5 })] }));
  const b = new GraphBuilder();
  const x = b.input("x", floats(3));
  const refused = (y, ...expected) =>
    assert.throws(() => b.gradients(b.exp(y), [x]), failure(...expected));
  const through = (name) => b.op(name, [x, 2], {}, { label: "mine" })[0];

  refused(through("None"), "unsupported", /None node "mine"/, /no gradient/);
  refused(through("Short"), "callback-failed", /"mine"/, /each of 2 inputs/);
  refused(through("Wide"), "shape-mismatch", /"mine"/, /float32\[2, 2\]/);
  refused(through("Whole"), "invalid-argument", /"mine"/, /int32/);
  refused(through("Throws"), "callback-failed", /"mine"/, /by design/);
  refused(through("Noisy"), "unsupported", /Noisy node "mine"/, /random/);
  const [inBranch] = b.cond(
    b.greater(b.reduceSum(x), 0),
    () => [through("None")],
    () => [x],
  );
  refused(inBranch, "unsupported", /If node/, /None node "mine"/);
  const [quantized] = b.op("QuantizeLinear", [x, 0.1]);
  refused(
    b.op("DequantizeLinear", [quantized, tensor(0.1)])[0],
    "unsupported",
    /DequantizeLinear node/,
    /quantised/,
  );
  const weights = [tensor([[1], [2], [3]], undefined, "int8"), tensor(0.1)];
  const options = { domain: "com.microsoft", label: "mine" };
  const [dense] = b.op("DynamicQuantizeMatMul", [b.reshape(x, [1, 3]), ...weights], {}, options);
  refused(dense, "unsupported", /"mine"/, /quantised/);
  const [item] = b.op("SequenceAt", [b.op("SequenceConstruct", [x])[0], 0n]);
  refused(item, "unsupported", /SequenceAt node/, /sequence/);

  const whole = b.cast(x, "int32");
  assert.throws(() => b.gradients(whole, [x]), failure("invalid-argument", /y must/, /int32/));
  assert.throws(() => b.gradients(x, [whole]), failure("invalid-argument", /wrt/, /int32/));
  assert.throws(() => b.gradients(x, x), failure("invalid-argument", /wrt/));
  assert.throws(() => b.gradients(x, [X]), failure("invalid-argument", /a Value or a Variable/));
  assert.throws(() => b.gradients(x, [x], { seed: whole }), failure("invalid-argument", /seed/));
  assert.throws(
    () => b.gradients(x, [x], { seed: ones([2, 3]) }),
    failure("shape-mismatch", /\[2, 3\]/),
  );
  assert.deepEqual(
    b.build({ x }).nodes.filter(({ name }) => name.endsWith("/gradient")),
    [],
  );

  // An operator without a gradient may stand where none is needed.
  const [dx] = b.gradients(b.mul(x, b.stopGradient(through("None"))), [x]);
  assert.deepEqual((await b.evaluate([dx], { x: X }))[0].toArray(), [2, 4, 6]);
});

test("a chain of 20,000 nodes is differentiated", async () => {
  const [dx] = await computed(X, (b, x) => {
    let y = x;
    for (let i = 0; i < 10_000; i++) y = b.identity(b.neg(y));
    return b.gradients(y, [x]);
  });
  assert.deepEqual(dx, [1, 1, 1]);
});

/** The gradients of a small CNN's loss, whose images are large enough for several tiles. */
function convolutional(b, x, weights) {
  const [first, depthwise, second, last] = weights;
  const node = (op, inputs, attributes) => b.op(op, inputs, attributes)[0];
  let h = b.tanh(node("Conv", [x, first], { pads: [1, 1, 1, 1] }));
  h = node("MaxPool", [h], { kernel_shape: [3, 3], strides: [2, 2] });
  h = node("Conv", [h, depthwise], { group: 72, pads: [1, 1, 1, 1] });
  h = node("AveragePool", [node("Conv", [h, second], { pads: [1, 1, 1, 1] })], {
    kernel_shape: [2, 2],
  });
  const y = b.reduceMean(b.sin(node("Conv", [h, last], { strides: [2, 2], group: 2 })));
  return b.gradients(y, [x, ...weights], { seed: 100 });
}

const CNN_SHAPES = [
  [72, 3, 3, 3],
  [72, 1, 3, 3],
  [32, 72, 3, 3],
  [22, 16, 2, 2],
];

function smallWeights(shape) {
  const elements = randn(shape).data.map((element) => element / 8);
  return new Variable(tensor(elements, shape));
}

test("the tuned kernels of convolutions and pools agree with float64", async () => {
  manualSeed(1);
  const x = randn([7, 3, 20, 17]);
  const variables = CNN_SHAPES.map(smallWeights);
  const [tuned, plain] = await Promise.all(
    ["float32", "float64"].map((dtype) =>
      sessionOf({ x: floats("batch", 3, 20, 17) }, (b, inputs) => {
        const [image, ...weights] = [inputs.x, ...variables].map((v) => b.cast(v, dtype));
        return { ...convolutional(b, image, weights) };
      }),
    ),
  );
  const [actual, expected] = [tuned.runSync({ x }), plain.runSync({ x })];
  for (const name in expected) assertClose(actual[name].data, expected[name].data, 1e-4, name);
  const { steps } = await tuned.profile({ x });
  const count = (name) => steps.filter(({ op }) => op === name).length;
  assert.deepEqual(
    [count("ChannelsLastWeightGradient"), count("ChannelsLastPoolGradient")],
    [4, 2],
  );
});

test("a graph with gradients freezes, and exports in standard operators", async () => {
  manualSeed(2);
  const x = randn([1, 3, 9, 9]);
  const variables = CNN_SHAPES.map(smallWeights);
  const graph = graphOf({ x: floats("batch", 3, 9, 9) }, (b, inputs) => ({
    ...convolutional(b, b.stopGradient(inputs.x), variables),
  }));
  const loaded = await loadOnnx(await (await freeze(graph)).graph.toOnnx());
  assert.deepEqual(
    loaded.nodes.filter(({ op }) => op.includes(".")),
    [],
  );
  const expected = (await Session.create(graph)).runSync({ x });
  const actual = (await Session.create(loaded)).runSync({ x });
  for (const name in expected) assertClose(actual[name].data, expected[name].data, 1e-4, name);
});

test("a step of descent is one plan without transposes, in flat memory", async () => {
  manualSeed(3);
  const weights = [[8, 4], [8], [3, 8]].map((shape) => new Variable(randn(shape)));
  const session = await sessionOf({ x: floats("batch", 4) }, (b, { x }) => {
    const y = b.linear(b.relu(b.linear(x, weights[0], weights[1])), weights[2]);
    const loss = b.reduceMean(b.mul(y, y));
    for (const [i, gradient] of b.gradients(loss, weights).entries()) {
      b.assign(weights[i], b.sub(weights[i], b.mul(gradient, 0.01)));
    }
    return { loss };
  });
  const feeds = { x: randn([16, 4]) };
  const train = (count) => Array.from({ length: count }, () => session.runSync(feeds).loss.data[0]);
  const [first] = train(10);
  const { usedBytes } = memory();
  assert.ok(train(1000).at(-1) < first / 100);
  // The allocator may hand out a block 8 bytes larger than last time. The least leak is 16 a step.
  assert.ok(memory().usedBytes - usedBytes < 1000);
  const { steps } = await session.profile(feeds);
  assert.deepEqual(
    steps.filter(({ op }) => op === "Transpose"),
    [],
  );
});
