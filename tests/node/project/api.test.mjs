// The public API is the one that was promised, and all of it treats mistakes alike.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import * as heddle from "heddle";
import * as nn from "heddle/nn";
import { apiReport, reportFile } from "../../../scripts/lib/api-report.mjs";
import { failure, floats, graphOf } from "../support/helpers.mjs";

const { DeviceTensor, Graph, GraphBuilder, ones, Session, Tensor, Value, Variable } = heddle;

const relu = () => graphOf({ x: floats(1, 1) }, (b, { x }) => ({ y: b.relu(x) }));

test("the package agrees with its report; `npm run api` rewrites that", async () => {
  assert.equal(await apiReport(), readFileSync(reportFile, "utf8"));
});

test("whatever takes options refuses one that it does not know, and a number", async () => {
  const graph = relu();
  const x = ones([1, 1]);
  const b = new GraphBuilder();
  const v = b.constant(x);
  const session = await Session.create(graph);
  const module = new nn.Linear(1, 1);
  const training = { loss: nn.mseLoss, optimizer: new nn.SGD() };
  const trainer = new nn.Trainer(module, training);
  const [model, weights] = [await graph.toOnnx(), await module.save()];

  // Each is given its options last.
  const calls = [
    [heddle, "init"],
    [heddle, "loadOnnx", model],
    [heddle, "outlineOnnx", model],
    [heddle, "freeze", graph],
    [heddle, "registerOp", "Op"],
    [Session, "create", graph],
    [session, "run", { x }],
    [session, "runSync", { x }],
    [DeviceTensor, "fromGpuBuffer", {}],
    [new heddle.VariableStore(), "create", "w", x],
    [b, "op", "Relu", [v], {}],
    [b, "call", graph, { x: v }],
    [b, "gradients", v, [v]],
    [b, "softmax", v, 1],
    [b, "logSoftmax", v, 1],
    [module, "run", x],
    [module, "load", weights],
    [trainer, "step", x, x],
    [trainer, "fit", x, x],
  ].map(([owner, name, ...args]) => [name, (options) => owner[name](...args, options)]);
  const constructions = [
    [Variable, x],
    [nn.Trainer, module],
    [nn.OnnxModule, graph],
    [nn.Conv2d, 1, 1, 1],
    ...[nn.SGD, nn.Adam, nn.AdamW, nn.GELU].map((type) => [type]),
    ...[nn.BatchNorm, nn.LayerNorm, nn.MaxPool2d, nn.AvgPool2d].map((type) => [type, 1]),
    ...[nn.Linear, nn.Embedding, nn.LSTM, nn.MultiHeadAttention].map((type) => [type, 1, 1]),
  ].map(([type, ...args]) => [type.name, (options) => new type(...args, options)]);
  const scan = (returned) => b.scan([], [v], () => returned);

  for (const [name, call] of [...calls, ...constructions, ["scan", scan]]) {
    const unknown = failure("invalid-argument", /there is no option "misspelt"/);
    await assert.rejects(async () => call({ misspelt: 1 }), unknown, name);
    await assert.rejects(async () => call(0.5), failure("invalid-argument", /plain object/), name);
  }
});

test("an optimiser that is given parameters, as PyTorch's are, says so", () => {
  for (const type of [nn.SGD, nn.Adam, nn.AdamW]) {
    const parameters = new nn.Linear(1, 1).parameters();
    assert.throws(() => new type(parameters, { lr: 1 }), failure("invalid-argument", /Map/));
  }
});

test("softmax takes its axis and then its options, as in WebNN", () => {
  const [{ name, attributes }] = graphOf({ x: floats(2, 2) }, (b, { x }) => ({
    y: b.softmax(x, 0, { label: "scores" }),
  })).nodes;
  assert.deepEqual([name, attributes], ["scores", { axis: 0 }]);
});

test("a class whose objects come from elsewhere says where", () => {
  for (const type of [Tensor, DeviceTensor, Value, Graph, Session]) {
    const refusal = failure("invalid-argument", new RegExp(`a ${type.name} comes from`));
    assert.throws(() => new type(), refusal);
    assert.throws(() => new type([1, 2]), refusal);
  }
  assert.throws(() => new Tensor("float32", [1, 2], [2]), failure("invalid-argument"));
});

test("an object's own properties are public ones", async () => {
  const graph = relu();
  const b = new GraphBuilder();
  const session = await Session.create(graph);
  const { y } = await session.run({ x: ones([1, 1]) }, { keepOnDevice: ["y"] });
  const expected = [
    [b, ""],
    [b.constant(1), "dtype shape"],
    [ones([1]), "dtype shape data"],
    [graph, "inputs outputs metadata nodeCount"],
    [session, "inputs outputs metadata device gpuDevice"],
    [y, "dtype shape gpuBuffer"],
    [new Variable(ones([1])), "dtype shape trainable"],
    [new heddle.VariableStore(), ""],
  ];
  for (const [object, names] of expected) assert.equal(Object.keys(object).join(" "), names);
});

test("no name that a subclass of a module or an optimiser picks hides an inner one", () => {
  const report = readFileSync(reportFile, "utf8");
  for (const type of Object.values(nn).filter(({ prototype }) => prototype)) {
    for (let at = type.prototype; at !== Object.prototype; at = Object.getPrototypeOf(at)) {
      for (const name of Object.getOwnPropertyNames(at))
        assert.ok(new RegExp(`^  (get )?${name}\\b`, "m").test(report), `${type.name}.${name}`);
    }
  }
});
