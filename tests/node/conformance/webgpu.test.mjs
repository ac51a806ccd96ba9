// ONNX's node test suite on WebGPU; see conformance.test.mjs.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import * as heddle from "heddle";
import { skip as noGpu } from "../support/gpu.mjs";
import { VariantRuns } from "../support/gpu-variants.mjs";
import { exclusions } from "./exclusions.mjs";
import { assertNone, attempt, start } from "./runner.mjs";
import { loadCases } from "./suite.mjs";

const { ONNX_TEST_DATA: folder, ONNX_CASES: pattern = "" } = process.env;
const skip = noGpu || (!folder && "ONNX_TEST_DATA is not set");

/** Whether a case has float tensors among its inputs and outputs, and all of them are float32. */
function isFloat32({ feeds, expected }) {
  const tensors = [...Object.values(feeds), ...Object.values(expected)].flat();
  const floats = tensors.filter((tensor) => tensor?.dtype.includes("float"));
  return floats.length > 0 && floats.every(({ dtype }) => dtype === "float32");
}

/** Fails unless the case passes. */
async function stepsOf(item) {
  const { outcome, detail, steps } = await attempt(item, { device: "webgpu" });
  assert.ok(outcome === "passed", `${outcome}: ${detail}`);
  return steps;
}

test("every conformance case that passes on the CPU passes on WebGPU", { skip }, async (t) => {
  await start();
  const runs = await VariantRuns.start(heddle);
  t.after(heddle.shutdown);
  const cases = loadCases(resolve(folder), pattern).filter(
    ({ name }) => !exclusions.some(({ cases }) => cases.includes(name)),
  );
  const problems = [];
  const wholly = [];
  for (const item of cases) {
    const steps = await runs
      .run(item.name, () => stepsOf(item))
      .catch(({ message }) => void problems.push(`${item.name}: ${message}`));
    if (!steps) continue;
    if (steps.every(({ device }) => device === "webgpu")) wholly.push(item);
    else if (pattern) {
      const ops = steps.filter(({ device }) => device === "cpu").map(({ op }) => op);
      t.diagnostic(`${item.name} needs the CPU for ${[...new Set(ops)]}`);
    }
  }

  const [found, all] = [wholly, cases].map((items) => items.filter(isFloat32).length);
  t.diagnostic(`${cases.length - problems.length} of ${cases.length} cases pass`);
  t.diagnostic(`${wholly.length} ran wholly on the GPU, and ${found} of the ${all} in float32`);
  assertNone(problems);
  if (!pattern) assert.ok(found >= 0.8 * all);
  await runs.repeat(t, 1);
});
