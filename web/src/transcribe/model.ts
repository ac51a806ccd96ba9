// The model that the page offers, and what it needs of another.

import type { Needs } from "../shared/models/folder.ts";
import type { HubModel } from "../shared/models/source.ts";

/** The decoder is in 8 bits, which saves 88 MB. The encoder is small, and stays in floats. */
export const WHISPER: HubModel = {
  name: "Whisper tiny",
  about: "The smallest of OpenAI’s speech models. It knows 99 languages, and English best.",
  repository: "Xenova/whisper-tiny",
  revision: "5332fcc35e32a33b86612b9a57a89be7906102b1",
  model: "onnx/decoder_model_merged_quantized.onnx",
  encoder: "onnx/encoder_model.onnx",
  sizes: {
    "config.json": 2_248,
    "generation_config.json": 3_716,
    "tokenizer.json": 2_480_466,
    "onnx/decoder_model_merged_quantized.onnx": 30_727_765,
    "onnx/encoder_model.onnx": 32_909_539,
  },
};

/** A Whisper of any size will do. */
export const NEEDS: Needs = {
  hasEncoder: true,
  texts: ["tokenizer.json", "config.json", "generation_config.json"],
};
