// The package's public names. Whatever is exported here has to keep working in later releases.

export { type ErrorCode, HeddleError } from "./base/error.js";
export { GraphBuilder } from "./builder/builder.js";
export type { EvaluationFeeds } from "./builder/evaluation.js";
export type { GradientOptions } from "./builder/gradients.js";
export type { OpName } from "./builder/op-name.js";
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
export {
  type InitOptions,
  type InitResult,
  init,
  type Memory,
  memory,
  shutdown,
} from "./engine/init.js";
export {
  type ComputedOp,
  type ExpandedOp,
  type GradientContext,
  type OpAttributes,
  type OpSpec,
  registerOp,
} from "./graph/custom-op.js";
export { type FreezeOptions, type FreezeResult, type FreezeStats, freeze } from "./graph/freeze.js";
export {
  type ExportOptions,
  Graph,
  type GraphNode,
  type GraphValue,
  type NodeAttribute,
} from "./graph/graph.js";
export type { GraphOutline, OnnxOutline, OutlineNode, OutlineValue } from "./graph/outline.js";
export {
  type QuantizeOptions,
  type QuantizeProgress,
  type QuantizeResult,
  type QuantizeStats,
  quantize,
} from "./graph/quantize.js";
export { Variable, type VariableOptions } from "./graph/variable.js";
export { VariableStore } from "./graph/variable-store.js";
export type { Progress as LoadProgress, Source } from "./io/bytes.js";
export type { LoadResult } from "./io/checkpoint.js";
export type { LoadOptions } from "./io/download.js";
export { loadOnnx } from "./io/load.js";
export { outlineOnnx } from "./io/outline.js";
export { DeviceTensor } from "./session/device-tensor.js";
export type { Feed, Feeds } from "./session/feed.js";
export type { RunOptions, SessionOptions, StateMap } from "./session/options.js";
export type { Profile, ProfileStep } from "./session/profile.js";
export { Session } from "./session/session.js";
export type { DType, TensorData } from "./tensor/dtype.js";
export { manualSeed, ones, rand, randn, zeros } from "./tensor/fill.js";
export type { ValueMap } from "./tensor/maps.js";
export type { Dimension, InputSpec, ValueSpec } from "./tensor/spec.js";
export {
  type DefaultDType,
  type Nested,
  type OfRank,
  type OrtTensor,
  type Scalar,
  Tensor,
  tensor,
} from "./tensor/tensor.js";
