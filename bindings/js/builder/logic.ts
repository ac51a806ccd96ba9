// Comparisons and logic. Conditions are `bool`, and operands broadcast as in NumPy.

import { ArithmeticMethods } from "./arithmetic.js";
import type { LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

/** Comparisons and logic. */
export abstract class LogicMethods extends ArithmeticMethods {
  /** Tests `a == b` element by element, with broadcasting. The result is `bool`. */
  equal(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Equal", [a, b], options);
  }

  /** Tests `a > b` element by element, with broadcasting. The result is `bool`. */
  greater(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Greater", [a, b], options);
  }

  /** Tests `a >= b` element by element, with broadcasting. The result is `bool`. */
  greaterOrEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("GreaterOrEqual", [a, b], options);
  }

  /** Tests `a < b` element by element, with broadcasting. The result is `bool`. */
  lesser(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Less", [a, b], options);
  }

  /** Tests `a <= b` element by element, with broadcasting. The result is `bool`. */
  lesserOrEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("LessOrEqual", [a, b], options);
  }

  /** The logical AND of each pair of elements, with broadcasting. */
  logicalAnd(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("And", [a, b], options);
  }

  /** The logical OR of each pair of elements, with broadcasting. */
  logicalOr(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Or", [a, b], options);
  }

  /** The logical XOR of each pair of elements, with broadcasting. */
  logicalXor(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Xor", [a, b], options);
  }

  /** The logical NOT of each element. */
  logicalNot(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Not", [x], options);
  }

  /** Tests whether each element is NaN. */
  isNaN(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("IsNaN", [x], options);
  }

  /** Tests whether each element is infinite, of either sign. */
  isInfinite(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("IsInf", [x], options);
  }

  /** Tests `a != b` element by element, with broadcasting. The result is `bool`. */
  notEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    const same = this.equal(a, b, options);
    return this.draft.method("notEqual", options, [], () => this.draft.helper("Not", [same]));
  }

  /** Takes each element from `yes` where the condition is true, and from `no` elsewhere. */
  where(condition: Operand, yes: Operand, no: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Where", [condition, yes, no], options);
  }
}
