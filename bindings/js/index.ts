// The package's public names. Whatever is exported here has to keep working in later releases.

export { GraphBuilder } from "./builder/builder.js";
export type { EvaluationFeeds } from "./builder/evaluation.js";
export type { GradientOptions } from "./builder/gradients.js";
export type {
  Activation,
  ArgOptions,
  AttentionOptions,
  Attributes,
  AxisOptions,
  BatchNormOptions,
  Conv2dOptions,
  ConvTranspose2dOptions,
  Extent,
  GemmOptions,
  GruCellOptions,
  GruOptions,
  ImageLayout,
  LabelOptions,
  LstmCellOptions,
  LstmOptions,
  NormOptions,
  OpOptions,
  Pool2dOptions,
  ReduceOptions,
  Resample2dOptions,
  ScanResult,
} from "./builder/options.js";
export { type Operand, Value } from "./builder/value.js";
export type { CallOptions, Weight } from "./builder/weights.js";
export type { Progress as LoadProgress, Source } from "./bytes.js";
export type { LoadResult } from "./checkpoint.js";
export {
  type ComputedOp,
  type ExpandedOp,
  type GradientContext,
  type OpAttributes,
  type OpSpec,
  registerOp,
} from "./custom-op.js";
export { DeviceTensor } from "./device-tensor.js";
export type { LoadOptions } from "./download.js";
export type { DType, TensorData } from "./dtype.js";
export { type ErrorCode, HeddleError } from "./error.js";
export type { Feed, Feeds } from "./feed.js";
export { manualSeed, ones, rand, randn, zeros } from "./fill.js";
export { type FreezeOptions, type FreezeResult, type FreezeStats, freeze } from "./freeze.js";
export {
  type ExportOptions,
  Graph,
  type GraphNode,
  type GraphValue,
  type NodeAttribute,
} from "./graph.js";
export { type InitOptions, type InitResult, init, type Memory, memory, shutdown } from "./init.js";
export { loadOnnx } from "./load.js";
export type { ValueMap } from "./maps.js";
export type { Profile, ProfileStep } from "./profile.js";
export { Session } from "./session.js";
export type { RunOptions, SessionOptions, StateMap } from "./session-options.js";
export type { Dimension, InputSpec, ValueSpec } from "./spec.js";
export { type Nested, type Scalar, Tensor, tensor } from "./tensor.js";
export { Variable, type VariableOptions } from "./variable.js";
export { VariableStore } from "./variable-store.js";
