// ONNX's node test suite on WebGPU; see conformance.test.mjs.

import assert from "node:assert/strict";
import { resolve } from "node:path";
import { test } from "node:test";
import { init, shutdown } from "heddle";
import { gpu, skip as noGpu } from "../support/gpu.mjs";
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

test("every conformance case that passes on the CPU passes on WebGPU", { skip }, async (t) => {
  await start();
  await init({ gpu });
  t.after(shutdown);
  const cases = loadCases(resolve(folder), pattern).filter(
    ({ name }) => !exclusions.some(({ cases }) => cases.includes(name)),
  );
  const problems = [];
  const wholly = [];
  for (const item of cases) {
    const { outcome, detail, steps } = await attempt(item, { device: "webgpu" });
    if (outcome !== "passed") problems.push(`${item.name}: ${outcome}: ${detail}`);
    else if (steps.every(({ device }) => device === "webgpu")) wholly.push(item);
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
});
