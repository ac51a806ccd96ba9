// `npm run test:models -- [models] [--host relaxed|baseline|chromium|webgpu] [--dev]` holds the
// packed package against native ONNX Runtime on real models, and its training against PyTorch. The
// name "training" picks that, with the models that it fine-tunes. The name "quantizing" measures
// what quantised models lose, which takes minutes and is done only when it is asked for.

import { parseArgs } from "node:util";
import { adapterEnv } from "./lib/adapters.mjs";
import { findChromium } from "./lib/chromium.mjs";
import { buildDist } from "./lib/dist.mjs";
import {
  installPacked,
  mnistFile,
  modelsFolder,
  prepareModel,
  selectModels,
} from "./lib/models.mjs";
import { choose, main, run, runAll } from "./lib/process.mjs";
import { python } from "./lib/pythons.mjs";
import { setUp } from "./lib/toolchain.mjs";

/**
 * The names that pick further tests, and the models that those need.
 * @type {Record<string, string[]>}
 */
const SUITES = {
  training: ["minilm", "smollm2_genai"],
  quantizing: ["minilm", "minilm_int8", "resnet18", "smollm2_fp32_genai"],
};

await main(async (args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { host: { type: "string", multiple: true }, dev: { type: "boolean" } },
  });
  const models = selectModels([...new Set(positionals.flatMap((name) => SUITES[name] ?? name))]);
  const available = values.dev ? ["relaxed", "chromium"] : ["relaxed", "baseline", "chromium"];
  // Without a GPU, WebGPU takes minutes on a large model, so it has to be asked for.
  const hosts = values.host ? choose("host", values.host, [...available, "webgpu"]) : available;

  const toolchain = setUp();
  for (const model of models) prepareModel(model);
  buildDist(toolchain, values.dev ? "dev" : "release");
  const entry = installPacked();

  /**
   * @param {string} node
   * @param {string} file
   * @param {{ simd: string, chromium?: string, python?: string, genai?: string, judge?: string,
   *   mnist?: string }} host
   * @param {NodeJS.ProcessEnv} [env]
   */
  function test(node, file, host, env = {}) {
    const settings = JSON.stringify({ entry, modelsFolder, models, ...host });
    run(node, ["--test", "--test-reporter=spec", `tests/models/${file}`], {
      env: { ...toolchain.env, ...env, HEDDLE_MODEL_TESTS: settings },
    });
  }

  /** @type {Record<string, () => void>} */
  const steps = {};
  if (hosts.includes("relaxed")) {
    steps["The relaxed build in the toolchain's Node"] = () =>
      test(toolchain.node, "node.test.mjs", { simd: "relaxed" });
    steps["Checkpoints against Python's safetensors"] = () =>
      test(toolchain.node, "safetensors.test.mjs", {
        simd: "relaxed",
        python: python("exporters"),
      });
    steps["Frozen models in native ONNX Runtime"] = () =>
      test(toolchain.node, "frozen.test.mjs", {
        simd: "relaxed",
        python: python("judges"),
        genai: models.some((model) => model.endsWith("_genai")) ? python("genai") : undefined,
      });
  }
  if (hosts.includes("relaxed") && positionals.length === 0) {
    steps["Layers as TensorFlow and Paddle export them"] = () =>
      test(toolchain.node, "spellings.test.mjs", { simd: "relaxed", python: python("frameworks") });
    steps["Transformers as Optimum and PyTorch export them"] = () =>
      test(toolchain.node, "transformer-spellings.test.mjs", {
        simd: "relaxed",
        python: python("optimum"),
        judge: python("judges"),
      });
  }
  if (hosts.includes("relaxed") && positionals.length === 0 && !values.dev) {
    steps["The manual's recipes on real models"] = () =>
      run(process.execPath, ["scripts/test-recipes.mjs", "--dist", "--real"]);
  }
  if (hosts.includes("relaxed") && (positionals.length === 0 || positionals.includes("training"))) {
    steps["Training against PyTorch, on MNIST and on MiniLM"] = () =>
      test(toolchain.node, "training.test.mjs", {
        simd: "relaxed",
        python: python("exporters"),
        mnist: mnistFile(),
      });
    steps["LoRA against PEFT, and on SmolLM2"] = () =>
      test(toolchain.node, "lora.test.mjs", { simd: "relaxed", python: python("peft") });
  }
  if (positionals.includes("quantizing")) {
    steps["Quantised models against ONNX Runtime's quantisers"] = () =>
      test(toolchain.node, "quantized.test.mjs", { simd: "relaxed", python: python("exporters") });
  }
  if (hosts.includes("baseline")) {
    steps[`The baseline build in Node ${process.version}`] = () =>
      test(process.execPath, "node.test.mjs", { simd: "baseline" });
  }
  if (hosts.includes("chromium")) {
    steps["The relaxed build in Chromium"] = () => {
      const chromium = findChromium();
      if (chromium) test(toolchain.node, "browser.test.mjs", { simd: "relaxed", chromium });
    };
  }
  if (hosts.includes("webgpu")) {
    steps["WebGPU in the toolchain's Node"] = () =>
      test(toolchain.node, "webgpu.test.mjs", { simd: "relaxed" }, adapterEnv());
  }
  await runAll(steps);
});
