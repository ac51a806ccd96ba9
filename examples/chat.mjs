// A chat in the terminal: `node examples/chat.mjs path/to/model.onnx`.
// The model's folder also has to hold its tokenizer.json and tokenizer_config.json.

import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createInterface } from "node:readline";
import { Template } from "@huggingface/jinja";
import { Tokenizer } from "@huggingface/tokenizers";
import { Decoder } from "heddle/generate";

const [model] = process.argv.slice(2);
if (!model) throw new Error("Usage: node examples/chat.mjs model.onnx");

/** @param {string} name */
const read = (name) => readFileSync(join(dirname(model), name), "utf8");
const config = JSON.parse(read("tokenizer_config.json"));
const tokenizer = new Tokenizer(JSON.parse(read("tokenizer.json")), config);
const template = new Template(config.chat_template ?? read("chat_template.jinja"));
const stop = tokenizer.encode(config.eos_token, { add_special_tokens: false }).ids;
const decoder = await Decoder.create(model);

const messages = [];
process.stdout.write("> ");
for await (const content of createInterface({ input: process.stdin })) {
  messages.push({ role: "user", content });
  const text = template.render({ ...config, messages, add_generation_prompt: true });
  // The decoder is given the whole conversation, and reads only what is new.
  const { ids } = tokenizer.encode(text, { add_special_tokens: false });

  const tokens = [];
  let shown = "";
  for await (const token of decoder.generate(ids, { stop, temperature: 0.6, topP: 0.9 })) {
    tokens.push(token);
    // A token may end in the middle of a character, which then waits for the next.
    const answer = tokenizer.decode(tokens).replace(/\uFFFD+$/, "");
    process.stdout.write(answer.slice(shown.length));
    shown = answer;
  }
  messages.push({ role: "assistant", content: shown });
  process.stdout.write("\n> ");
}
