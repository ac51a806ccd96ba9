// The examples that take language models, on small models whose tokens are "a" to "z" and a few more.

import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath } from "node:url";
import { loadOnnx, manualSeed, randn } from "heddle";
import { graphOf } from "../support/helpers.mjs";
import { fileOf } from "./models.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-generate-"));
after(() => rmSync(folder, { recursive: true }));
const write = (name, contents) => writeFileSync(join(folder, name), contents);

const special = ["endoftext", "startoftranscript", "en", "transcribe", "notimestamps"];
const words = [..."abcdefghijklmnopqrstuvwxyz0123456789.,;:!?-", ...special.map((w) => `<|${w}|>`)];
const vocab = Object.fromEntries(words.map((word, id) => [word, id]));
write(
  "tokenizer.json",
  JSON.stringify({
    added_tokens: words.slice(-5).map((content) => ({ id: vocab[content], content })),
    model: { type: "BPE", vocab, merges: [] },
    ...{ normalizer: null, pre_tokenizer: null, post_processor: null, decoder: { type: "Fuse" } },
  }),
);
const chat_template = "{% for message in messages %}{{ message.content }}:{% endfor %}";
write("tokenizer_config.json", JSON.stringify({ eos_token: "<|endoftext|>", chat_template }));

function run(name, args) {
  const script = fileURLToPath(new URL(`../../../examples/${name}`, import.meta.url));
  return spawnSync(process.execPath, [script, ...args], { cwd: folder, encoding: "utf8" });
}

test("shrink prints the size and the loss of each dtype, and saves the last", () => {
  write("model.onnx", fileOf("llama"));
  write("text.txt", "the-quick-brown-fox-jumps-over-13-lazy-dogs.".repeat(30));
  const { status, stdout, stderr } = run("shrink.mjs", ["model.onnx", "text.txt"]);
  assert.equal(status, 0, stderr);
  const losses = Array.from(stdout.matchAll(/MB +(\S+) nats/g), ([, loss]) => Number(loss));
  assert.equal(losses.length, 3, stdout);
  assert.ok(losses[0] < losses[1] && losses[1] < losses[2], stdout);
  assert.match(stdout, /Wrote model-int4\.onnx/);
});

test("teaching a style lowers the loss", () => {
  write("model.onnx", fileOf("llama"));
  const { status, stdout, stderr } = run("teach-style.mjs", ["model.onnx"]);
  assert.equal(status, 0, stderr);
  const losses = [...stdout.matchAll(/loss (\S+)/g)].map(([, loss]) => Number(loss));
  // Both are of the first lesson.
  assert.ok(losses[12] < losses[0], stdout);
});

test("the classifier learns, and is saved in int8", async () => {
  const ids = { dtype: "int64", shape: ["batch", "length"] };
  const inputs = { input_ids: ids, attention_mask: ids, token_type_ids: ids };
  manualSeed(1);
  const encoder = graphOf(inputs, (b, { input_ids }) => {
    const embedded = b.gather(b.constant(randn([words.length, 16])), input_ids);
    const mixed = b.add(embedded, b.reduceMean(embedded, { axes: [1], keepDimensions: true }));
    const hidden = b.tanh(b.matmul(mixed, randn([16, 16])));
    return { states: b.div(b.matmul(hidden, randn([16, 384])), 16) };
  });
  write("encoder.onnx", await encoder.toOnnx());
  const { status, stdout, stderr } = run("classify-text.mjs", ["encoder.onnx"]);
  assert.equal(status, 0, stderr);
  const losses = Array.from(stdout.matchAll(/^│ +\d +│ +(\S+)/gm), ([, loss]) => Number(loss));
  assert.ok(losses[7] < losses[0], stdout);
  const saved = await loadOnnx(join(folder, "classifier.onnx"));
  assert.ok(saved.nodes.some(({ op }) => op === "MatMulInteger"));
});
