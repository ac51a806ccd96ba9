// Small models in ONNX's text form, and checks of what they give.

import assert from "node:assert/strict";
import { loadOnnx, Session, tensor } from "heddle";
import { python } from "./helpers.mjs";
import { assertClose } from "./nn.mjs";

/** The bytes of a model in ONNX's text form. */
export function parse(graph, opset = 17) {
  const script = `import sys, onnx.parser
print(onnx.parser.parse_model(sys.argv[1]).SerializeToString().hex())`;
  const header = `<ir_version: 9, opset_import: ["": ${opset}, "com.microsoft": 1, "ai.onnx.ml": 3]>`;
  return Buffer.from(python("-c", script, header + graph).trim(), "hex");
}

/** A tensor of 1, 2, 3 and so on. */
export const counting = (...shape) =>
  tensor(
    Float32Array.from({ length: shape.reduce((a, b) => a * b) }, (_, i) => i + 1),
    shape,
  );

/** Calls `check` with a model's outputs: with the optimiser on, with it off, and after export. */
export async function forEachRun(model, feeds, check) {
  const graph = await loadOnnx(model);
  const exported = await graph.toOnnx().finally(() => graph.dispose());
  for (const [source, optimize] of [
    [model, true],
    [model, false],
    [exported, true],
  ]) {
    const session = await Session.create(source, { optimize });
    check(await session.run(feeds).finally(() => session.dispose()));
  }
}

/** Checks the elements of `y`, which `nodes` compute from `x`, for fixed sizes and for free ones. */
export async function expectElements(nodes, opset, x, expected) {
  for (const dims of [x.shape, x.shape.map(() => "?")]) {
    const model = parse(`g (float[${dims}] x) => (float[] y) { ${nodes} }`, opset);
    await forEachRun(model, { x }, ({ y }) => {
      assert.equal(y.shape.length, x.shape.length);
      assertClose(y.toArray(), expected, 1e-4);
    });
  }
}
