// Real models, frozen and saved. `npm run test:models` supplies the settings.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { copyFile, mkdtemp, readdir, readFile, rm, stat, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { compareOutputs, parseRecording } from "./compare.mjs";
import { runScenario, scenariosOf } from "./scenarios.mjs";

const { entry, modelsFolder, models, simd, python, genai } = JSON.parse(
  process.env.HEDDLE_MODEL_TESTS,
);
const url = pathToFileURL(entry).href;
const { freeze, loadOnnx } = await import(url);

/** The layers of attention that each architecture has, those between encoder and decoder too. */
const ATTENTION = { minilm: 6, vit: 12, detr: 18, distilgpt2: 6, whisper: 4 + 8 };
const RUN_NATIVELY = [
  "minilm",
  "resnet18",
  "resnet50",
  "vit",
  "detr",
  "magika",
  "piper",
  "unet_keras",
];
const SLIMMED = ["minilm", "resnet50"];

function judgeIn(interpreter, ...args) {
  const script = join(import.meta.dirname, "judge_frozen.py");
  const options = { encoding: "utf8", maxBuffer: 2 ** 28 };
  return parseRecording(execFileSync(interpreter, [script, ...args], options));
}

for (const model of models) {
  describe(`${model}, frozen`, () => {
    const source = join(modelsFolder, model);
    const files = new Map();
    // The builder writes operators that only its own, newer ONNX Runtime has.
    const judge = (...args) => judgeIn(model.endsWith("_genai") ? genai : python, ...args);
    let folder;

    before(async () => {
      folder = await mkdtemp(join(tmpdir(), "heddle-frozen-"));
      await copyFile(join(source, "recording.json"), join(folder, "recording.json"));
      for (const file of (await readdir(source)).filter((name) => name.endsWith(".onnx"))) {
        const original = await loadOnnx(join(source, file));
        const { graph, stats } = await freeze(original);
        await writeFile(join(folder, file), await graph.toOnnx());
        files.set(file, { stats, operators: graph.nodes.map((node) => node.op) });
        original.dispose();
        graph.dispose();
      }
    });
    after(() => rm(folder, { recursive: true }));

    it("passes onnx.checker and loads in ONNX Runtime", (t) => {
      for (const [file, { stats }] of files) {
        judge("check", join(folder, file));
        t.diagnostic(`${file}: ${stats.nodesBefore} nodes become ${stats.nodesAfter}`);
      }
    });

    for (const title of Object.keys(scenariosOf(model))) {
      it(`in Heddle ${title}`, async (t) => {
        const job = { entry: url, simd, folder, model, title };
        t.diagnostic(await runScenario(job, (path) => readFile(path, "utf8")));
      });
    }

    if (model in ATTENTION) {
      it("has one Attention node for each layer", () => {
        const operators = [...files.values()].flatMap((file) => file.operators);
        assert.equal(operators.filter((op) => op === "Attention").length, ATTENTION[model]);
      });
    }

    if (RUN_NATIVELY.includes(model)) {
      it("gives the original's answers in ONNX Runtime", async (t) => {
        const recording = join(source, "recording.json");
        const { runs } = parseRecording(await readFile(recording, "utf8"));
        const results = judge("run", join(folder, "model.onnx"), recording);
        const errors = runs.map(({ outputs }, i) => compareOutputs(results[i], outputs));
        t.diagnostic(
          `off by at most ${Math.max(...errors).toExponential(1)} of the largest output`,
        );
      });
    }

    if (model.endsWith("_merged")) {
      it("is no larger than its source, whose head shares the embedding table", async () => {
        const sizeIn = async (each) => (await stat(join(each, "decoder_model_merged.onnx"))).size;
        assert.ok((await sizeIn(folder)) <= (await sizeIn(source)));
      });
    }

    if (["smollm2_optimum", "smollm2_genai"].includes(model)) {
      it("keeps its metadata", () => {
        const [own, original] = [folder, source].map((each) =>
          judge("metadata", join(each, "model.onnx")),
        );
        assert.equal(own.license, "apache-2.0");
        assert.deepEqual(own, original);
      });
    }

    if (["smollm2_q4", "smollm2_optimum"].includes(model)) {
      it("is no larger than its source, and has the nodes that were reported", async () => {
        const [own, original] = [folder, source].map((each) => join(each, "model.onnx"));
        assert.ok((await stat(own)).size <= (await stat(original)).size);
        assert.equal(judge("count", own), files.get("model.onnx").stats.nodesAfter);
      });

      it("gives the original's logits in ONNX Runtime, in standard operators too", async () => {
        const graph = await loadOnnx(join(folder, "model.onnx"));
        await writeFile(join(folder, "standard.onnx"), await graph.toOnnx({ standard: true }));
        graph.dispose();
        const recording = join(source, "recording.json");
        const [logits] = parseRecording(await readFile(recording, "utf8")).logits;
        for (const file of ["model.onnx", "standard.onnx"]) {
          compareOutputs(judge("prompt", join(folder, file), recording), { logits });
        }
      });
    }

    if (model === "smollm2_genai") {
      it("is no larger than its source with its external weights", async () => {
        const size = async (...path) => (await stat(join(...path))).size;
        const original =
          (await size(source, "model.onnx")) + (await size(source, "model.onnx.data"));
        assert.ok((await size(folder, "model.onnx")) <= original);
      });
    }

    if (model.endsWith("_genai")) {
      it("gives the original's logits for its prompt in ONNX Runtime", async () => {
        const recording = join(source, "recording.json");
        const [{ outputs }] = parseRecording(await readFile(recording, "utf8")).runs;
        compareOutputs(judge("first", join(folder, "model.onnx"), recording), outputs);
      });
    }

    if (SLIMMED.includes(model)) {
      it("has no more nodes than onnxslim leaves", (t) => {
        const slimmed = join(folder, "slimmed.onnx");
        judge("slim", join(source, "model.onnx"), slimmed);
        const [own, peer] = [join(folder, "model.onnx"), slimmed].map((file) =>
          judge("count", file),
        );
        t.diagnostic(`${own} nodes; onnxslim leaves ${peer}`);
        assert.ok(own <= peer);
      });
    }
  });
}
