// The scripts behind `npm start` run, and print what they promise.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";

const folder = mkdtempSync(join(tmpdir(), "heddle-examples-"));
after(() => rmSync(folder, { recursive: true }));

function runExample(name, ...args) {
  const script = fileURLToPath(new URL(`../../../examples/${name}`, import.meta.url));
  return spawnSync(process.execPath, [script, ...args], { cwd: folder, encoding: "utf8" });
}

test("the tour trains, and its saved model reads held-out digits", () => {
  const { status, stdout, stderr } = runExample("tour.mjs", "digits.onnx");
  assert.equal(status, 0, stderr);
  const losses = [...stdout.matchAll(/Epoch .* loss (\S+),/g)].map(([, loss]) => Number(loss));
  assert.ok(losses.at(-1) < losses[0] / 5, stdout);
  assert.ok(Number(/Accuracy (\S+)%/.exec(stdout)[1]) > 97, stdout);
  assert.match(stdout, /Frozen +\d+ nodes to \d+/);
  assert.match(stdout, /Latency +\d+\.\d+ ms/);
  const check = "import onnx; onnx.checker.check_model('digits.onnx', full_check=True)";
  const python = spawnSync(process.env.HEDDLE_PYTHON, ["-c", check], { cwd: folder });
  assert.equal(python.status, 0, String(python.stderr));
});

test("small-network prints probabilities, the latency and the build", () => {
  const { status, stdout, stderr } = runExample("small-network.mjs");
  assert.equal(status, 0, stderr);
  const [, values] = /probabilities: float32\[1, 5\] = (.*)/.exec(stdout);
  const sum = values.split(", ").reduce((total, value) => total + Number(value), 0);
  assert.ok(Math.abs(sum - 1) < 1e-3, stdout);
  assert.match(stdout, /Latency +\d+\.\d+ ms/);
  assert.match(stdout, /Build +(relaxed|baseline) SIMD/);
});
