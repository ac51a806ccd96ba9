// A small file that stands for a vast model is refused before the memory is taken.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadOnnx, memory, Session, tensor } from "heddle";
import { failure } from "../support/helpers.mjs";
import {
  BOOL,
  externalTensor,
  FLOAT,
  graph,
  INT64,
  localFunction,
  message,
  model,
  node,
  rawTensor,
  typed,
} from "../support/protos.mjs";

const times = (count, make) => Array.from({ length: count }, (_, i) => make(i));
const inputs = [typed("x", FLOAT, [1]), typed("go", BOOL, [])];

async function assertRefused(bytes, mention, options) {
  const before = memory();
  await assert.rejects(loadOnnx(bytes, options), failure("limit-exceeded", mention));
  assert.equal(memory().heapBytes, before.heapBytes);
}

/** A model that calls F0. Each of `levels` functions has the nodes `body(next)`, and then `last`. */
function layered(levels, body, last, call = node("F0", ["x"], ["y"])) {
  const functions = times(levels + 1, (i) =>
    localFunction(`F${i}`, ["a"], ["b"], i < levels ? body(`F${i + 1}`) : last),
  );
  return model({ inputs, nodes: call, outputs: ["y"] }, functions);
}
const once = (next) => node(next, ["a"], ["b"]);
const twice = (next) => [node(next, ["a"], ["t"]), node(next, ["t"], ["b"])];
const doubles = node("Add", ["a", "a"], ["b"]);

async function resultOf(bytes) {
  const session = await Session.create(bytes);
  return (await session.run({ x: tensor([1]), go: tensor(1, [], "bool") })).y.toArray();
}

test("functions nest 32 deep, and none calls itself", async () => {
  assert.deepEqual(await resultOf(layered(31, once, doubles)), [2]);
  await assertRefused(layered(32, once, doubles), /more than 32 deep/);
  await assertRefused(layered(0, once, once("F0")), /calls itself/);
  await assertRefused(layered(2, once, once("F1")), /calls itself/);
});

test("a function that takes the name of Constant is looked into like any other", async () => {
  const modelOf = (op) =>
    model(
      { inputs, nodes: node("Constant", ["x"], ["y"]), outputs: ["y"] },
      localFunction("Constant", ["a"], ["b"], once(op)),
    );
  assert.deepEqual(await resultOf(modelOf("Neg")), [-1]);
  await assert.rejects(loadOnnx(modelOf("Unheard")), failure("unsupported", /support: Unheard/));
});

test("subgraphs nest 32 deep", async () => {
  const nested = (depth) => {
    const [y, z] = [`y${depth}`, `z${depth}`];
    if (depth === 0) return node("Neg", ["x"], [y]);
    const yes = graph({ nodes: nested(depth - 1), outputs: [`y${depth - 1}`] });
    const no = graph({ nodes: node("Abs", ["x"], [z]), outputs: [z] });
    const branches = [message({ 1: "then_branch", 6: yes }), message({ 1: "else_branch", 6: no })];
    return node("If", ["go"], [y], branches);
  };
  const modelOf = (depth) => model({ inputs, nodes: nested(depth), outputs: [`y${depth}`] });
  (await loadOnnx(modelOf(32))).dispose();
  for (const depth of [33, 500]) await assertRefused(modelOf(depth), /nest more than/);
});

test("types do not nest without end", async () => {
  let type = message({ 1: message({ 1: FLOAT }) });
  for (let depth = 0; depth < 1000; depth++) type = message({ 4: message({ 1: type }) });
  await assertRefused(model({ inputs: message({ 1: "x", 2: type }) }), /types nest/);
});

test("functions that call each other do not multiply without end", async () => {
  assert.deepEqual(await resultOf(layered(5, twice, doubles)), [2 ** 32]);
  await assertRefused(layered(30, twice, doubles), /more than 1048576 nodes/);

  const calls = (i) => times(i < 9 ? 10 : 0, () => node(`F${i + 1}`, [], []));
  const empty = times(10, (i) => localFunction(`F${i}`, [], [], calls(i)));
  await assertRefused(model({ nodes: node("F0", [], []) }, empty), /nodes/);
});

test("nor do the graphs that they are given", async () => {
  const given = (name) => message({ 1: name, 21: "g" });
  const both = node("If", ["a"], ["b"], [given("then_branch"), given("else_branch")]);
  const argument = (nodes) => message({ 1: "g", 6: graph({ nodes, outputs: ["b"] }) });
  const first = node("F0", ["go"], ["y"], argument(node("Neg", ["x"], ["b"])));
  const wraps = (next) => node(next, ["a"], ["b"], argument(both));
  assert.deepEqual(await resultOf(layered(3, wraps, both, first)), [-1]);
  await assertRefused(layered(25, wraps, both, first), /nest more than|nodes/);

  const circular = localFunction("F", ["a"], ["b"], both, argument(both));
  await assert.rejects(
    loadOnnx(model({ inputs, nodes: node("F", ["go"], ["y"]) }, circular)),
    failure("invalid-model", /default/),
  );
});

test("nor do their names and attributes", async () => {
  const long = "n".repeat(200_000);
  const named = node("F0", ["x"], ["y"], [], long);
  await assertRefused(layered(12, twice, doubles, named), /bytes of names/);
  const text = node("Constant", [], ["b"], message({ 1: "value_string", 4: long }));
  await assertRefused(layered(12, twice, text), /bytes of names/);
});

test("the calls of a function share its weights", async () => {
  const weight = rawTensor("", FLOAT, [2 ** 18], new Float32Array(2 ** 18));
  const adds = [
    node("Constant", [], ["w"], message({ 1: "value", 5: weight })),
    node("Add", ["a", "w"], ["b"]),
  ];
  const before = memory().usedBytes;
  const loaded = await loadOnnx(layered(6, twice, adds));
  assert.equal(loaded.nodeCount, 64);
  assert.ok(memory().usedBytes - before < 2 ** 21);
});

test("a sparse tensor is not made dense at any size", async () => {
  const values = rawTensor("w", FLOAT, [1], Float32Array.of(1));
  const indices = rawTensor("", INT64, [1], BigInt64Array.of(0n));
  const modelOf = (shape) => model({ sparse: message({ 1: values, 2: indices, 3: shape }) });
  await assertRefused(modelOf([10_000, 10_000]), /"w" the weights take 400000000 bytes/);
  await assertRefused(modelOf([2 ** 40, 2 ** 40]), /./);
});

test("tensors do not read the same bytes without end", async () => {
  const initializers = times(5000, (i) => externalTensor(`w${i}`, [2 ** 16], { location: "w" }));
  const options = { externalData: { w: new Uint8Array(2 ** 18) } };
  await assertRefused(model({ initializers }), /files of this size/, options);
});

// This one takes the memory that the limit allows, so it comes last.
test("a file holds at most 1,048,576 nodes", async () => {
  const one = message({ 1: node("A", [], []) });
  const nodes = Buffer.alloc(one.length * (2 ** 20 + 1), one);
  await assert.rejects(loadOnnx(message({ 7: nodes })), failure("limit-exceeded", /1048576 nodes/));
});
