// The model that the page offers, and what it needs of another.

import type { Needs } from "../shared/models/folder.ts";
import type { HubModel } from "../shared/models/source.ts";

/**
 * One file serves both devices. Its 4-bit products run well on either, and its activations and
 * caches are float32, which every GPU has.
 */
export const SMOLLM2: HubModel = {
  name: "SmolLM2-135M-Instruct",
  about: "A very small language model, in 4 bits. It writes fluent English, and is often wrong.",
  repository: "HuggingFaceTB/SmolLM2-135M-Instruct",
  revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
  model: "onnx/model_q4.onnx",
  sizes: {
    "config.json": 861,
    "tokenizer_config.json": 3_764,
    "tokenizer.json": 2_104_556,
    "onnx/model_q4.onnx": 182_068_553,
  },
};

/** A folder also needs a chat template, which may be in either of two files. */
export const NEEDS: Needs = {
  hasEncoder: false,
  texts: ["tokenizer.json", "tokenizer_config.json"],
};
