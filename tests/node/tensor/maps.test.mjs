// Maps as inputs and outputs, through each way to run a model.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { loadOnnx, Session, tensor } from "heddle";
import * as ort from "heddle/ort";
import { failure } from "../support/helpers.mjs";
import { parse } from "../support/text-models.mjs";

const MODEL = parse(`g (map(int64, float) counts) => (seq(map(string, float)) named) {
  row = ai.onnx.ml.DictVectorizer<int64_vocabulary = [7, 3]>(counts)
  zipped = ai.onnx.ml.ZipMap<classlabels_strings = ["seven", "three"]>(row)
  named = Identity(zipped)
}`);
const counts = new Map().set(3, 0.5).set(7n, 2).set(8, 9);
const named = [new Map().set("seven", 2).set("three", 0.5)];

test("a graph and its export describe their maps", async () => {
  const graph = await loadOnnx(MODEL);
  const exported = await loadOnnx(await graph.toOnnx());
  for (const each of [graph, exported]) {
    const float32 = { dtype: "float32", shape: null };
    assert.deepEqual(each.inputs, [{ name: "counts", ...float32, key: "int64" }]);
    assert.deepEqual(each.outputs, [{ name: "named", ...float32, sequence: true, key: "string" }]);
    await assert.rejects(each.toOnnx({ standard: true }), failure("unsupported", /no form/));
    each.dispose();
  }
});

for (const worker of [false, true]) {
  test(`a session takes a Map and gives Maps, with worker: ${worker}`, async (t) => {
    const session = await Session.create(MODEL, { worker });
    t.after(() => session.dispose());
    assert.deepEqual(await session.run({ counts }), { named });
    const zeros = [new Map().set("seven", 0).set("three", 0)];
    assert.deepEqual(await session.run({ counts: new Map() }), { named: zeros });
    for (const [feed, mention] of [
      [tensor([1]), /must be a Map/],
      [new Map().set("three", 1), /"three"/],
      [new Map().set(3, "half"), /"half"/],
      [new Map().set(3, 1).set(3n, 2), /only once.*3/],
      [new Map().set(true, 1), /each key.*true/],
      [new Map().set([3], 1), /each key.*\[3\]/],
      [new Map().set(3, false), /each value.*false/],
      [new Map().set(3, [1]), /each value.*\[1\]/],
    ]) {
      const refusal = failure("invalid-argument", /the feed "counts"/, mention);
      await assert.rejects(session.run({ counts: feed }), refusal);
    }
  });
}

test("a sequence of maps can be fed if they share their keys", async (t) => {
  const type = "seq(map(string, float))";
  const session = await Session.create(parse(`g (${type} x) => (${type} y) { y = Identity(x) }`));
  t.after(() => session.dispose());
  const x = [...named, new Map().set("three", 1).set("seven", 4)];
  assert.deepEqual(await session.run({ x }), { y: x });
  assert.deepEqual(await session.run({ x: [] }), { y: [] });
  const unequal = [...named, new Map()];
  await assert.rejects(session.run({ x: unequal }), failure("invalid-argument", /same keys/));
});

// ONNX Runtime's Python package cannot be fed such a map, so these are not among the recorded cases.
test("a map may hold strings", async (t) => {
  const model = parse(`g (map(int64, string) x) => (float[] numbers, string[] texts) {
    numbers = ai.onnx.ml.CastMap(x)
    texts = ai.onnx.ml.DictVectorizer<int64_vocabulary = [2, 1]>(x)
  }`);
  const session = await Session.create(model);
  t.after(() => session.dispose());
  const { numbers, texts } = await session.run({ x: new Map().set(2, "1.25").set(0, "-3") });
  assert.deepEqual(numbers.toArray(), [[-3, 1.25]]);
  assert.deepEqual(texts.toArray(), [["1.25", ""]]);
});

test("an operator on tensors refuses a map", async () => {
  const model = parse("g (map(int64, float) x) => (float[] y) { y = Relu(x) }");
  await assert.rejects(loadOnnx(model), failure("invalid-model", /must be a tensor/));
});

test("heddle/ort takes a Map and gives Maps", async (t) => {
  const session = await ort.InferenceSession.create(MODEL);
  t.after(() => session.release());
  assert.deepEqual(session.inputMetadata, [{ name: "counts", isTensor: false }]);
  assert.deepEqual(await session.run({ counts }), { named });
});

test("the command shows maps, and reads and writes them as JSON objects", (t) => {
  const cwd = mkdtempSync(join(tmpdir(), "heddle-maps-"));
  t.after(() => rmSync(cwd, { recursive: true }));
  writeFileSync(join(cwd, "m.onnx"), MODEL);
  writeFileSync(join(cwd, "counts.json"), '{ "3": 0.5, "7": 2 }');
  const program = fileURLToPath(new URL("cli/main.js", import.meta.resolve("heddle")));
  const heddle = (line) =>
    execFileSync(process.execPath, [program, ...line.split(" ")], { cwd, encoding: "utf8" });

  assert.match(heddle("inspect m.onnx"), /named +sequence of map from string to float32/);
  assert.match(heddle("run m.onnx -i counts=counts.json"), /\{seven: 2, three: 0.5\}/);
  assert.deepEqual(JSON.parse(heddle("run m.onnx -i counts=counts.json --json")), {
    named: [{ seven: 2, three: 0.5 }],
  });
  assert.match(heddle("bench m.onnx"), /ms/);
});
