// The public names of `heddle/nn`. Whatever is exported here has to keep working in later releases.

export type { Device } from "../base/device.js";
export type { Data, Like } from "./data.js";
export { DynamicGraph } from "./dynamic/dynamic-graph.js";
export type { HistoryEntry } from "./dynamic/history.js";
export {
  type Combiner,
  type Condition,
  conditional,
  fn,
  loop,
  parallel,
  type Structure,
  sequence,
  type Transform,
} from "./dynamic/structure.js";
export * from "./layers/activation.js";
export * from "./layers/attention.js";
export * from "./layers/basic.js";
export * from "./layers/image.js";
export type { LoraOptions } from "./layers/lora.js";
export * from "./layers/normalization.js";
export * from "./layers/onnx-module.js";
export * from "./layers/recurrent.js";
export { Module, type ModuleGraphOptions, type ModuleRunOptions } from "./module.js";
export type { Batches } from "./training/batches.js";
export type { EpochResult, FitOptions, FitProgress, FitResult } from "./training/fit.js";
export {
  binaryCrossEntropy,
  type CrossEntropyOptions,
  crossEntropy,
  type Loss,
  mseLoss,
} from "./training/losses.js";
export {
  Adam,
  type AdamOptions,
  AdamW,
  type Optimizer,
  type OptimizerOptions,
  SGD,
  type SGDOptions,
} from "./training/optimizers.js";
export { type Schedule, type WarmupCosineOptions, warmupCosine } from "./training/schedules.js";
export {
  type EvaluateOptions,
  type StepOptions,
  Trainer,
  type TrainerOptions,
} from "./training/trainer.js";
