// ONNX's node test suite, from the folder that ONNX_TEST_DATA names. ONNX_CASES, a regular
// expression, picks cases by name.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { before, describe, it } from "node:test";
import { loadOnnx } from "heddle";
import { exclusions } from "./exclusions.mjs";
import { assertNone, attempt, start } from "./runner.mjs";
import { checkModels, loadCases } from "./suite.mjs";

const { ONNX_TEST_DATA: folder, ONNX_CASES: pattern = "" } = process.env;
const skip = !folder && "the ONNX conformance suite was skipped: ONNX_TEST_DATA is not set";

const exclusionOf = ({ name }) => exclusions.find(({ cases }) => cases.includes(name));
const countPlain = (cases) => cases.filter((item) => item.plain).length;

describe("ONNX conformance", { skip }, () => {
  let cases;
  before(async () => {
    await start();
    cases = loadCases(resolve(folder), pattern);
  });

  for (const optimize of [true, false]) {
    it(`passes with the optimiser ${optimize ? "on" : "off"}`, async (t) => {
      const passed = [];
      const problems = [];
      for (const item of cases) {
        const { outcome, detail } = await attempt(item, { optimize });
        if (outcome === "passed") passed.push(item);
        const allowed = exclusionOf(item)?.outcomes ?? ["passed"];
        if (!allowed.includes(outcome)) problems.push(`${item.name}: ${outcome}: ${detail}`);
      }

      t.diagnostic(`${passed.length} of all ${cases.length} cases`);
      t.diagnostic(`${countPlain(passed)} of the ${countPlain(cases)} on plain numeric tensors`);
      assertNone(problems);
      if (pattern) return;
      assert.deepEqual([cases.length, countPlain(cases)], [1765, 1538]);
      assert.ok(passed.length >= 1680 && countPlain(passed) >= 1485);
    });
  }

  it("passes after export, and the exports pass onnx.checker", async (t) => {
    const exports = mkdtempSync(join(tmpdir(), "heddle-exports-"));
    t.after(() => rmSync(exports, { recursive: true }));
    const problems = [];
    for (const item of cases.filter((item) => !exclusionOf(item))) {
      const load = async () => {
        const graph = await loadOnnx(item.model);
        const bytes = await graph.toOnnx().finally(() => graph.dispose());
        writeFileSync(join(exports, `${item.name}.onnx`), bytes);
        return bytes;
      };
      const { outcome, detail } = await attempt(item, { load });
      if (outcome !== "passed") problems.push(`${item.name}: ${outcome}: ${detail}`);
    }
    for (const [name, complaint] of Object.entries(checkModels(exports))) {
      problems.push(`${name}: onnx.checker: ${complaint}`);
    }
    assertNone(problems);
  });
});
