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
  /** max(x, 0). */
  relu(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Relu", [x], options);
  }

  /** 1 / (1 + exp(-x)). */
  sigmoid(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sigmoid", [x], options);
  }

  /** The hyperbolic tangent. */
  tanh(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Tanh", [x], options);
  }

  /** x * clamp(x / 6 + 0.5, 0, 1). */
  hardSwish(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("HardSwish", [x], options);
  }

  /** log(1 + exp(x)). */
  softplus(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Softplus", [x], options);
  }

  /** x / (1 + |x|). */
  softsign(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Softsign", [x], options);
  }

  /** x where positive, else alpha * (exp(x) - 1). `alpha` defaults to 1. */
  elu(x: Operand, options: LabelOptions & { alpha?: number } = {}): Value {
    return this.draft.node("Elu", [x], options, ["alpha"]);
  }

  /** x where positive, else alpha * x. `alpha` defaults to 0.01. */
  leakyRelu(x: Operand, options: LabelOptions & { alpha?: number } = {}): Value {
    return this.draft.node("LeakyRelu", [x], options, ["alpha"]);
  }

  /** x where positive, else slope * x. The slope broadcasts to x. */
  prelu(x: Operand, slope: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("PRelu", [x, slope], options);
  }

  /** clamp(alpha * x + beta, 0, 1). They default to 0.2 and 0.5. */
  hardSigmoid(x: Operand, options: LabelOptions & { alpha?: number; beta?: number } = {}): Value {
    return this.draft.node("HardSigmoid", [x], options, ["alpha", "beta"]);
  }

  /** The Gaussian error linear unit: exact, or approximated through tanh. */
  gelu(x: Operand, options: LabelOptions & { approximate?: "none" | "tanh" } = {}): Value {
    return this.draft.node("Gelu", [x], options, ["approximate"]);
  }

  /** Limits x to a range. Either bound may be left out. */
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

  /** Normalised exponentials along an axis, by default the last. */
  softmax(x: Operand, options?: AxisOptions): Value;
  softmax(x: Operand, axis: number, options?: LabelOptions): Value;
  softmax(x: Operand, first: AxisOptions | number = {}, rest?: LabelOptions): Value {
    return this.draft.node("Softmax", [x], withAxis(first, rest), ["axis"]);
  }

  /** The logarithm of `softmax`, without its underflow. */
  logSoftmax(x: Operand, options?: AxisOptions): Value;
  logSoftmax(x: Operand, axis: number, options?: LabelOptions): Value;
  logSoftmax(x: Operand, first: AxisOptions | number = {}, rest?: LabelOptions): Value {
    return this.draft.node("LogSoftmax", [x], withAxis(first, rest), ["axis"]);
  }
}
