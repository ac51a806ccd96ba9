// Activation functions.

import { checkChoice, checkRecord } from "../base/check.js";
import { type Draft, isNumber } from "./draft.js";
import { LogicMethods } from "./logic.js";
import type { Activation, AxisOptions, LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

const ACTIVATIONS = {
  relu: "Relu",
  sigmoid: "Sigmoid",
  tanh: "Tanh",
  gelu: "Gelu",
  hardSwish: "HardSwish",
} as const;

/** Applies a layer's `activation` option. The compiler fuses it into the layer. */
export function activate(draft: Draft, x: Value, activation: Activation | undefined): Value {
  if (activation === undefined) return x;
  const names = Object.keys(ACTIVATIONS) as Activation[];
  return draft.op(ACTIVATIONS[checkChoice(draft.argument("activation"), activation, names)], [x]);
}

/** The options of a softmax, whose axis may come before them, as it does in WebNN. */
function withAxis(first: AxisOptions | number, rest: LabelOptions = {}): AxisOptions {
  return isNumber(first) ? { ...checkRecord("softmax: the options", rest), axis: first } : first;
}

/** Activation functions. */
export abstract class ActivationMethods extends LogicMethods {
  /** The rectified linear unit: `max(x, 0)`. */
  relu(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Relu", [x], options);
  }

  /** The logistic function: `1 / (1 + exp(-x))`. */
  sigmoid(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sigmoid", [x], options);
  }

  /** The hyperbolic tangent. */
  tanh(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Tanh", [x], options);
  }

  /** The hard swish function: `x * clamp(x / 6 + 0.5, 0, 1)`. */
  hardSwish(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("HardSwish", [x], options);
  }

  /** The softplus function: `log(1 + exp(x))`. */
  softplus(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Softplus", [x], options);
  }

  /** The softsign function: `x / (1 + abs(x))`. */
  softsign(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Softsign", [x], options);
  }

  /**
   * The exponential linear unit: `x` where it is positive, else `alpha * (exp(x) - 1)`. The default
   * `alpha` is 1.
   */
  elu(x: Operand, options: LabelOptions & { alpha?: number } = {}): Value {
    return this.draft.node("Elu", [x], options, ["alpha"]);
  }

  /** The leaky ReLU: `x` where it is positive, else `alpha * x`. The default `alpha` is 0.01. */
  leakyRelu(x: Operand, options: LabelOptions & { alpha?: number } = {}): Value {
    return this.draft.node("LeakyRelu", [x], options, ["alpha"]);
  }

  /**
   * The parametric ReLU: `x` where it is positive, else `slope * x`. The slope is broadcast to `x`.
   */
  prelu(x: Operand, slope: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("PRelu", [x, slope], options);
  }

  /**
   * The hard sigmoid: `clamp(alpha * x + beta, 0, 1)`. By default `alpha` is 0.2 and `beta` is 0.5.
   */
  hardSigmoid(x: Operand, options: LabelOptions & { alpha?: number; beta?: number } = {}): Value {
    return this.draft.node("HardSigmoid", [x], options, ["alpha", "beta"]);
  }

  /** The Gaussian error linear unit. It is exact unless `approximate` is `"tanh"`. */
  gelu(x: Operand, options: LabelOptions & { approximate?: "none" | "tanh" } = {}): Value {
    return this.draft.node("Gelu", [x], options, ["approximate"]);
  }

  /** Limits each element to the range from `minValue` to `maxValue`. Either may be left out. */
  clamp(
    x: Operand,
    options: LabelOptions & { minValue?: Operand; maxValue?: Operand } = {},
  ): Value {
    const { draft } = this;
    // An infinite bound is no bound, and integers could not hold it.
    const bound = (limit: Operand | undefined, open: number) => (limit === open ? null : limit);
    return draft.method("clamp", options, ["minValue", "maxValue"], () =>
      draft.op("Clip", [x, bound(options.minValue, -Infinity), bound(options.maxValue, Infinity)]),
    );
  }

  /** Turns scores into probabilities that sum to 1 along an axis, by default the last. */
  softmax(x: Operand, options?: AxisOptions): Value;
  /** Turns scores into probabilities that sum to 1 along `axis`. */
  softmax(x: Operand, axis: number, options?: LabelOptions): Value;
  softmax(x: Operand, first: AxisOptions | number = {}, rest?: LabelOptions): Value {
    return this.draft.node("Softmax", [x], withAxis(first, rest), ["axis"]);
  }

  /** The logarithm of `softmax` along an axis, by default the last, computed without underflow. */
  logSoftmax(x: Operand, options?: AxisOptions): Value;
  /** The logarithm of `softmax` along `axis`, computed without underflow. */
  logSoftmax(x: Operand, axis: number, options?: LabelOptions): Value;
  logSoftmax(x: Operand, first: AxisOptions | number = {}, rest?: LabelOptions): Value {
    return this.draft.node("LogSoftmax", [x], withAxis(first, rest), ["axis"]);
  }
}
