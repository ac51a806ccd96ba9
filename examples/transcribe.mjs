// Transcribes English speech: `node examples/transcribe.mjs path/to/whisper speech.wav`.
// The folder is a multilingual Whisper as `optimum-cli export onnx` writes it.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { Decoder } from "heddle/generate";
import { logMel } from "heddle/media";
import { readWav } from "./audio.mjs";

const [folder, wav] = process.argv.slice(2);
if (!folder || !wav) throw new Error("Usage: node examples/transcribe.mjs folder speech.wav");

/** @param {string} name */
const json = (name) => JSON.parse(readFileSync(join(folder, name), "utf8"));
const tokenizer = new Tokenizer(json("tokenizer.json"), json("tokenizer_config.json"));
/** @param {string} text */
const idsOf = (text) => tokenizer.encode(text, { add_special_tokens: false }).ids;
const prompt = idsOf("<|startoftranscript|><|en|><|transcribe|><|notimestamps|>");
const stop = idsOf("<|endoftext|>");
const mels = json("config.json").num_mel_bins;

const whisper = await Decoder.create(join(folder, "decoder_model_merged.onnx"), {
  encoder: join(folder, "encoder_model.onnx"),
});
const { samples, sampleRate } = readWav(wav);
// Whisper hears 30 seconds at a time.
for (let start = 0; start < samples.length; start += 30 * sampleRate) {
  const encode = { input_features: await logMel(samples.subarray(start), { sampleRate, mels }) };
  const tokens = [];
  for await (const token of whisper.generate(prompt, { encode, stop })) tokens.push(token);
  if (tokens.length > 0) console.log(tokenizer.decode(tokens).trim());
}
