// Activation functions as modules, under PyTorch's names.

import { checkChoice, checkInteger, checkOptions, refuse } from "../../base/check.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import { checkAmount } from "../check.js";
import { Module } from "../module.js";

/** The input itself. */
export class Identity extends Module {
  forward(_b: GraphBuilder, x: Value): Value {
    return x;
  }
}

/** max(x, 0). */
export class ReLU extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.relu(x);
  }
}

/** min(max(x, 0), 6). */
export class ReLU6 extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.clamp(x, { minValue: 0, maxValue: 6 });
  }
}

/** 1 / (1 + exp(-x)). */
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

/** x * sigmoid(x). */
export class SiLU extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.mul(x, b.sigmoid(x));
  }
}

/** log(1 + exp(`beta` * x)) / `beta`. */
export class Softplus extends Module {
  readonly beta: number;

  constructor(beta = 1) {
    super();
    this.beta = checkAmount("Softplus: beta", beta) || refuse("Softplus: beta", "above 0", beta);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return this.beta === 1 ? b.softplus(x) : b.div(b.softplus(b.mul(x, this.beta)), this.beta);
  }
}

/** x / (1 + |x|). */
export class Softsign extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.softsign(x);
  }
}

/** x * tanh(softplus(x)). */
export class Mish extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.op("Mish", [x])[0]!;
  }
}

/** clamp(x / 6 + 0.5, 0, 1). */
export class Hardsigmoid extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.hardSigmoid(x, { alpha: 1 / 6 });
  }
}

/** x * clamp(x / 6 + 0.5, 0, 1). */
export class Hardswish extends Module {
  forward(b: GraphBuilder, x: Value): Value {
    return b.hardSwish(x);
  }
}

/** x where positive, else `negativeSlope` * x. */
export class LeakyReLU extends Module {
  readonly negativeSlope: number;

  constructor(negativeSlope = 0.01) {
    super();
    this.negativeSlope = checkAmount("LeakyReLU: negativeSlope", negativeSlope);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.leakyRelu(x, { alpha: this.negativeSlope });
  }
}

/** x where positive, else `alpha` * (exp(x) - 1). */
export class ELU extends Module {
  readonly alpha: number;

  constructor(alpha = 1) {
    super();
    this.alpha = checkAmount("ELU: alpha", alpha);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.elu(x, { alpha: this.alpha });
  }
}

/** Normalised exponentials along the axis `dim`. */
export class Softmax extends Module {
  readonly dim: number;

  constructor(dim = -1) {
    super();
    this.dim = checkInteger("Softmax: dim", dim);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.softmax(x, { axis: this.dim });
  }
}

/** The logarithm of {@link Softmax}. */
export class LogSoftmax extends Module {
  readonly dim: number;

  constructor(dim = -1) {
    super();
    this.dim = checkInteger("LogSoftmax: dim", dim);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.logSoftmax(x, { axis: this.dim });
  }
}

/** The Gaussian error linear unit: exact, or approximated through tanh. */
export class GELU extends Module {
  readonly approximate: "none" | "tanh";

  constructor(options: { approximate?: "none" | "tanh" } = {}) {
    super();
    const { approximate = "none" } = checkOptions("GELU", options, ["approximate"]);
    this.approximate = checkChoice("GELU: approximate", approximate, ["none", "tanh"]);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.gelu(x, { approximate: this.approximate });
  }
}
