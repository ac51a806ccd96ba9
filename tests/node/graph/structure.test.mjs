// Reading a model without running it: constants, subgraphs, and the outline of a file.

import assert from "node:assert/strict";
import { test } from "node:test";
import { loadOnnx, outlineOnnx, Session, tensor } from "heddle";
import { failure, floats, graphOf } from "../support/helpers.mjs";
import * as proto from "../support/protos.mjs";

const { model, node, typed } = proto;
const branch = (nodes, output) => ({ graph: proto.graph({ nodes, outputs: [output] }) });

/** Gives `op(x, w)` if the flag is set, and else `x` as it is. */
const choosing = (op, w) =>
  model({
    inputs: [typed("x", "float32", ["n"]), typed("flag", "bool", [])],
    initializers: [w],
    nodes: [
      node("Constant", [], ["ends"], { value: tensor([2n ** 63n - 1n]) }),
      node("If", ["flag"], ["y"], {
        then_branch: branch([node(op, ["x", "w"], ["a"], {}, "inner")], "a"),
        else_branch: branch([], "x"),
      }),
    ],
    outputs: ["y", "ends"],
  });
const w = proto.namedTensor("w", tensor([3, 4]));

test("a constant is read exactly, as a copy", async () => {
  const graph = await loadOnnx(choosing("Mul", w));
  assert.deepEqual(graph.constant("ends").toArray(), [2n ** 63n - 1n]);
  graph.constant("w").data.fill(0);
  assert.deepEqual(graph.constant("w").toArray(), [3, 4]);
  for (const name of ["x", "y", "z"]) {
    assert.throws(() => graph.constant(name), failure("invalid-argument", /no constant named/));
  }
  assert.throws(() => graph.constant(1), failure("invalid-argument", /name/));

  // A literal has only the name that `nodes` gives it.
  const halving = graphOf({ x: floats(2) }, (b, { x }) => ({ y: b.mul(x, 0.5) }));
  assert.equal(halving.constant(halving.nodes[0].inputs[1]).toArray(), 0.5);
});

test("a branch is a graph that runs, and outlives the one that it came from", async () => {
  const graph = await loadOnnx(choosing("Sub", w));
  const [choice] = graph.nodes;
  assert.deepEqual(choice.inputs, ["flag", "x", "w"]);
  const [then, otherwise] = ["then_branch", "else_branch"].map((b) => graph.subgraph(choice, b));
  for (const attribute of ["body", "constructor", 0]) {
    assert.throws(() => graph.subgraph(choice, attribute), failure("invalid-argument", /a graph/));
  }
  assert.throws(() => then.subgraph(choice, "then_branch"), failure("invalid-argument", /nodes/));
  graph.dispose();

  assert.deepEqual(then.value("input_1").consumers, ["inner"]);
  assert.equal(then.value("output_0").sameAs, undefined);
  assert.equal(otherwise.value("output_0").sameAs, "input_0");
  const session = await Session.create(then);
  const { output_0 } = await session.run({ input_0: tensor([10, 20]), input_1: tensor([1, 2]) });
  assert.deepEqual(output_0.toArray(), [9, 18]);
});

test("an outline needs neither known operators nor external data", async () => {
  const file = choosing("sky.Levitate", proto.externalTensor("w", [2], { location: "w.bin" }));
  const untyped = (name) => ({ name, dtype: "undefined", shape: null });
  const bodyOf = (nodes, name) => ({
    inputs: [],
    outputs: [untyped(name)],
    initializers: [],
    nodes,
  });
  const inner = { name: "inner", op: "sky.Levitate", inputs: ["x", "w"], outputs: ["a"] };
  assert.deepEqual(await outlineOnnx(file), {
    opset: 21,
    externalData: ["w.bin"],
    operators: [
      { op: "If", count: 1, known: true },
      { op: "sky.Levitate", count: 1, known: false },
    ],
    inputs: [
      { name: "x", ...floats("n") },
      { name: "flag", dtype: "bool", shape: [] },
    ],
    outputs: [untyped("y"), untyped("ends")],
    initializers: [{ name: "w", ...floats(2) }],
    nodes: [
      {
        ...{ name: "ends", op: "Constant", inputs: [], outputs: ["ends"] },
        attributes: { value: { name: "value", dtype: "int64", shape: [1] } },
      },
      {
        ...{ name: "y", op: "If", inputs: ["flag"], outputs: ["y"] },
        attributes: {
          then_branch: bodyOf([{ ...inner, attributes: {} }], "a"),
          else_branch: bodyOf([], "x"),
        },
      },
    ],
  });

  const COMPLEX64 = 14;
  const complex = choosing("Mul", proto.rawTensor("w", COMPLEX64, [1], new Float32Array(2)));
  assert.equal((await outlineOnnx(complex)).initializers[0].dtype, "undefined");
  await assert.rejects(outlineOnnx(Buffer.from("Dear diary")), failure("invalid-model"));
  await assert.rejects(outlineOnnx(file, { signal: AbortSignal.abort() }), { name: "AbortError" });
});
