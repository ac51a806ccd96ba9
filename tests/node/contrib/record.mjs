// Writes expected.json: what native ONNX Runtime gives for each case, with its optimiser off.

import { execFileSync } from "node:child_process";
import { writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { python } from "../../../scripts/lib/pythons.mjs";
import { cases } from "./cases.mjs";
import { modelOf } from "./models.mjs";

const script = fileURLToPath(new URL("run_natively.py", import.meta.url));

function resultsOf({ nodes, reference = nodes, tensors, extra, outputs }) {
  const input = modelOf({ nodes: reference, tensors: { ...tensors, ...extra }, outputs }, {});
  const results = JSON.parse(execFileSync(python("genai"), [script], { input }));
  return results.map(([dtype, shape, data]) => ({
    dtype,
    shape,
    data: data.map((x) => Number(x.toPrecision(7))).join(" "),
  }));
}

const expected = Object.fromEntries(cases.map((item) => [item.name, resultsOf(item)]));
writeFileSync(new URL("expected.json", import.meta.url), `${JSON.stringify(expected, null, 2)}\n`);
