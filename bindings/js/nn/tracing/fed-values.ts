// Which values of a trace may hold elements that were fed to it.

import type { Draft } from "../../builder/draft.js";
import { Value } from "../../builder/value.js";

/** The operators whose results follow from their operand's sizes, and not from its elements. */
const MEASURING = new Set(["Shape", "Size"]);

/**
 * Follows a draft's constants and nodes. A value counts as fed unless it is seen to be made of
 * constants, variables and sizes alone, so the results of a branch, a loop or a `call` count as fed.
 */
export class FedValues {
  readonly #unfed = new WeakSet<Value>();

  constructor(draft: Draft) {
    const addConstant = draft.constant.bind(draft);
    const addNode = draft.multiOp.bind(draft);
    draft.constant = (data) => this.exclude(addConstant(data));
    draft.multiOp = (op, operands, ...rest) => {
      const results = addNode(op, operands, ...rest);
      const isFed = !MEASURING.has(op) && operands.some((operand) => this.has(operand));
      return isFed ? results : results.map((result) => this.exclude(result));
    };
  }

  /** Whether an operand's elements may derive from those of an input. */
  has(operand: unknown): boolean {
    return operand instanceof Value && !this.#unfed.has(operand);
  }

  /** Notes that a value is not fed, and gives it back. */
  exclude(value: Value): Value {
    this.#unfed.add(value);
    return value;
  }
}
