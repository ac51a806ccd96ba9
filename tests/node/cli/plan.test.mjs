// `heddle inspect --plan`, on models that the onnx package writes.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { python } from "../support/helpers.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-plan-"));
after(() => rmSync(folder, { recursive: true }));

const MODELS = `
import os, sys, onnx
os.chdir(sys.argv[1])

def name_nodes(graph, prefix):
    for node in graph.node:
        node.name = prefix + node.output[0]
        for attribute in node.attribute:
            name_nodes(attribute.g, prefix)

def model(name, text, prefix=""):
    parsed = onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17, "mill" : 1]>' + text)
    name_nodes(parsed.graph, prefix)
    onnx.save(parsed, name + ".onnx")

branch = """g (float[n] x, bool which) => (float[n] choice) {
  choice = If(which) <
    then_branch = a () => (float[n] third) {
      g1 = HardSigmoid(x)  first = Mul(x, g1)
      g2 = HardSigmoid(first)  second = Mul(first, g2)
      g3 = HardSigmoid(second)  third = Mul(second, g3) },
    else_branch = b () => (float[n] weights) { weights = Softmax(x) }>
}"""
model("branch", branch)
model("escapes", branch, prefix="\\x1b[2J\\n")
model("reversed", branch, prefix="\\u202e")
model("long", f"g (float[n] x) => (float[n] y) {{ {'a' * 1000} = Softmax(x)  y = Hardmax({'a' * 1000}) }}")
model("loop", """g (float[2, 3] x, int64 count, int64[1] axes) => (float[2, 3] y, float[] sum) {
  y = Loop(count, , x) <body = b (int64 i, bool go, float[2, 3] v) => (bool still, float[2, 3] w) {
    still = Identity(go)  w = Softmax(v) }>
  sum = ReduceSum(y, axes)
}""")
model("shared", """g (float[n] x) => (float[n] a, float[n] b, float[n] g1, float[n] g2) {
  g1 = Sigmoid(x)  a = Mul(x, g1)  g2 = Sigmoid(a)  b = Mul(a, g2)
}""")
model("norm", """g (float[1, 1, 2, 2] x) => (float[1, 2, 2, 2] y, float[1, 2, 2, 2] norm)
  <float[2, 1, 1, 1] w = {2, 3}, float[2] two = {4, 5}> {
  y = Conv(x, w)  norm = BatchNormalization(y, two, two, two, two)
}""")
model("bytes", """g (int8[1, 2, 1, 1] x) => (float[1, 2, 1, 1] good, float[1, 2, 1, 1] bad)
  <int8[2, 2, 1, 1] w = {1, 2, 3, 4}, float one = {0.5}, float[2] two = {0.5, 0.25}> {
  image = DequantizeLinear(x, one)
  by_output = DequantizeLinear<axis = 0>(w, two)  good = Conv(image, by_output)
  by_input = DequantizeLinear<axis = 1>(w, two)  bad = Conv(image, by_input)
}""")
model("flat", "g (float[n, m] x) => (float[] y) { y = Flatten<axis = 2>(x) }")
flat = onnx.load("flat.onnx")
flat.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "past + length"
onnx.save(flat, "flat.onnx")
model("odd", "g (float[n] x) => (float[n] y) { y = mill.Warp(x) }")`;
python("-c", MODELS, folder);

const command = fileURLToPath(new URL("../../../dist/cli/main.js", import.meta.url));
const planText = (name, ...flags) =>
  execFileSync(process.execPath, [command, "inspect", `${name}.onnx`, "--plan", ...flags], {
    cwd: folder,
    encoding: "utf8",
  });
const planData = (name) => JSON.parse(planText(name, "--json"));

test("branches are indented under their If, and near misses are grouped", () => {
  assert.deepEqual(planText("branch").split("\n").slice(-10), [
    "Plan: 1 step(s)",
    "  If  choice  float32[n]",
    "    then_branch: 1 step(s)",
    "      FusedElementwise  third  float32[n]",
    "    else_branch: 1 step(s)",
    "      Softmax  weights  float32[n]",
    "Near misses",
    "  HardSwish: alpha is not 1/6, or beta is not 1/2",
    "    at first, second and 1 more",
    "",
  ]);
});

test("a loop has a body, and a deferred step is marked", () => {
  const [loop, sum] = planData("loop").steps;
  const { name, op, results } = loop.bodies.body.at(-1);
  assert.deepEqual([loop.op, name, op, results], ["Loop", "w", "Softmax", ["float32[2, 3]"]]);
  assert.deepEqual([loop.deferred, sum.deferred], [false, true]);
  assert.match(planText("loop"), /ReduceSum \(deferred\) +sum .*\nNear misses\n {2}none\n$/);
});

test("a view is marked, and a size whose name is a sum is one factor", () => {
  assert.match(
    planText("flat"),
    /Flatten \(view\) +y +float32\[(n\*\(past \+ length\)|\(past \+ length\)\*n), 1\]/,
  );
});

test("a near miss has its reason, and all of its places", () => {
  for (const [model, fusion, reason, nodes] of [
    ["shared", "Swish", "its Sigmoid has a result that is also needed elsewhere", ["a", "b"]],
    [
      "norm",
      "Scale into weights",
      "the result before the scale is also needed elsewhere",
      ["norm"],
    ],
    ["bytes", "IntegerConv", "the scales of the weights are not by output channel", ["bad"]],
  ]) {
    assert.deepEqual(planData(model).nearMisses, [{ fusion, reason, nodes }]);
  }
});

test("a node's name cannot command the terminal", () => {
  const text = planText("escapes");
  assert.doesNotMatch(text.replaceAll("\n", ""), /\p{Cc}/u);
  assert.match(text, /If +\\u001b\[2J\\u000achoice/);
  assert.equal(planData("escapes").steps[0].name, "\x1b[2J\nchoice");
  assert.match(planText("reversed"), /If +\\u202echoice/);
});

test("one long name does not lengthen the other lines", () => {
  const lines = planText("long").split("\n");
  assert.equal(lines.filter((line) => line.length > 200).length, 1);
});

test("a model that cannot run has no plan", () => {
  assert.match(planText("odd"), /Unsupported\n +mill\.Warp\n$/);
});
