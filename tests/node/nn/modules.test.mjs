// Modules and layers, outside training. tests/models/training.test.mjs holds them against PyTorch.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { freeze, manualSeed, memory, ones, randn, Session, tensor, Variable, zeros } from "heddle";
import * as nn from "heddle/nn";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import { assertClose, moduleOf, read, Scale, TRAINING } from "../support/nn.mjs";

const run = async (module, x, options) => (await module.run(tensor(x), options)).toArray();

test("heddle/nn works by itself, and reads its input before the engine has started", () => {
  const script = `
    import { ReLU } from "heddle/nn";
    const x = { dtype: "float32", shape: [2], data: Float32Array.of(-1, 2) };
    const y = new ReLU().run(x);
    x.data.fill(7);
    console.log(String((await y).data));`;
  const printed = execFileSync(process.execPath, ["--input-type=module", "-e", script]);
  assert.equal(String(printed), "0,2\n");
});

test("fields register under PyTorch's names, and a shared variable once", () => {
  const embedding = new nn.Embedding(5, 4);
  const head = Object.assign(new nn.Linear(4, 5, { bias: false }), { weight: embedding.weight });
  const blocks = [new nn.Sequential(new nn.ReLU(), new nn.BatchNorm(4)), [new nn.LayerNorm(4)]];
  const gain = new Variable(ones([1]));
  const net = moduleOf(() => {}, { embedding, blocks, head, gain, other: [1, null, "text"] });
  head.parent = net;
  assert.deepEqual(
    [...net.parameters().keys()],
    "embedding.weight blocks.0.1.weight blocks.0.1.bias blocks.1.0.weight blocks.1.0.bias gain".split(
      " ",
    ),
  );
  assert.deepEqual(net.children(), [embedding, ...blocks.flat(), head]);
  blocks[0].requiresGrad(false);
  assert.equal(net.parameters().size, 4);
  assert.equal(net.requiresGrad(true).parameters().size, 6);
});

test("weights start from PyTorch's distributions", async () => {
  manualSeed(1);
  const attention = new nn.MultiHeadAttention(64, 4);
  const uniform = [
    [new nn.Linear(100, 80).weight, 0.1],
    [new nn.Conv2d(8, 200, 5, { groups: 2 }).weight, 0.1],
    [new nn.LSTM(100, 25).parameters().get("weight_ih_l0"), 0.2],
    [attention.in_proj_weight, Math.sqrt(6 / 256)],
  ];
  const meanSquare = (data) => data.reduce((sum, x) => sum + x * x, 0) / data.length;
  for (const [variable, bound] of uniform) {
    const { data } = await variable.read();
    assertClose([Math.min(...data) / bound, Math.max(...data) / bound], [-1, 1], 0.01);
    assertClose(meanSquare(data) / bound ** 2, 1 / 3, 0.02);
  }
  assertClose(meanSquare((await new nn.Embedding(100, 100).weight.read()).data), 1, 0.05);
  assert.deepEqual(await attention.out_proj.bias.read(), zeros([64]));
});

test("forward is traced once for each mode and all shapes, until invalidate", async () => {
  const scale = new Scale(2);
  const net = new nn.Sequential(scale);
  for (const shape of [
    [1, 2],
    [3, 2],
    [3, 5],
    [0, 1],
    [1, 2],
  ]) {
    const y = await net.run(ones(shape));
    assert.deepEqual([y.shape, y.data], [shape, ones(shape).data.fill(2)]);
  }
  assert.equal(scale.traces, 1);
  await run(net, [[1]], TRAINING);
  await run(net, [[1]]);
  scale.weight.write(tensor(3));
  assert.deepEqual(await run(net, [[1]]), [[3]]);
  assert.equal(scale.traces, 2);
  scale.invalidate();
  await run(net, [[1]]);
  assert.equal(scale.traces, 3);
  scale.weight = new Variable(tensor(5));
  assert.deepEqual(await run(net, [[1]]), [[5]]);
});

test("a forward that needs sizes as numbers is traced for each shape", async () => {
  const halves = moduleOf((b, x) => b.reshape(x, [2, x.shape[0] / 2]));
  assert.deepEqual(await run(halves, [1, 2]), [[1], [2]]);
  assert.deepEqual((await halves.run(ones([6]))).shape, [2, 3]);
});

test("arithmetic on a size's name is done again on the number", async () => {
  const scaled = moduleOf((b, x) => b.div(x, Math.sqrt(x.shape[0])));
  assert.deepEqual(await run(scaled, [2, 4, 6, 8]), [1, 2, 3, 4]);
  assert.deepEqual(await run(scaled, [2]), [2]);
  const leaky = moduleOf((b, x) => b.leakyRelu(x, { alpha: 1 / x.shape[0] }));
  assert.deepEqual(await run(leaky, [-2, 2]), [-1, 2]);
});

/** The sum of the columns, by a loop in JavaScript. */
function addColumns(b, x) {
  let sum = b.reduceSum(b.mul(x, 0), { axes: [1] });
  for (let i = 0; i < x.shape[1]; i++) sum = b.add(sum, b.gather(x, i, { axis: 1 }));
  return sum;
}

test("a forward that compares a size sees the number", async () => {
  const summing = moduleOf(addColumns);
  assert.deepEqual(await run(summing, [[1, 2, 4]]), [7]);
  assert.deepEqual(await run(summing, [[1, 2]]), [3]);
  const choosing = moduleOf((b, x) => (x.shape.at(-1) === 1 ? b.neg(x) : x));
  assert.deepEqual(await run(choosing, [1, 2]), [1, 2]);
  assert.deepEqual(await run(choosing, [1]), [-1]);
  const careful = moduleOf((b, x) => {
    try {
      return addColumns(b, x);
    } catch {
      return x;
    }
  });
  assert.deepEqual(await run(careful, [[1, 2]]), [3]);
});

test("the rank, and the layers' own use of sizes, leave one trace for all shapes", async () => {
  const scale = new Scale(1);
  const layers = [new nn.LSTM(2, 2), new nn.MultiHeadAttention(2, 1), new nn.LayerNorm(2)];
  const byRank = moduleOf((b, x) => b.softmax(x, x.shape.length - 1));
  const net = new nn.Sequential(scale, ...layers, new nn.Linear(2, 4), byRank, new nn.Flatten());
  for (const size of [1, 2, 3]) await net.run(ones([size, size + 1, 2]));
  assert.equal(scale.traces, 1);
});

test("in toGraph a free size comes from b.dim, and is refused in a shape", async () => {
  const free = { dtype: "float32", shape: ["batch", "length"] };
  assert.throws(() => moduleOf(addColumns).toGraph(free), failure("invalid-argument", /"length"/));
  const choose = (b, x) => (x.shape[0] === 1 ? b.neg(x) : x);
  const chooseOrPass = (b, x) => {
    try {
      return choose(b, x);
    } catch {
      return x;
    }
  };
  const chooseAndUse = (b, x) => {
    const [batch] = x.shape;
    return b.reshape(batch === 7 ? b.neg(x) : x, [batch, -1]);
  };
  for (const forward of [choose, chooseOrPass, chooseAndUse]) {
    for (const spec of [free, floats(null, 2)]) {
      assert.throws(
        () => moduleOf(forward).toGraph(spec),
        failure("invalid-argument", /b\.dim\(x, 0\)/),
      );
    }
  }
  const fixed = await Session.create(moduleOf(choose).toGraph(floats(1, "length")));
  assert.deepEqual(fixed.runSync({ input: tensor([[1, 2]]) }).output.toArray(), [[-1, -2]]);
  const byDim = moduleOf((b, x) => (b.dim(x, 0) > 1 ? x : b.neg(x)));
  await assert.rejects(run(byDim, [1, 2]), failure("invalid-argument", /no number until a run/));

  const swapped = moduleOf((b, x) => b.reshape(x, [b.dim(x, 1), b.dim(x, 0)])).toGraph(free);
  assert.deepEqual(swapped.outputs[0].shape, ["length", "batch"]);
  const session = await Session.create(
    moduleOf(addColumns).toGraph({ ...free, shape: ["batch", 2] }),
  );
  assert.deepEqual((await session.run({ input: tensor([[1, 2]]) })).output.toArray(), [3]);
});

test("destructuring a shape may skip a free size", () => {
  const flatten = moduleOf((b, x) => {
    const [, channels, length] = x.shape;
    return b.reshape(x, [b.dim(x, 0), channels * length]);
  });
  assert.deepEqual(flatten.toGraph(floats("batch", 3, 4)).outputs[0].shape, ["batch", 12]);
  const refusal = failure("invalid-argument", /b\.dim\(x, 2\)/);
  assert.throws(() => flatten.toGraph(floats("batch", 3, "length")), refusal);
});

test("a size that depends on data is refused in a shape", async () => {
  const net = moduleOf((b, x) => {
    const [positive] = b.op("Compress", [x, b.greater(x, 0)]);
    return positive.shape[0] === 1 ? b.neg(positive) : positive;
  });
  await assert.rejects(run(net, [1, -1]), failure("invalid-argument", /b\.dim/));
});

test("a variable serves as a layer's input", async () => {
  const [query, key] = [randn([1, 2, 2]), randn([1, 3, 2])];
  const attention = new nn.MultiHeadAttention(2, 1);
  const fields = { attention, query: new Variable(query) };
  const pooling = moduleOf((b, x) => attention.forward(b, { query: fields.query, key: x }), fields);
  assertClose((await pooling.run(key)).toArray(), (await attention.run({ query, key })).toArray());
});

test("Softplus takes PyTorch's beta", async () => {
  assertClose(await run(new nn.Softplus(2), [0, 1]), [
    Math.log(2) / 2,
    Math.log1p(Math.E ** 2) / 2,
  ]);
});

test("an entry of a record that is undefined is left out", async () => {
  const attention = new nn.MultiHeadAttention(2, 1);
  const query = randn([1, 3, 2]);
  assert.deepEqual(await attention.run({ query, mask: undefined }), await attention.run(query));
});

test("a module takes and gives records, and overlapping runs keep their own inputs", async () => {
  const net = moduleOf((b, { p, q }) => ({ sum: b.add(p, q), same: p }));
  const p = tensor([0, 0]);
  const runs = [1, 2, 3].map((n) => {
    p.data.fill(n);
    return net.run({ p, q: tensor([10]) });
  });
  const results = await Promise.all(runs);
  assert.deepEqual(
    results.map(({ sum }) => sum.data[1]),
    [11, 12, 13],
  );
  assert.deepEqual(results[0].same, tensor([1, 1]));
  const graph = net.toGraph({ p: floats(2), q: floats(1) });
  const names = [...graph.inputs, ...graph.outputs].map(({ name }) => name);
  assert.deepEqual(names, ["p", "q", "sum", "same"]);
});

test("batch norm updates its statistics in training only, inside a branch too", async () => {
  const norm = new nn.BatchNorm(1, { eps: 0 });
  const gated = moduleOf(
    (b, x) =>
      b.cond(
        b.greater(b.reduceSum(x), 0),
        () => [norm.forward(b, x)],
        () => [x],
      )[0],
    { norm },
  );
  const statistics = () => Promise.all([norm.running_mean, norm.running_var].map(read));
  assertClose(await run(gated, [[1], [5]], TRAINING), [-1, 1]);
  assertClose(await run(gated, [[-1], [-5]], TRAINING), [-1, -5]);
  // The mean is 3, and the unbiased variance 8.
  assertClose(await statistics(), [0.3, 1.7]);
  assertClose(await run(gated, [[2]]), [Math.sqrt(1.7)]);
  assertClose(await statistics(), [0.3, 1.7]);
  assert.equal(await read(norm.num_batches_tracked), 1n);
});

test("an empty batch leaves batch norm's statistics alone", async () => {
  const norm = new nn.BatchNorm(1);
  await norm.run(ones([0, 1]), TRAINING);
  assert.deepEqual([await read(norm.running_mean), await read(norm.running_var)], [[0], [1]]);
});

test("dropout takes a value whose rank only the run shows", async () => {
  const net = moduleOf((b, x) => {
    const flat = () => [b.reshape(x, [-1])];
    const [either] = b.cond(b.greater(b.reduceSum(x), 0), flat, () => [x]);
    return b.dropout(either, { ratio: 0.5 });
  });
  const y = await net.run(ones([8, 8]));
  assert.deepEqual([y.shape, new Set(y.data)], [[64], new Set([0, 2])]);
});

test("a batch norm in a scan is updated for each item", async () => {
  const norm = new nn.BatchNorm(1, { momentum: 0.5 });
  const each =
    (b) =>
    (_, [item]) => ({ outputs: [norm.forward(b, item)] });
  const net = moduleOf((b, x) => b.scan([], [x], each(b)).outputs[0], { norm });
  await net.run(tensor([3, 5, 7, 9], [2, 2, 1]), TRAINING);
  assertClose(await read(norm.running_mean), [(4 / 2 + 8) / 2]);
});

test("dropout follows the mode and the seed", async () => {
  const net = new nn.Sequential(new nn.Dropout(0.75));
  const draw = async () => (await net.run(ones([4000]), TRAINING)).data;
  manualSeed(3);
  const [first, second] = [await draw(), await draw()];
  assert.deepEqual(new Set(first), new Set([0, 4]));
  assertClose(first.reduce((sum, x) => sum + x) / 4000, 1, 0.1);
  assert.notDeepEqual(first, second);
  manualSeed(3);
  assert.deepEqual(await draw(), first);
  assert.deepEqual(await net.run(ones([4000])), ones([4000]));
});

test("manualSeed seeds the random operators of any session", async () => {
  const session = await Session.create(
    graphOf({}, (b) => ({ y: b.op("RandomNormal", [], { shape: [8] })[0] })),
  );
  const draws = (seed) => {
    manualSeed(seed);
    return [session.runSync({}).y, session.runSync({}).y];
  };
  assert.deepEqual(draws(1), draws(1));
  assert.notDeepEqual(draws(1), draws(2));
  assert.notDeepEqual(...draws(1));
});

test("in a module, each random operator has its distribution, and each pass its own draws", async () => {
  const COUNT = 10_000;
  const classes = tensor([[0, -Infinity, Math.log(3)]]);
  const cases = [
    ["RandomUniform", () => [], { shape: [COUNT], low: -1, high: 5 }, 2, 3],
    ["RandomNormalLike", (x) => [x], { mean: 3, scale: 2 }, 3, 4],
    ["Bernoulli", (x) => [x], {}, 0.25, 0.1875],
    ["Multinomial", () => [classes], { sample_size: COUNT }, 1.5, 0.75],
  ];
  const quarters = tensor(new Float32Array(COUNT).fill(0.25));
  for (const [op, operands, attributes, mean, variance] of cases) {
    const pass = (b, x) => () => ({ outputs: b.op(op, operands(x), attributes) });
    const net = moduleOf((b, x) => b.scan([], [zeros([2])], pass(b, x)).outputs[0]);
    manualSeed(5);
    const { data } = await net.run(quarters);
    assert.notDeepEqual(data.subarray(0, COUNT), data.subarray(COUNT), op);
    const average = (term) => data.reduce((sum, x) => sum + term(x), 0) / data.length;
    assertClose(
      [average((x) => x) / mean, average((x) => (x - mean) ** 2) / variance],
      [1, 1],
      0.05,
    );
    manualSeed(5);
    assert.deepEqual((await net.run(quarters)).data, data, op);
  }
});

test("attention's dropout leaves the mask and the causal order in force", async () => {
  const attention = new nn.MultiHeadAttention(4, 2, { causal: true, dropout: 1e-9 });
  const x = { query: randn([2, 3, 4]), mask: tensor([true, false, true], [1, 3]) };
  assertClose((await attention.run(x, TRAINING)).toArray(), (await attention.run(x)).toArray());
});

test("an LSTM goes on from the states that it gave", async () => {
  const lstm = new nn.LSTM(1, 3, { numLayers: 2, batchFirst: false });
  const whole = (await lstm.run(tensor([1, 2, 3], [3, 1, 1]))).toArray();
  const { hidden, cell } = await lstm.run({ input: tensor([1, 2], [2, 1, 1]) });
  const { output } = await lstm.run({ input: tensor([3], [1, 1, 1]), hidden, cell });
  assertClose(output.toArray(), whole[2]);
});

test("a checkpoint has buffers and frozen weights, and loads whole or not at all", async () => {
  const make = (width = 2) => new nn.Sequential(new nn.BatchNorm(2), new nn.Linear(2, width));
  const [source, copy, wider] = [make().requiresGrad(false), make(), make(3)];
  await source.run(randn([4, 2]), TRAINING);
  const bytes = await source.save();
  await copy.load(bytes);
  assert.deepEqual(await copy.save(), bytes);
  const before = await wider.save();
  await assert.rejects(wider.load(bytes), failure("shape-mismatch", /"1\.weight"/));
  await assert.rejects(
    wider.load(await new nn.ReLU().save()),
    failure("invalid-argument", /0\.bias/),
  );
  assert.deepEqual(await wider.save(), before);
});

test("a checkpoint of another architecture loads only if it need not be strict", async () => {
  const bytes = await moduleOf(() => {}, { body: new Scale(2), oldHead: new Scale(3) }).save();
  const headless = moduleOf(() => {}, { body: new Scale(4) });
  await assert.rejects(headless.load(bytes), failure("invalid-argument", /unexpected.*oldHead/));
  assert.equal(await read(headless.body.weight), 4);
  const net = moduleOf(() => {}, { body: new Scale(4), head: new Scale(5) });
  assert.deepEqual(await net.load(bytes, { strict: false }), {
    missing: ["head.weight"],
    unexpected: ["oldHead.weight"],
  });
  await assert.rejects(
    new Scale(1).load(bytes, { strict: false }),
    failure("invalid-argument", /no entry for "weight"/, /"body\.weight"/),
  );
  assert.deepEqual([await read(net.body.weight), await read(net.head.weight)], [2, 5]);
});

test("a module loads a checkpoint in bfloat16", async () => {
  const source = Object.assign(new Scale(0), {
    weight: new Variable(tensor(-1.5, [], "bfloat16")),
  });
  const scale = new Scale(0);
  assert.deepEqual(await scale.load(await source.save()), { missing: [], unexpected: [] });
  assert.deepEqual(await run(scale, [2]), [-3]);
});

test("a graph of a module in training freezes to the module out of training", async () => {
  const norm = new nn.BatchNorm(3);
  const net = new nn.Sequential(new nn.Linear(2, 3), norm, new nn.Dropout(), norm);
  const x = randn([4, 2]);
  await net.run(x, TRAINING);
  const written = net.toGraph(floats("batch", 2), TRAINING);
  assert.deepEqual(written.value("0.weight").shape, [3, 2]);
  const session = await Session.create(await (await freeze(written)).graph.toOnnx());
  const { output } = await session.run({ input: x });
  assertClose(output.toArray(), (await net.run(x)).toArray());
});

test("an OnnxModule gives any named value, and outlives its graph", async () => {
  const graph = graphOf({ x: floats("n"), shift: floats(1) }, (b, { x, shift }) => ({
    y: b.add(b.named("scaled", b.mul(x, b.named("w", tensor([3])))), shift),
  }));
  const whole = new nn.OnnxModule(graph);
  const part = new nn.OnnxModule(graph, { output: "scaled", trainable: (name) => name === "w" });
  assert.throws(
    () => new nn.OnnxModule(graph, { output: "z" }),
    failure("invalid-argument", /"z"/),
  );
  graph.dispose();
  part
    .parameters()
    .get("w")
    .write(tensor([5]));
  assert.deepEqual(await run(part, [1, 2]), [5, 10]);
  assert.deepEqual(await whole.run({ x: tensor([2]), shift: tensor([1]) }), tensor([7]));
  await assert.rejects(run(whole, [1]), failure("invalid-argument", /"x", "shift"/));
});

test("disposing frees a module, and breaks nothing that was made from it", async () => {
  const use = async () => {
    const [first, shared] = [new nn.Linear(100, 100), new nn.Linear(100, 100)];
    const [net, other] = [new nn.Sequential(first, shared), new nn.Sequential(shared)];
    first.dispose();
    await assert.rejects(first.run(ones([1, 100])), failure("disposed"));
    await net.run(ones([1, 100]));
    net.dispose();
    await other.run(ones([1, 100]));
    other.dispose();
    await null;
    return memory().usedBytes;
  };
  const before = await use();
  assert.ok((await use()) < before + 10_000);
});

test("a module that has yet to run keeps what it shares with one that is disposed", async () => {
  const body = new Scale(2);
  const [first, second] = [0, 1].map(() => moduleOf((b, x) => body.forward(b, x), { body }));
  const tied = Object.assign(new Scale(0), { weight: body.weight });
  first.dispose();
  assert.equal(await run(second, 3), 6);
  second.dispose();
  assert.equal(await run(tied, 4), 8);
  tied.dispose();
  await assert.rejects(body.weight.read(), failure("disposed"));
});

test("bad input is named", async () => {
  const linear = new nn.Linear(3, 2);
  await assert.rejects(linear.run(ones([2, 4])), failure("shape-mismatch", /4/));
  await assert.rejects(linear.run(new Float32Array(3)), failure("invalid-argument", /Tensor/));
  await assert.rejects(moduleOf(() => {}).run(ones([1])), failure("invalid-argument", /forward/));
  const cause = new Error("mine");
  const throwing = moduleOf(() => {
    throw cause;
  });
  await assert.rejects(throwing.run(ones([1])), { code: "callback-failed", cause });
  assert.throws(() => new nn.Linear(0, 1), failure("invalid-argument", /inFeatures/));
  assert.throws(
    () => new nn.Conv2d(1, 1, 3, { strides: 2 }),
    failure("invalid-argument", /stride,/),
  );
  assert.throws(() => new nn.MultiHeadAttention(6, 4), failure("invalid-argument", /4 heads/));
  await assert.rejects(
    new nn.MultiHeadAttention(2, 1).run({ query: ones([1, 2, 2]), mask: tensor([1n, 0n]) }),
    failure("invalid-argument", /mask.*int64/),
  );
  await assert.rejects(new nn.LSTM(2, 2).run(ones([1, 2])), failure("shape-mismatch", /3 axes/));
  assert.throws(() => new nn.MaxPool2d(3, { padding: 2 }), failure("invalid-argument", /half/));
  assert.throws(() => linear.to("tpu"), failure("invalid-argument", /"tpu"/));
  assert.deepEqual((await linear.run(ones([2, 3]))).shape, [2, 2]);
});
