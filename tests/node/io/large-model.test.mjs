// A model with 2.5 GB of external weights. It needs that much disk and memory, so it runs only with
// HEDDLE_LARGE_MODEL=1.

import assert from "node:assert/strict";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { memory, Session, tensor } from "heddle";
import "../support/helpers.mjs";
import { externalTensor, FLOAT, model, node, typed } from "../support/protos.mjs";

const [LAYERS, SIZE] = [38, 4096];
const LAYER_BYTES = SIZE * SIZE * Float32Array.BYTES_PER_ELEMENT;
const WEIGHT_BYTES = LAYERS * LAYER_BYTES;

/** Each layer's matrix moves element i to this place, so a layer read from elsewhere shows. */
const placeOf = (layer, i) => (i * (2 * layer + 3) + layer) % SIZE;

function writeModel(folder) {
  const [initializers, nodes] = [[], []];
  const matrix = new Float32Array(SIZE * SIZE);
  for (let layer = 0; layer < LAYERS; layer++) {
    matrix.fill(0);
    for (let i = 0; i < SIZE; i++) matrix[i * SIZE + placeOf(layer, i)] = 1;
    appendFileSync(join(folder, "weights.bin"), matrix);
    const entries = { location: "weights.bin", offset: `${layer * LAYER_BYTES}` };
    initializers.push(externalTensor(`w${layer}`, [SIZE, SIZE], entries));
    nodes.push(node("MatMul", [`x${layer}`, `w${layer}`], [`x${layer + 1}`]));
  }
  const inputs = typed("x0", FLOAT, [1, SIZE]);
  const path = join(folder, "model.onnx");
  writeFileSync(path, model({ inputs, initializers, nodes, outputs: [`x${LAYERS}`] }));
  return path;
}

const skip = !process.env.HEDDLE_LARGE_MODEL && "set HEDDLE_LARGE_MODEL=1";

test("2.5 GB of weights are held once, and give the right answer", { skip }, async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "heddle-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const session = await Session.create(writeModel(folder));

  let expected = Float32Array.from({ length: SIZE }, (_, i) => i);
  const outputs = await session.run({ x0: tensor(expected, [1, SIZE]) });
  for (let layer = 0; layer < LAYERS; layer++) {
    const moved = new Float32Array(SIZE);
    for (const [i, value] of expected.entries()) moved[placeOf(layer, i)] = value;
    expected = moved;
  }
  assert.deepEqual(outputs[`x${LAYERS}`].data, expected);

  const { usedBytes, heapBytes } = memory();
  const peakBytes = process.resourceUsage().maxRSS * 1024;
  t.diagnostic(JSON.stringify({ weights: WEIGHT_BYTES, usedBytes, heapBytes, peakBytes }));
  for (const bytes of [usedBytes, heapBytes, peakBytes])
    assert.ok(bytes > WEIGHT_BYTES && bytes < 1.15 * WEIGHT_BYTES, `${bytes} bytes`);
  session.dispose();
  assert.ok(memory().usedBytes < LAYER_BYTES);
});
