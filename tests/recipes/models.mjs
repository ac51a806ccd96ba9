// Puts a recipe's model in the project: the real one, by the commands of its page, or a stand-in.

import { execFileSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  globSync,
  mkdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { gunzipSync } from "node:zlib";
import { fingerprint } from "../../scripts/lib/install.mjs";
import { modelsFolder } from "../../scripts/lib/models.mjs";
import { cache, root } from "../../scripts/lib/paths.mjs";

/** `judge` is a Python that has what the pages install with pip. Only `--real` supplies it. */
export const { names, project, judge } = JSON.parse(process.env.HEDDLE_RECIPES);

const standIns = join(import.meta.dirname, "stand-ins");

/** Runs shell commands in a folder, and gives what they print. */
export function shell(commands, cwd = project) {
  const PATH = [judge && dirname(judge), process.env.PATH].filter(Boolean).join(delimiter);
  const env = { ...process.env, PATH, NO_COLOR: "1" };
  return execFileSync("bash", ["-ec", commands], { cwd, env, encoding: "utf8", stdio: "pipe" });
}

/** Runs a page's commands once, in the cache, and copies what they wrote. */
function setUp({ name, setup, python }) {
  const commands = setup.replace(/^(npm|pip) install .*/gm, "");
  const folder = join(cache, "recipes", `${name}-${fingerprint(commands + python)}`);
  const stamp = join(folder, ".prepared");
  if (!existsSync(stamp)) {
    rmSync(folder, { recursive: true, force: true });
    mkdirSync(folder, { recursive: true });
    if (python) writeFileSync(join(folder, "train.py"), python);
    shell(commands, folder);
    writeFileSync(stamp, "");
  }
  cpSync(folder, project, { recursive: true });
}

function write(path, bytes) {
  mkdirSync(dirname(join(project, path)), { recursive: true });
  writeFileSync(join(project, path), bytes);
}

const unpacked = (folder, name) => gunzipSync(readFileSync(join(folder, `${name}.gz`)));

/** Unpacks what export_stand_ins.py wrote for a recipe. */
function unpack({ name }) {
  const folder = join(standIns, name);
  for (const file of globSync("**/*.gz", { cwd: folder })) {
    const path = file.slice(0, -".gz".length);
    write(path, unpacked(folder, path));
  }
}

function seededModel(recipe) {
  unpack(recipe);
  return { printed: readFileSync(join(standIns, `${recipe.name}.txt`), "utf8") };
}

/** The Llama of the Chat page's test. Its tokens are bytes, and it recalls an earlier turn. */
function smallLlama() {
  const fixtures = join(root, "tests/demo/fixtures");
  const read = (name) => unpacked(join(fixtures, "chat"), name);
  const chat_template = String(read("chat_template.jinja"));
  const config = { ...JSON.parse(read("tokenizer_config.json")), chat_template };
  write("smollm2/tokenizer_config.json", JSON.stringify(config));
  write("smollm2/tokenizer.json", read("tokenizer.json"));
  write("smollm2/onnx/model_q4.onnx", read("model.onnx"));

  const answers = JSON.parse(readFileSync(join(fixtures, "chat.json"), "utf8"));
  const ask = (...turns) => `printf '%s\\n' '${turns.join("' '")}' | node chat.mts`;
  return {
    command: `${ask("Hello")}; ${ask("I like blue", "What do I like?")} | tail -n 1`,
    printed: `${answers.Hello}\n${answers["I like blue / What do I like?"]}\n`,
  };
}

/** SmolLM2 as tests/models exports it in 4 bits, in place of the hub's file. */
function exportedSmolLm(recipe) {
  setUp({ ...recipe, setup: recipe.setup.replace("onnx/model_q4.onnx,", "") });
  const model = join(modelsFolder, "smollm2_optimum/model.onnx");
  cpSync(model, join(project, "smollm2/onnx/model_q4.onnx"));
}

const STAND_INS = {
  classify: seededModel,
  detect: seededModel,
  chat: smallLlama,
  "scikit-learn": unpack,
};

/** Supplies a recipe's model. For a stand-in, it gives the command and the text that differ from the page's. */
export function supplyModel(recipe) {
  const supply = judge ? { chat: exportedSmolLm }[recipe.name] : STAND_INS[recipe.name];
  return (supply ?? setUp)(recipe);
}
