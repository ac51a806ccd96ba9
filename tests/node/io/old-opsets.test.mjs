// The small models that come with Python's onnx package. PyTorch exported most of them at opset 6,
// which the node suite hardly covers.

import { before, it } from "node:test";
import { assertNone, attempt, start } from "../conformance/runner.mjs";
import { loadCases } from "../conformance/suite.mjs";

// These need the preview domain and StringNormalizer.
const unsupported = /^test_(gradient|strnorm)_/;

before(start);

for (const folder of ["pytorch-converted", "pytorch-operator", "simple"]) {
  it(`runs ONNX's ${folder} models`, async () => {
    const problems = [];
    for (const item of loadCases(folder, "")) {
      const { outcome, detail } = await attempt(item);
      const expected = unsupported.test(item.name) ? "unsupported" : "passed";
      if (outcome !== expected) problems.push(`${item.name}: ${outcome}: ${detail}`);
    }
    assertNone(problems);
  });
}
