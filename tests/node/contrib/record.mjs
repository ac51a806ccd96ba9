// Writes expected.json: what onnxruntime-web gives for each case, with its optimiser off. It takes
// that package from the benchmark's dependencies, so run `npm ci` in bench/ first.

import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { cases } from "./cases.mjs";
import { modelOf } from "./models.mjs";

const ort = createRequire(new URL("../../../bench/", import.meta.url))("onnxruntime-web");
ort.env.wasm.numThreads = 1;

async function resultsOf({ nodes, reference = nodes, tensors, extra, outputs }) {
  const model = modelOf({ nodes: reference, tensors: { ...tensors, ...extra }, outputs }, {});
  const session = await ort.InferenceSession.create(model, { graphOptimizationLevel: "disabled" });
  const results = await session.run({});
  return outputs.map((name) => ({
    dtype: results[name].type,
    shape: results[name].dims,
    data: Array.from(results[name].data, (x) => Number(x.toPrecision(7))).join(" "),
  }));
}

const expected = {};
for (const item of cases) expected[item.name] = await resultsOf(item);
writeFileSync(new URL("expected.json", import.meta.url), `${JSON.stringify(expected, null, 2)}\n`);
