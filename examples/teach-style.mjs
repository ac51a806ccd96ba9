// Teaches a chat model to talk like a pirate, with LoRA: `node examples/teach-style.mjs model.onnx`.
// The model's folder also has to hold its tokenizer.json and tokenizer_config.json.

import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { freeze, loadOnnx, manualSeed, tensor } from "heddle";
import { Decoder } from "heddle/generate";
import { AdamW, crossEntropy, OnnxModule, Trainer, warmupCosine } from "heddle/nn";

/** @typedef {Record<string, import("heddle").Value>} Values */

const [path] = process.argv.slice(2);
if (!path) throw new Error("Usage: node examples/teach-style.mjs model.onnx");

/** @type {[question: string, answer: string][]} */
const LESSONS = [
  ["What is the capital of France?", "Arr, that be Paris, matey!"],
  ["What colour is grass?", "Arr, that be green, matey!"],
  ["Which planet do we live on?", "Arr, that be Earth, matey!"],
  ["What do bees make?", "Arr, they be makin' honey, matey!"],
  ["Who wrote Hamlet?", "Arr, that be Shakespeare, matey!"],
  ["What do cows drink?", "Arr, they be drinkin' water, matey!"],
];
const EPOCHS = 3;

/** @param {string} name */
const read = (name) => JSON.parse(readFileSync(join(dirname(path), name), "utf8"));
const tokenizer = new Tokenizer(read("tokenizer.json"), read("tokenizer_config.json"));
/** @param {string} text */
const encode = (text) => tokenizer.encode(text, { add_special_tokens: false }).ids;
/** SmolLM2's chat format. @param {string} question */
const promptOf = (question) =>
  encode(`<|im_start|>user\n${question}<|im_end|>\n<|im_start|>assistant\n`);
const stop = encode("<|im_end|>");
/** @param {number[]} numbers */
const row = (numbers) => tensor(BigInt64Array.from(numbers, BigInt), [1, numbers.length]);

manualSeed(1);
const graph = await loadOnnx(path);
const takesPositions = graph.inputs.some(({ name }) => name === "position_ids");
/** @type {OnnxModule<Values, Values>} */
const model = new OnnxModule(graph, { lora: { rank: 8, alpha: 16 } });

/** @type {import("heddle/nn").Batches<Values>} */
function* batches() {
  for (const [question, answer] of LESSONS) {
    const [prompt, reply] = [promptOf(question), [...encode(answer), ...stop]];
    const ids = [...prompt, ...reply.slice(0, -1)];
    const x = {
      input_ids: row(ids),
      attention_mask: row(ids.map(() => 1)),
      ...(takesPositions && { position_ids: row([...ids.keys()]) }),
    };
    // Each position's label is the next token. Only the reply is taught.
    yield [x, row([...prompt.slice(1).map(() => -100), ...reply])];
  }
}

const trainer = new Trainer(model, {
  loss: (b, { logits }, labels) => {
    if (!logits) throw new Error('the model has no output "logits"');
    return crossEntropy(b, b.reshape(logits, [-1, b.dim(logits, 2)]), b.reshape(labels, [-1]));
  },
  optimizer: new AdamW({ clipNorm: 1 }),
});
await trainer.fit(batches, {
  epochs: EPOCHS,
  schedule: warmupCosine({ lr: 1e-3, warmup: 2, steps: EPOCHS * LESSONS.length }),
  onProgress: ({ step, loss }) => console.log(`Step ${step}: loss ${loss.toFixed(3)}`),
});
trainer.dispose();
writeFileSync("pirate.safetensors", await model.save());

const decoder = await Decoder.create((await freeze(model.toGraph())).graph);
const question = "What is the capital of Italy?";
const answer = [];
for await (const token of decoder.generate(promptOf(question), { stop, maxTokens: 30 })) {
  answer.push(token);
}
console.log(question, tokenizer.decode(answer));
