import type { HubModel } from "../shared/models/source.ts";

/** The model that embeds the passages. One file serves the CPU and WebGPU. */
export const MINILM: HubModel = {
  name: "all-MiniLM-L6-v2",
  about: "A small model of English sentences, in 8 bits.",
  repository: "Xenova/all-MiniLM-L6-v2",
  revision: "751bff37182d3f1213fa05d7196b954e230abad9",
  model: "onnx/model_quantized.onnx",
  sizes: { "tokenizer.json": 711_661, "onnx/model_quantized.onnx": 22_972_370 },
};
