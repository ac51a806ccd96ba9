// Fine-tunes MiniLM to tell praise from complaints, and saves it in int8:
// `node examples/classify-text.mjs model.onnx`. The model's folder also has to hold its
// tokenizer.json and tokenizer_config.json.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { freeze, loadOnnx, manualSeed, quantize, Session, tensor } from "heddle";
import { AdamW, crossEntropy, Linear, Module, OnnxModule, Trainer } from "heddle/nn";

/** @typedef {Record<string, import("heddle").Value>} Values */
/** @typedef {[text: string, label: number]} Review */

const [path] = process.argv.slice(2);
if (!path) throw new Error("Usage: node examples/classify-text.mjs model.onnx");

/** @type {Review[]} */
const TRAINING = [
  ["It broke after two days.", 0],
  ["Works perfectly, and looks great.", 1],
  ["A waste of money.", 0],
  ["I love it.", 1],
  ["The worst thing that I have ever bought.", 0],
  ["Excellent quality for the price.", 1],
  ["Slow, noisy and badly made.", 0],
  ["I would happily buy it again.", 1],
];
/** @type {Review[]} */
const HELD_OUT = [
  ["Terrible: it stopped working at once.", 0],
  ["A wonderful gift, very well made.", 1],
];

/** @param {string} name */
const read = (name) => JSON.parse(readFileSync(join(dirname(path), name), "utf8"));
const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));

/** A batch, padded to its longest text. @param {Review[]} reviews */
function batchOf(reviews) {
  const rows = reviews.map(([text]) => tokenizer.encode(text).ids);
  const length = Math.max(...rows.map((ids) => ids.length));
  /** @param {(id: number | undefined) => number} fill */
  const padded = (fill) =>
    tensor(
      BigInt64Array.from(
        rows.flatMap((ids) => Array.from({ length }, (_, i) => fill(ids[i]))),
        BigInt,
      ),
      [rows.length, length],
    );
  const x = {
    input_ids: padded((id) => id ?? 0),
    attention_mask: padded((id) => Number(id !== undefined)),
    token_type_ids: padded(() => 0),
  };
  return /** @type {const} */ ([x, tensor(Int32Array.from(reviews, ([, label]) => label))]);
}

manualSeed(1);
const graph = await loadOnnx(path);

/** @extends {Module<Values>} */
class Classifier extends Module {
  encoder = new OnnxModule(graph, { lora: { rank: 4 } });
  head = new Linear(384, 2);

  /** @param {import("heddle").GraphBuilder} b @param {Values} x */
  forward(b, x) {
    // The first token's state stands for the whole text.
    return this.head.forward(b, b.gather(this.encoder.forward(b, x), 0, { axis: 1 }));
  }
}

const classifier = new Classifier();
const trainer = new Trainer(classifier, { loss: crossEntropy, optimizer: new AdamW({ lr: 2e-3 }) });
const { epochs } = await trainer.fit(() => [TRAINING.slice(0, 4), TRAINING.slice(4)].map(batchOf), {
  epochs: 8,
  validation: batchOf(HELD_OUT),
});
console.table(epochs);

const inputs = Object.fromEntries(graph.inputs.map((input) => [input.name, input]));
const frozen = await freeze(classifier.toGraph(inputs));
const small = await quantize(frozen.graph, { to: "int8" });
const file = await small.graph.toOnnx();
writeFileSync("classifier.onnx", file);
console.log(`classifier.onnx has ${(file.length / 1e6).toFixed(1)} MB`);

const session = await Session.create(file);
const { output } = await session.run(batchOf(HELD_OUT)[0]);
console.log("The logits of a complaint and of praise:", output?.toArray());
