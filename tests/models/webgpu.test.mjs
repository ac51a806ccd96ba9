// Real models on WebGPU in Node, held against the same recordings as on the CPU.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { skip } from "../node/support/gpu.mjs";
import { countGpuCalls } from "../node/support/gpu-calls.mjs";
import { VariantRuns } from "../node/support/gpu-variants.mjs";
import { mapValues, parseRecording } from "./compare.mjs";
import { runScenario, scenariosOf } from "./scenarios.mjs";

const { entry: path, modelsFolder, models, simd } = JSON.parse(process.env.HEDDLE_MODEL_TESTS);
const entry = pathToFileURL(path).href;
const heddle = await import(entry);
const variantRuns = await VariantRuns.start(heddle);
after(heddle.shutdown);

/** The models that must need no read-back but the last, and the most dispatches of any. */
const WHOLLY = {
  minilm: 80,
  minilm_fp16: 80,
  minilm_int8: 130,
  yolo: 135,
  yolo_int8: 190,
  ocr_detector: 120,
  ocr_recognizer: 75,
  deeplab: 110,
  resnet18: 45,
  mobilenet_v2: 75,
  distilgpt2: 100,
  smollm2_q4: 310,
  lstm: 300,
};

for (const model of models) {
  const folder = join(modelsFolder, model);
  for (const title of Object.keys(scenariosOf(model))) {
    test(`${model} ${title}`, { skip }, async (t) => {
      const job = { entry, simd, folder, model, title, device: "webgpu" };
      const scenario = () => runScenario(job, (file) => readFile(file, "utf8"));
      t.diagnostic(await variantRuns.run(t.name, scenario));
    });
  }
  if (!(model in WHOLLY)) continue;

  test(`${model} runs wholly on the GPU`, { skip }, async (t) => {
    const { runs, state } = parseRecording(await readFile(join(folder, "recording.json"), "utf8"));
    const session = await heddle.Session.create(join(folder, "model.onnx"), {
      device: "webgpu",
      state,
    });
    t.after(() => session.dispose());
    const token = { data: BigInt64Array.of(1n), shape: [1, 1] };
    const recorded = runs?.[0].feeds ?? {
      input_ids: token,
      position_ids: token,
      attention_mask: token,
    };
    const feeds = mapValues(recorded, ({ data, shape }) => heddle.tensor(data, shape));

    const { steps } = await session.profile(feeds);
    const onCpu = steps.filter(({ device }) => device === "cpu").map(({ op }) => op);
    // The CPU works out the lengths of a cache from the mask, which is a feed.
    const lengths = ["ReduceSum", "Sub", "Cast", "Cast", "heddle.TokenStarts"];
    assert.deepEqual(onCpu, model === "smollm2_q4" ? lengths : []);
    const { dispatches, readBacks } = await countGpuCalls(() => session.run(feeds));
    t.diagnostic(`${dispatches} dispatches`);
    assert.equal(readBacks, 1);
    assert.ok(dispatches <= WHOLLY[model]);
  });
}

test("the same with each variant", { skip }, (t) => variantRuns.repeat(t, 1e6));
