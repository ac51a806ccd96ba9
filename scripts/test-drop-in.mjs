// `npm run test:drop-in -- [--dev | --dist]` runs libraries that were written for onnxruntime-web
// on the packed package.

import { cpSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs } from "node:util";
import { findChromium } from "./lib/chromium.mjs";
import { buildDist } from "./lib/dist.mjs";
import { installNodeModules } from "./lib/install.mjs";
import { installPacked, modelsFolder, prepareModel } from "./lib/models.mjs";
import { root } from "./lib/paths.mjs";
import { Failure, main, run } from "./lib/process.mjs";
import { python } from "./lib/pythons.mjs";
import { setUp } from "./lib/toolchain.mjs";

await main((args) => {
  const { values } = parseArgs({
    args,
    options: { dev: { type: "boolean" }, dist: { type: "boolean" } },
  });
  const browser = findChromium();
  if (!browser) throw new Failure("These tests need Chromium.");
  const toolchain = setUp();
  for (const model of ["minilm", "distilgpt2", "silero_vad"]) prepareModel(model);
  if (!values.dist) buildDist(toolchain, values.dev ? "dev" : "release");

  const project = join(root, "tests/drop-in");
  installNodeModules(project);
  const installed = join(project, "node_modules/heddle");
  rmSync(installed, { recursive: true, force: true });
  cpSync(dirname(dirname(installPacked())), installed, { recursive: true });

  const settings = JSON.stringify({ modelsFolder, python: python("exporters"), browser });
  run(toolchain.node, ["--test", "--test-reporter=spec", join(project, "drop-in.test.mjs")], {
    env: { ...toolchain.env, HEDDLE_MODEL_TESTS: settings },
  });
});
