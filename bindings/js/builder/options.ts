// The options of GraphBuilder's methods. Their names and defaults are WebNN's.

import type { DType } from "../tensor/dtype.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Operand, Value } from "./value.js";

/** A node's attributes, by ONNX's names. */
export type Attributes = Readonly<
  Record<
    string,
    number | bigint | boolean | string | Tensor | readonly (number | bigint | string)[] | undefined
  >
>;

/** What every operator takes. */
export interface LabelOptions {
  /** A name for the nodes that the call adds, which errors then quote. */
  label?: string;
}

/** For `op`. */
export interface OpOptions extends LabelOptions {
  /** How many results the node has. The default is those that are not optional. */
  outputs?: number;
  /** Such as "com.microsoft". */
  domain?: string;
}

/** A size: a number, the name of an input's dimension, or an integer scalar such as `dim` gives. */
export type Extent = number | string | Value;

/** For operators that work along one axis. A negative axis counts from the end. */
export interface AxisOptions extends LabelOptions {
  axis?: number;
}

/** A function that a layer applies to its result. */
export type Activation = "relu" | "sigmoid" | "tanh" | "gelu" | "hardSwish";

/** Where an image's channels are. */
export type ImageLayout = "nchw" | "nhwc";

/** How a window moves over an image. Pairs are [height, width]. */
export interface WindowOptions extends LabelOptions {
  /** [top, bottom, left, right]. */
  padding?: readonly number[];
  strides?: readonly number[];
  dilations?: readonly number[];
}

/** For `conv2d`. */
export interface Conv2dOptions extends WindowOptions {
  groups?: number;
  inputLayout?: ImageLayout;
  filterLayout?: "oihw" | "hwio" | "ohwi" | "ihwo";
  bias?: Operand;
  activation?: Activation;
}

/** For `convTranspose2d`. */
export interface ConvTranspose2dOptions extends Omit<Conv2dOptions, "filterLayout"> {
  filterLayout?: "iohw" | "hwoi" | "ohwi";
  outputPadding?: readonly number[];
  /** The result's height and width, in place of `outputPadding`. */
  outputSizes?: readonly number[];
}

/** For the pools. */
export interface Pool2dOptions extends WindowOptions {
  /** The default is the whole image. */
  windowDimensions?: readonly number[];
  layout?: ImageLayout;
  outputShapeRounding?: "floor" | "ceil";
  /** The result's height and width, in place of `outputShapeRounding`. */
  outputSizes?: readonly number[];
}

/** For `resample2d`. */
export interface Resample2dOptions extends LabelOptions {
  mode?: "nearest-neighbor" | "linear";
  scales?: readonly number[];
  /** In place of `scales`. */
  sizes?: readonly Extent[];
  /** The default is [2, 3]. */
  axes?: readonly number[];
}

/** For `gemm`. */
export interface GemmOptions extends LabelOptions {
  c?: Operand;
  alpha?: number;
  beta?: number;
  aTranspose?: boolean;
  bTranspose?: boolean;
}

/** For `attention`. */
export interface AttentionOptions extends LabelOptions {
  /** `bool`, true where a key is attended to; or floats that are added to the scores. */
  mask?: Operand;
  causal?: boolean;
  /** The default is one over the square root of the head's size. */
  scale?: number;
}

/** For the reductions. */
export interface ReduceOptions extends LabelOptions {
  /** The default is every axis; an empty list is none. */
  axes?: readonly number[];
  keepDimensions?: boolean;
}

/** For `argMin` and `argMax`. */
export interface ArgOptions extends LabelOptions {
  keepDimensions?: boolean;
  /** The default is "int64". */
  outputDataType?: DType;
}

/** What every normalisation takes. */
export interface NormOptions extends LabelOptions {
  scale?: Operand;
  bias?: Operand;
  /** The default is 1e-5. */
  epsilon?: number;
}

/** For `batchNorm`. */
export interface BatchNormOptions extends NormOptions {
  mean?: Operand;
  variance?: Operand;
  /** Use the batch's own statistics, even if others are given. */
  training?: boolean;
}

/** What the recurrent layers and cells share. */
export interface RecurrentOptions extends LabelOptions {
  bias?: Operand;
  recurrentBias?: Operand;
  /** For the gates, then for the candidate, and in an LSTM then for the output. */
  activations?: readonly ("relu" | "sigmoid" | "tanh")[];
}

/** What a recurrent layer takes beyond its cell. */
export interface SequenceOptions {
  initialHiddenState?: Operand;
  /** Also return the hidden state of every step. */
  returnSequence?: boolean;
  direction?: "forward" | "backward" | "both";
}

/** For `gruCell`. */
export interface GruCellOptions extends RecurrentOptions {
  /** Apply the reset gate after the matrix product. The default is true. */
  resetAfter?: boolean;
  /** The order of the gates in the weights: update, reset, new. */
  layout?: "zrn" | "rzn";
}

/** For `gru`. */
export interface GruOptions extends GruCellOptions, SequenceOptions {}

/** For `lstmCell`. */
export interface LstmCellOptions extends RecurrentOptions {
  /** For the input, output and forget gates. */
  peepholeWeight?: Operand;
  /** The order of the gates in the weights: input, output, forget, cell. */
  layout?: "iofg" | "ifgo";
}

/** For `lstm`. */
export interface LstmOptions extends LstmCellOptions, SequenceOptions {
  initialCellState?: Operand;
}

/** What `scan` and its body give: the carried values, and those with an item for each step. */
export interface ScanResult<T = Value> {
  carried: T[];
  outputs: T[];
}
