// Rotary embedding and masks, straight from Optimum and PyTorch's two exporters.
// `npm run test:models` supplies the settings.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { compareOutputs, mapValues, parseRecording } from "./compare.mjs";

const { entry, python, judge } = JSON.parse(process.env.HEDDLE_MODEL_TESTS);
const { freeze, loadOnnx, Session, tensor } = await import(pathToFileURL(entry).href);

const LAYERS = 2;
const WITHOUT_ROTATION = ["gpt2", "gpt_neo", "distilbert"];

const folder = mkdtempSync(join(tmpdir(), "heddle-transformers-"));
after(() => rmSync(folder, { recursive: true }));
const script = (interpreter, name, ...args) =>
  execFileSync(interpreter, [join(import.meta.dirname, name), ...args], {
    cwd: folder,
    encoding: "utf8",
    stdio: "pipe",
  });
script(python, "spellings/export_transformers.py");

const countOf = (name, nodes) => nodes.filter(({ op }) => op === name).length;

for (const model of readdirSync(folder)) {
  describe(model, () => {
    const path = (name) => join(folder, model, name);
    const { runs } = parseRecording(readFileSync(path("recording.json"), "utf8"));
    const feedsOf = (run) => mapValues(run.feeds, (x) => tensor(x.data, x.shape));
    const rotations = WITHOUT_ROTATION.includes(model) ? 0 : 2 * LAYERS;

    it("has one step for each rotation and for each attention", async () => {
      const session = await Session.create(path("model.onnx"));
      for (const run of runs) compareOutputs(await session.run(feedsOf(run)), run.outputs, 1e-4);
      const { steps } = await session.profile(feedsOf(runs[0]));
      assert.equal(countOf("RotaryEmbedding", steps), rotations);
      assert.equal(countOf("heddle.FusedAttention", steps), LAYERS);
    });

    it("is frozen to a file with which ONNX Runtime gives the same results", async () => {
      const { graph } = await freeze(await loadOnnx(path("model.onnx")));
      assert.equal(countOf("RotaryEmbedding", graph.nodes), rotations);
      writeFileSync(path("frozen.onnx"), await graph.toOnnx());
      const files = [path("frozen.onnx"), path("recording.json")];
      const results = parseRecording(script(judge, "judge_frozen.py", "run", ...files));
      for (const [i, run] of runs.entries()) compareOutputs(results[i], run.outputs, 1e-4);
    });
  });
}
