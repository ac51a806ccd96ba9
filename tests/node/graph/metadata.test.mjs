// A model's `metadata_props` and doc string. Python's onnx writes and reads the files.

import assert from "node:assert/strict";
import { test } from "node:test";
import { freeze, loadOnnx, Session } from "heddle";
import { floats, graphOf, python } from "../support/helpers.mjs";

const METADATA = Object.fromEntries([
  ["__proto__", "an ordinary key"],
  ["alphabet", "ab\n\0é漢😀"],
  ["empty", ""],
]);

const WRITE = `import json, onnx, sys
model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
    g (float[n] x) => (float[n] y) { a = Identity(x)  y = Neg(a) }""")
model.doc_string = "Reads signs."
onnx.helper.set_model_props(model, json.loads(sys.argv[1]))
print(model.SerializeToString().hex())`;

const READ = `import json, onnx, sys
model = onnx.load_from_string(bytes.fromhex(sys.argv[1]))
print(json.dumps([model.doc_string, {p.key: p.value for p in model.metadata_props}]))`;

const file = Buffer.from(python("-c", WRITE, JSON.stringify(METADATA)).trim(), "hex");

test("a graph has its model's metadata, and a built one has none", async () => {
  const { metadata } = await loadOnnx(file);
  assert.deepEqual(metadata, METADATA);
  assert.ok(Object.isFrozen(metadata));
  assert.deepEqual(graphOf({ x: floats(1) }, (b, { x }) => ({ y: b.neg(x) })).metadata, {});
});

for (const worker of [false, true]) {
  test(`a session and its fork have it too, with worker: ${worker}`, async () => {
    for (const model of [file, await loadOnnx(file)]) {
      const session = await Session.create(model, { worker });
      for (const each of [session, await session.fork()]) {
        assert.deepEqual(each.metadata, METADATA);
        assert.ok(Object.isFrozen(each.metadata));
        each.dispose();
      }
    }
  });
}

test("freezing and export keep it, with the doc string", async () => {
  const { graph } = await freeze(await loadOnnx(file));
  assert.deepEqual(graph.metadata, METADATA);
  for (const standard of [false, true]) {
    const written = Buffer.from(await graph.toOnnx({ standard })).toString("hex");
    assert.deepEqual(JSON.parse(python("-c", READ, written)), ["Reads signs.", METADATA]);
  }
});
