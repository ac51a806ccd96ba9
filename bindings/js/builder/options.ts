// The options of GraphBuilder's methods. Their names and defaults are WebNN's.

import type { DType } from "../tensor/dtype.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Operand, Value } from "./value.js";

/** The attributes of a node, by their ONNX names. One that is `undefined` is left out. */
export type Attributes = Readonly<
  Record<
    string,
    number | bigint | boolean | string | Tensor | readonly (number | bigint | string)[] | undefined
  >
>;

/** The option that every operator of a builder takes. */
export interface LabelOptions {
  /** A name for the nodes that the call adds, which errors then quote. */
  label?: string;
}

/** The options of a builder's `op`. */
export interface OpOptions extends LabelOptions {
  /** How many outputs the node has. The default is the number that are not optional. */
  outputs?: number;
  /** The operator's ONNX domain, such as `"com.microsoft"`. The default is ONNX's own. */
  domain?: string;
}

/**
 * A size: a number, the name of an input's dimension, or an integer scalar such as a builder's
 * `dim` returns.
 */
export type Extent = number | string | Value;

/** The options of an operator that works along one axis. */
export interface AxisOptions extends LabelOptions {
  /** The axis. A negative one counts from the end. Each operator states its own default. */
  axis?: number;
}

/** An activation function that a layer can apply to its result. */
export type Activation = "relu" | "sigmoid" | "tanh" | "gelu" | "hardSwish";

/**
 * The order of an image batch's axes: `"nchw"` is `[batch, channels, height, width]`, and `"nhwc"`
 * has the channels last.
 */
export type ImageLayout = "nchw" | "nhwc";

/** How a convolution's or a pool's window moves over an image. */
export interface WindowOptions extends LabelOptions {
  /** The padding as `[top, bottom, left, right]`. The default is none. */
  padding?: readonly number[];
  /** The window's step as `[height, width]`. The default is `[1, 1]`. */
  strides?: readonly number[];
  /** The spacing of the window's elements as `[height, width]`. The default is `[1, 1]`. */
  dilations?: readonly number[];
}

/** The options of a builder's `conv2d`. */
export interface Conv2dOptions extends WindowOptions {
  /** The number of groups that the channels are split into. The default is 1. */
  groups?: number;
  /** The order of the input's axes. The default is `"nchw"`. */
  inputLayout?: ImageLayout;
  /**
   * The order of the filter's axes: output channels, input channels, height and width. The default
   * is `"oihw"`.
   */
  filterLayout?: "oihw" | "hwio" | "ohwi" | "ihwo";
  /** A vector to add, with an element for each output channel. */
  bias?: Operand;
  /** A function to apply to the result. */
  activation?: Activation;
}

/** The options of a builder's `convTranspose2d`. */
export interface ConvTranspose2dOptions extends Omit<Conv2dOptions, "filterLayout"> {
  /**
   * The order of the filter's axes: input channels, output channels, height and width. The default
   * is `"iohw"`.
   */
  filterLayout?: "iohw" | "hwoi" | "ohwi";
  /** Extra rows and columns at the end of the result, as `[height, width]`. The default is none. */
  outputPadding?: readonly number[];
  /** The result's height and width, in place of `outputPadding`. */
  outputSizes?: readonly number[];
}

/** The options of a builder's `averagePool2d`, `l2Pool2d` and `maxPool2d`. */
export interface Pool2dOptions extends WindowOptions {
  /** The window's size as `[height, width]`. The default is the whole image. */
  windowDimensions?: readonly number[];
  /** The order of the input's axes. The default is `"nchw"`. */
  layout?: ImageLayout;
  /**
   * How to round the result's size when the windows do not fit exactly. The default is `"floor"`.
   */
  outputShapeRounding?: "floor" | "ceil";
  /** The result's height and width, in place of `outputShapeRounding`. */
  outputSizes?: readonly number[];
}

/** The options of a builder's `resample2d`. */
export interface Resample2dOptions extends LabelOptions {
  /** How to interpolate. The default is `"nearest-neighbor"`. */
  mode?: "nearest-neighbor" | "linear";
  /** The factor for each of the two axes. The default is `[1, 1]`. */
  scales?: readonly number[];
  /** The new size of each of the two axes, in place of `scales`. */
  sizes?: readonly Extent[];
  /** The two axes to resize. The default is `[2, 3]`. */
  axes?: readonly number[];
}

/** The options of a builder's `gemm`, which computes `alpha * a * b + beta * c`. */
export interface GemmOptions extends LabelOptions {
  /** A value to add, which is broadcast to the product's shape. */
  c?: Operand;
  /** The factor of the product. The default is 1. */
  alpha?: number;
  /** The factor of `c`. The default is 1. */
  beta?: number;
  /** Transposes `a` first. */
  aTranspose?: boolean;
  /** Transposes `b` first. */
  bTranspose?: boolean;
}

/** The options of a builder's `attention`. */
export interface AttentionOptions extends LabelOptions {
  /**
   * Either `bool`, true where a query may attend to a key, or floats that are added to the scores.
   */
  mask?: Operand;
  /** Lets each position attend only to itself and to earlier positions. */
  causal?: boolean;
  /** The factor of the scores. The default is one over the square root of the head size. */
  scale?: number;
}

/** The options of a builder's reductions, such as `reduceSum`. */
export interface ReduceOptions extends LabelOptions {
  /** The axes to reduce. The default is all of them, and an empty list is none. */
  axes?: readonly number[];
  /** Keeps each reduced axis, with a size of 1. The default is false. */
  keepDimensions?: boolean;
}

/** The options of a builder's `argMin` and `argMax`. */
export interface ArgOptions extends LabelOptions {
  /** Keeps the reduced axis, with a size of 1. The default is false. */
  keepDimensions?: boolean;
  /** The dtype of the indices. The default is `"int64"`. */
  outputDataType?: DType;
}

/** The options that a builder's normalisations share. */
export interface NormOptions extends LabelOptions {
  /** Multiplies the normalised values. */
  scale?: Operand;
  /** Is added after `scale`. */
  bias?: Operand;
  /** Is added to the variance, to avoid dividing by zero. The default is 1e-5. */
  epsilon?: number;
}

/** The options of a builder's `batchNorm`. */
export interface BatchNormOptions extends NormOptions {
  /** The mean of each channel. */
  mean?: Operand;
  /** The variance of each channel. */
  variance?: Operand;
  /** Uses the batch's own statistics, even if `mean` and `variance` are given. */
  training?: boolean;
}

/** The options that a builder's recurrent layers and cells share. */
export interface RecurrentOptions extends LabelOptions {
  /** The bias that goes with `weight`. */
  bias?: Operand;
  /** The bias that goes with `recurrentWeight`. */
  recurrentBias?: Operand;
  /**
   * The activation functions: for the gates, for the candidate state and, in an LSTM, for the
   * output. The default is sigmoid for the gates and tanh for the others.
   */
  activations?: readonly ("relu" | "sigmoid" | "tanh")[];
}

/** The options of a recurrent layer that its single-step cell does not have. */
export interface SequenceOptions {
  /** The hidden state to start from, as `[directions, batch, hiddenSize]`. The default is zeros. */
  initialHiddenState?: Operand;
  /** Also returns the hidden state of every step. */
  returnSequence?: boolean;
  /** The direction in which to read the sequence. The default is `"forward"`. */
  direction?: "forward" | "backward" | "both";
}

/** The options of a builder's `gruCell`. */
export interface GruCellOptions extends RecurrentOptions {
  /** Applies the reset gate after the matrix product, as PyTorch does. The default is true. */
  resetAfter?: boolean;
  /**
   * The order of the gates in the weights: update (z), reset (r) and new (n). The default is
   * `"zrn"`.
   */
  layout?: "zrn" | "rzn";
}

/** The options of a builder's `gru`. */
export interface GruOptions extends GruCellOptions, SequenceOptions {}

/** The options of a builder's `lstmCell`. */
export interface LstmCellOptions extends RecurrentOptions {
  /** The peephole weights of the input, output and forget gates. */
  peepholeWeight?: Operand;
  /**
   * The order of the gates in the weights: input (i), output (o), forget (f) and cell (g). The
   * default is `"iofg"`.
   */
  layout?: "iofg" | "ifgo";
}

/** The options of a builder's `lstm`. */
export interface LstmOptions extends LstmCellOptions, SequenceOptions {
  /** The cell state to start from, as `[directions, batch, hiddenSize]`. The default is zeros. */
  initialCellState?: Operand;
}

/** What a builder's `scan` returns, and what its body returns for one step. */
export interface ScanResult<T = Value> {
  /** The values that each step passes to the next. `scan` returns those of the last step. */
  carried: T[];
  /** The values that each step emits. `scan` returns them stacked along a new first axis. */
  outputs: T[];
}
