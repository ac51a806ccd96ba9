// Reverse-mode differentiation. src/autodiff does the work.

import { checkArray, checkOptions, refuse } from "../base/check.js";
import { Variable } from "../graph/variable.js";
import { OMITTED } from "./draft.js";
import { type Operand, Value } from "./value.js";
import { VariableMethods } from "./variables.js";

/** The options of a builder's `gradients`. */
export interface GradientOptions {
  /** The upstream gradient of `y`, which is broadcast to the shape of `y`. The default is 1. */
  seed?: Operand;
}

/** Gradients, as further values of the graph. */
export abstract class GradientMethods extends VariableMethods {
  /**
   * Builds the gradient of `y` with respect to each of `wrt`. If `y` is not a scalar, it is the
   * gradient of its sum. The results are ordinary values, which can be differentiated again. They
   * are zeros where `y` does not depend on the value.
   *
   * @example
   * ```ts
   * const b = new GraphBuilder();
   * const x = b.input("x", { dtype: "float32", shape: [] });
   * const [slope] = await b.evaluate(b.gradients(b.mul(x, x), [x]), { x: tensor(3) });
   * console.log(slope.toArray()); // 6
   * ```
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

  /** Returns `x` as a value that no gradient flows through, like PyTorch's `detach`. */
  stopGradient(x: Operand): Value {
    const { draft } = this;
    return draft.method("stopGradient", {}, [], () => draft.helper("heddle.StopGradient", [x]));
  }
}
