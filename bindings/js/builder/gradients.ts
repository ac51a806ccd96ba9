// Reverse-mode differentiation. src/autodiff does the work.

import { checkArray, checkOptions, refuse } from "../base/check.js";
import { Variable } from "../graph/variable.js";
import { OMITTED } from "./draft.js";
import { type Operand, Value } from "./value.js";
import { VariableMethods } from "./variables.js";

/** The options of `gradients`. */
export interface GradientOptions {
  /** The gradient of `y` itself, which broadcasts to its shape. The default is 1. */
  seed?: Operand;
}

/** Gradients, as further values of the graph. */
export abstract class GradientMethods extends VariableMethods {
  /**
   * The gradient of `y`, or of the sum of its elements, with respect to each of `wrt`: zeros where
   * `y` does not depend on it. The results are values like any other, and have gradients too.
   */
  gradients(y: Value, wrt: readonly (Value | Variable)[], options: GradientOptions = {}): Value[] {
    const { draft } = this;
    checkOptions("gradients", options, ["seed"]);
    return draft.method("gradients", {}, [], () => {
      const { id, dtype } = draft.value(y);
      const sources = Array.from(checkArray("gradients: wrt", wrt), (source) =>
        source instanceof Value || source instanceof Variable
          ? draft.value(source).id
          : refuse("gradients: each of wrt", "a Value or a Variable", source),
      );
      const seed = options.seed === undefined ? OMITTED : draft.value(options.seed, dtype).id;
      draft.expectRoomFor(1);
      return draft.adding((native, handle) =>
        native.builderGradients(handle, id, sources, seed, true),
      );
    });
  }

  /** `x`, as a value that gradients take for a constant. */
  stopGradient(x: Operand): Value {
    const { draft } = this;
    return draft.method("stopGradient", {}, [], () => draft.helper("heddle.StopGradient", [x]));
  }
}
