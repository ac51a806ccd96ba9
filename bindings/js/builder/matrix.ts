// Matrix products, and the layers that are made of them.

import { checkArray, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { activate } from "./activation.js";
import { MovementMethods } from "./movement.js";
import type { Activation, AttentionOptions, GemmOptions, LabelOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

/** Matrix products, dense layers and attention. */
export abstract class MatrixMethods extends MovementMethods {
  /** The matrix product, as NumPy's `matmul`. */
  matmul(a: Operand, b: Operand, options: LabelOptions = {}): Value {
    return this.draft.node("MatMul", [a, b], options);
  }

  /**
   * Computes `alpha * a * b + beta * c` for two matrices, either of which may be transposed first.
   */
  gemm(a: Operand, b: Operand, options: GemmOptions = {}): Value {
    const { draft } = this;
    return draft.method("gemm", options, ["c", "alpha", "beta", "aTranspose", "bTranspose"], () => {
      const { c, alpha, beta, aTranspose, bTranspose } = options;
      return draft.op("Gemm", [a, b, c], { alpha, beta, transA: aTranspose, transB: bTranspose });
    });
  }

  /**
   * A fully connected layer over the last axis of `x`. The weight is `[out, in]`, and the bias is
   * `[out]`.
   */
  linear(
    x: Operand,
    weight: Operand,
    bias?: Operand | null,
    options: LabelOptions & { activation?: Activation } = {},
  ): Value {
    const { draft } = this;
    return draft.method("linear", options, ["activation"], () => {
      const input = draft.value(x);
      const matrix = draft.value(weight);
      const [, width] = draft.shapeOf(matrix, 2);
      const given = input.dims?.at(-1);
      if (typeof width === "number" && typeof given === "number" && width !== given) {
        const shapes = `${show(input.dims)} does not fit the weight ${show(matrix.dims)}`;
        throw new HeddleError("shape-mismatch", `linear: the input ${shapes}, which is [out, in]`);
      }
      if (input.dims?.length === 2) {
        return activate(
          draft,
          draft.op("Gemm", [input, matrix, bias], { transB: 1 }),
          options.activation,
        );
      }
      const product = draft.op("MatMul", [input, draft.transpose(matrix, [1, 0])]);
      const sum =
        bias === undefined || bias === null ? product : draft.helper("Add", [product, bias]);
      return activate(draft, sum, options.activation);
    });
  }

  /** Einstein summation, as in `einsum("bij,bjk->bik", [a, b])`. */
  einsum(equation: string, values: readonly Operand[], options: LabelOptions = {}): Value {
    const { draft } = this;
    return draft.method("einsum", options, [], () =>
      draft.op("Einsum", checkArray("einsum: the values", values), { equation }),
    );
  }

  /**
   * Scaled dot-product attention. The query, key and value are each `[batch, heads, length, size]`.
   */
  attention(query: Operand, key: Operand, value: Operand, options: AttentionOptions = {}): Value {
    const { draft } = this;
    return draft.method("attention", options, ["mask", "causal", "scale"], () =>
      draft.op("Attention", [query, key, value, options.mask], {
        is_causal: options.causal,
        scale: options.scale,
      }),
    );
  }
}
