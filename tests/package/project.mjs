// Fresh projects that have installed the package. scripts/test-package.mjs supplies the settings.

import { execFile } from "node:child_process";
import { cpSync, mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { GraphBuilder, init, shutdown, tensor } from "heddle";

export const settings = JSON.parse(process.env.HEDDLE_PACKAGE);

/** A file of the installed tools. */
export const tool = (path) => join(settings.tools, "node_modules", path);

/** What a user's shell would have: this Node, and nothing from the npm or the test that led here. */
export const env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/^(npm_(package|lifecycle|config_local)|NODE_TEST|INIT_CWD)/.test(name),
    ),
  ),
  PATH: `${dirname(process.execPath)}${delimiter}${process.env.PATH}`,
  NO_COLOR: "1",
  NEXT_TELEMETRY_DISABLED: "1",
  DENO_NO_UPDATE_CHECK: "1",
  DO_NOT_TRACK: "1",
};

/** Runs a program in a folder, and gives what it printed. It has to succeed, and to end by itself. */
export async function run(cwd, program, args, timeout = 180_000) {
  const options = { cwd, env, timeout, maxBuffer: 2 ** 26 };
  return promisify(execFile)(program, args, options).catch((error) => {
    throw new Error(`${error.message}\n${error.stdout}`);
  });
}

/** relu(x · [[1, 2], [-3, -4]]ᵀ) */
async function writeModel(path) {
  await init({ threads: 1 });
  const b = new GraphBuilder();
  const x = b.input("x", { dtype: "float32", shape: ["batch", 2] });
  const y = b.relu(b.linear(x, tensor([1, 2, -3, -4], [2, 2])));
  writeFileSync(path, await b.build({ y }).toOnnx());
  await shutdown();
}

/** What apps/shared/check.js gives when all is well. */
export const expected = ({ threads = 2, notes = [], worker = [17, 0] } = {}) => ({
  threads,
  notes,
  session: [17, 0],
  worker,
  generate: "invalid-model",
  media: [100, 100, 100, 255, -1500],
  ort: [17, 0],
  nn: [0, 3],
});

/** A new project with the files of a folder of apps/, a model, and Heddle from `source`. */
export async function createProject(app, source = settings.tarball, timeout = undefined) {
  const project = mkdtempSync(join(settings.workspace, `${app}-`));
  for (const folder of ["shared", app]) {
    cpSync(fileURLToPath(new URL(`apps/${folder}`, import.meta.url)), project, { recursive: true });
  }
  writeFileSync(join(project, "package.json"), '{ "private": true, "type": "module" }');
  mkdirSync(join(project, "public"));
  await writeModel(join(project, "public/model.onnx"));
  const flags = ["--no-package-lock", "--no-audit", "--no-fund", "--prefer-offline"];
  await run(project, "npm", ["install", ...flags, source], timeout);
  return project;
}
