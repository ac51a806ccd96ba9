// Activation functions as modules, under PyTorch's names.

import { checkChoice, checkInteger, checkOptions, refuse } from "../../base/check.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import { checkAmount } from "../check.js";
import { Module } from "../module.js";

/** A layer that returns its input unchanged. */
export class Identity extends Module {
  forward(_b: GraphBuilder, x: Value): Value {
    return x;
  }
}

/** The rectified linear unit: `max(x, 0)`. */
export class ReLU extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.relu(x);
  }
}

/** A ReLU that is capped at 6: `min(max(x, 0), 6)`. */
export class ReLU6 extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.clamp(x, { minValue: 0, maxValue: 6 });
  }
}

/** The logistic function: `1 / (1 + exp(-x))`. */
export class Sigmoid extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.sigmoid(x);
  }
}

/** The hyperbolic tangent. */
export class Tanh extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.tanh(x);
  }
}

/** The sigmoid linear unit, also called swish: `x * sigmoid(x)`. */
export class SiLU extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.mul(x, b.sigmoid(x));
  }
}

/** A smooth form of ReLU: `log(1 + exp(beta * x)) / beta`. */
export class Softplus extends Module {
  /** The higher this is, the closer the function is to ReLU. */
  readonly beta: number;

  /** Makes the layer. The default `beta` is 1. */
  constructor(beta = 1) {
    super();
    this.beta = checkAmount("Softplus: beta", beta) || refuse("Softplus: beta", "above 0", beta);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return this.beta === 1 ? b.softplus(x) : b.div(b.softplus(b.mul(x, this.beta)), this.beta);
  }
}

/** The softsign function: `x / (1 + abs(x))`. */
export class Softsign extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.softsign(x);
  }
}

/** The Mish activation: `x * tanh(softplus(x))`. */
export class Mish extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.op("Mish", [x])[0]!;
  }
}

/** A piecewise linear sigmoid: `clamp(x / 6 + 0.5, 0, 1)`. */
export class Hardsigmoid extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.hardSigmoid(x, { alpha: 1 / 6 });
  }
}

/** A piecewise form of swish: `x * clamp(x / 6 + 0.5, 0, 1)`. */
export class Hardswish extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.hardSwish(x);
  }
}

/** The leaky ReLU: `x` where it is positive, else `negativeSlope * x`. */
export class LeakyReLU extends Module {
  /** The slope below zero. */
  readonly negativeSlope: number;

  /** Makes the layer. The default `negativeSlope` is 0.01. */
  constructor(negativeSlope = 0.01) {
    super();
    this.negativeSlope = checkAmount("LeakyReLU: negativeSlope", negativeSlope);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.leakyRelu(x, { alpha: this.negativeSlope });
  }
}

/** The exponential linear unit: `x` where it is positive, else `alpha * (exp(x) - 1)`. */
export class ELU extends Module {
  /** The scale of the negative part. */
  readonly alpha: number;

  /** Makes the layer. The default `alpha` is 1. */
  constructor(alpha = 1) {
    super();
    this.alpha = checkAmount("ELU: alpha", alpha);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.elu(x, { alpha: this.alpha });
  }
}

/** Turns scores into probabilities that sum to 1 along an axis. */
export class Softmax extends Module {
  /** The axis. A negative one counts from the end. */
  readonly dim: number;

  /** Makes the layer. The default axis is the last. */
  constructor(dim = -1) {
    super();
    this.dim = checkInteger("Softmax: dim", dim);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.softmax(x, { axis: this.dim });
  }
}

/** The logarithm of {@link Softmax}, computed without underflow. */
export class LogSoftmax extends Module {
  /** The axis. A negative one counts from the end. */
  readonly dim: number;

  /** Makes the layer. The default axis is the last. */
  constructor(dim = -1) {
    super();
    this.dim = checkInteger("LogSoftmax: dim", dim);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.logSoftmax(x, { axis: this.dim });
  }
}

/** The Gaussian error linear unit. */
export class GELU extends Module {
  /** `"none"` for the exact function, or `"tanh"` for the approximation. */
  readonly approximate: "none" | "tanh";

  /** Makes the layer. It is exact unless `approximate` is `"tanh"`. */
  constructor(options: { approximate?: "none" | "tanh" } = {}) {
    super();
    const { approximate = "none" } = checkOptions("GELU", options, ["approximate"]);
    this.approximate = checkChoice("GELU: approximate", approximate, ["none", "tanh"]);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.gelu(x, { approximate: this.approximate });
  }
}
