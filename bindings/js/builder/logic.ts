// Comparisons and logic. Conditions are `bool`, and operands broadcast as in NumPy.

import { ArithmeticMethods } from "./arithmetic.js";
import type { LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

/** Comparisons and logic. */
export abstract class LogicMethods extends ArithmeticMethods {
  /** a == b. */
  equal(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Equal", [a, b], options);
  }

  /** a > b. */
  greater(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Greater", [a, b], options);
  }

  /** a >= b. */
  greaterOrEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("GreaterOrEqual", [a, b], options);
  }

  /** a < b. */
  lesser(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Less", [a, b], options);
  }

  /** a <= b. */
  lesserOrEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("LessOrEqual", [a, b], options);
  }

  /** Whether both hold. */
  logicalAnd(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("And", [a, b], options);
  }

  /** Whether either holds. */
  logicalOr(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Or", [a, b], options);
  }

  /** Whether exactly one holds. */
  logicalXor(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Xor", [a, b], options);
  }

  /** The opposite. */
  logicalNot(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Not", [x], options);
  }

  /** Whether x is NaN. */
  isNaN(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("IsNaN", [x], options);
  }

  /** Whether x is infinite, of either sign. */
  isInfinite(x: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("IsInf", [x], options);
  }

  /** a != b. */
  notEqual(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    const same = this.equal(a, b, options);
    return this.draft.method("notEqual", options, [], () => this.draft.helper("Not", [same]));
  }

  /** The elements of `yes` where the condition holds, and of `no` elsewhere. */
  where(condition: Operand, yes: Operand, no: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("Where", [condition, yes, no], options);
  }
}
