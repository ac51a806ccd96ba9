// Elementwise arithmetic. Operands broadcast as in NumPy.

import { type DType, dtypeInfo } from "../tensor/dtype.js";
import { BuilderCore } from "./core.js";
import type { LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

/** Elementwise arithmetic. */
export abstract class ArithmeticMethods extends BuilderCore {
  /** Adds element by element, with broadcasting. */
  add(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Add", [a, b], options);
  }

  /** Subtracts `b` from `a` element by element, with broadcasting. */
  sub(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sub", [a, b], options);
  }

  /** Multiplies element by element, with broadcasting. */
  mul(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Mul", [a, b], options);
  }

  /**
   * Divides `a` by `b` element by element, with broadcasting. Integer division rounds toward zero.
   */
  div(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Div", [a, b], options);
  }

  /** The greater of each pair of elements, with broadcasting. */
  max(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Max", [a, b], options);
  }

  /** The lesser of each pair of elements, with broadcasting. */
  min(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Min", [a, b], options);
  }

  /** Raises `a` to the power `b` element by element, with broadcasting. */
  pow(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Pow", [a, b], options);
  }

  /** The absolute value. */
  abs(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Abs", [x], options);
  }

  /** Rounds each element up to an integer. */
  ceil(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Ceil", [x], options);
  }

  /** The cosine. */
  cos(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Cos", [x], options);
  }

  /** The error function. */
  erf(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Erf", [x], options);
  }

  /** Raises e to the power of each element. */
  exp(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Exp", [x], options);
  }

  /** Rounds each element down to an integer. */
  floor(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Floor", [x], options);
  }

  /** The same elements, as a new value. */
  identity(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Identity", [x], options);
  }

  /** The natural logarithm. */
  log(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Log", [x], options);
  }

  /** Negates each element. */
  neg(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Neg", [x], options);
  }

  /** Computes `1 / x` for each element. */
  reciprocal(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Reciprocal", [x], options);
  }

  /** Rounds to the nearest integer, ties to even. */
  roundEven(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Round", [x], options);
  }

  /** The sign of each element: -1, 0 or 1. */
  sign(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sign", [x], options);
  }

  /** The sine. */
  sin(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sin", [x], options);
  }

  /** The square root. */
  sqrt(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Sqrt", [x], options);
  }

  /** The tangent. */
  tan(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Tan", [x], options);
  }

  /** Converts to another dtype. A float becomes an integer by truncation. */
  cast(x: Operand, dtype: DType, options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("cast", options, [], () =>
      draft.op("Cast", [x], { to: dtypeInfo(dtype).code }),
    );
  }
}
