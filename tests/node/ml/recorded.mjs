// The cases of cases.py, each with its model, its feeds and ONNX Runtime's outputs.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { Tensor, tensor } from "heddle";
import { python } from "../support/helpers.mjs";

const PARSERS = { string: String, int64: BigInt };
const floatOf = (text) => Number(text.replace("inf", "Infinity"));

function revive({ maps, keys, values, dtype, shape, data }) {
  if (maps) return maps.map(revive);
  if (!keys) return tensor(data.split("|").map(PARSERS[dtype] ?? floatOf), shape, dtype);
  const elements = revive(values).data;
  return new Map(Array.from(revive(keys).data, (key, i) => [key, elements[i]]));
}

const recorded = JSON.parse(readFileSync(new URL("expected.json", import.meta.url)));
const described = JSON.parse(python("-B", fileURLToPath(new URL("cases.py", import.meta.url))));

export const cases = described.map(({ name, model, feeds }) => ({
  name,
  model: Buffer.from(model, "base64"),
  feeds: Object.fromEntries(Object.entries(feeds).map(([key, feed]) => [key, revive(feed)])),
  expected: Object.fromEntries(recorded[name].map((result, i) => [`y${i}`, revive(result)])),
}));

export const caseNamed = (name) => cases.find((item) => item.name === name);

/** Maps and all that is no float must be equal, and floats close. */
export function assertOutputs(outputs, expected) {
  for (const [name, wanted] of Object.entries(expected)) {
    const found = outputs[name];
    if (!(wanted instanceof Tensor && wanted.dtype.startsWith("float"))) {
      assert.deepEqual(found, wanted);
      continue;
    }
    assert.deepEqual([found.dtype, found.shape], [wanted.dtype, wanted.shape]);
    for (const [i, value] of wanted.data.entries()) {
      const isClose = Math.abs(found.data[i] - value) <= 2e-5 * Math.max(1, Math.abs(value));
      assert.ok(
        isClose || Object.is(found.data[i], value),
        `${name}[${i}]: ${found.data[i]}, not ${value}`,
      );
    }
  }
}
