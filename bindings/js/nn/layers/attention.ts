// Multi-head attention.

import { checkFlag, checkInteger, checkOptions, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { dimsOf, Value } from "../../builder/value.js";
import { Variable } from "../../graph/variable.js";
import { zeros } from "../../tensor/fill.js";
import { checkAmount } from "../check.js";
import { Module } from "../module.js";
import { joinMasks } from "./attention-mask.js";
import { Linear } from "./basic.js";
import { uniformVariable } from "./initial.js";

/** The options of {@link MultiHeadAttention}. */
export interface MultiHeadAttentionOptions {
  /** The share of the attention weights that is dropped in training. The default is 0. */
  dropout?: number;
  /** Whether the projections have biases. The default is true. */
  bias?: boolean;
  /** Lets each position attend only to itself and to earlier positions. The default is false. */
  causal?: boolean;
  /**
   * With true, the default, sequences are `[batch, length, size]`. With false, they are
   * `[length, batch, size]`.
   */
  batchFirst?: boolean;
}

/** The inputs of {@link MultiHeadAttention}, for cross-attention or with masks. */
export type AttentionInputs = {
  /** The sequence that attends. */
  query: Value;
  /** The sequence that is attended to. The default is `query`. */
  key?: Value;
  /** The sequence whose elements are averaged. The default is `key`. */
  value?: Value;
  /**
   * A tokeniser's attention mask, of shape `[batch, keys]`. It is `bool` or integers: true for a
   * real token, and false for padding.
   */
  keyMask?: Value;
  /**
   * Either `bool`, true where a query may attend to a key, or floats that are added to the scores.
   * It is broadcast to `[batch, heads, queries, keys]`.
   */
  mask?: Value;
};

/**
 * Multi-head attention over sequences of shape `[batch, length, size]`. Given a single sequence, it
 * is self-attention.
 *
 * @example
 * ```ts
 * const attention = new MultiHeadAttention(64, 4, { causal: true });
 * const y = await attention.run(randn([2, 10, 64]));
 * ```
 */
export class MultiHeadAttention extends Module<Value | AttentionInputs, Value> {
  /** The projections of the queries, keys and values, stacked as `[3 * size, size]`. */
  in_proj_weight: Variable;
  /** The biases of those projections, of shape `[3 * size]`, or `null` if the layer has none. */
  in_proj_bias: Variable | null;
  /** The projection of the output. */
  out_proj: Linear;
  readonly #size: number;
  readonly #heads: number;
  readonly #dropout: number;
  readonly #isCausal: boolean;
  readonly #isBatchFirst: boolean;

  /** Makes the layer with random weights. `size` must be a multiple of `heads`. */
  constructor(size: number, heads: number, options: MultiHeadAttentionOptions = {}) {
    super();
    checkOptions("MultiHeadAttention", options, ["dropout", "bias", "causal", "batchFirst"]);
    const { dropout = 0, bias = true, causal = false, batchFirst = true } = options;
    this.#size = checkInteger("MultiHeadAttention: the size", size, 1);
    this.#heads = checkInteger("MultiHeadAttention: the number of heads", heads, 1);
    if (size % heads !== 0) {
      refuse("MultiHeadAttention: the size", `a multiple of the ${heads} heads`, size);
    }
    this.#dropout = checkAmount("MultiHeadAttention: dropout", dropout, 1);
    this.#isCausal = checkFlag("MultiHeadAttention: causal", causal);
    this.#isBatchFirst = checkFlag("MultiHeadAttention: batchFirst", batchFirst);

    // Glorot's bound, for the three matrices as one.
    this.in_proj_weight = uniformVariable([3 * size, size], Math.sqrt(6 / (4 * size)));
    this.out_proj = new Linear(size, size, { bias });
    this.in_proj_bias = bias ? new Variable(zeros([3 * size])) : null;
    this.out_proj.bias?.write(zeros([size]));
  }

  forward(b: GraphBuilder, x: Value | AttentionInputs): Value {
    const inputs: AttentionInputs = x instanceof Value ? { query: x } : x;
    checkOptions("MultiHeadAttention", inputs, ["query", "key", "value", "mask", "keyMask"]);
    const { query, key = query, value = key } = inputs;
    for (const sequence of [query, key, value]) {
      if (dimsOf(sequence)?.length === 3) continue;
      const message = `MultiHeadAttention: a sequence needs 3 axes, and is ${show(dimsOf(sequence))}`;
      throw new HeddleError("shape-mismatch", message);
    }

    const [toHeads, fromHeads] = this.#isBatchFirst
      ? [
          [0, 2, 1, 3],
          [0, 2, 1, 3],
        ]
      : [
          [1, 2, 0, 3],
          [2, 0, 1, 3],
        ];
    const [q, k, v] = this.#project(b, query, key, value).map((part) => {
      const shape = [b.dim(part, 0), b.dim(part, 1), this.#heads, this.#size / this.#heads];
      return b.transpose(b.reshape(part, shape), { permutation: toHeads });
    }) as [Value, Value, Value];
    const mask = joinMasks(b, q, k, inputs.mask, inputs.keyMask);
    const attended =
      this.training && this.#dropout > 0
        ? b.matmul(b.dropout(this.#weights(b, q, k, mask), { ratio: this.#dropout }), v)
        : b.attention(q, k, v, { mask, causal: this.#isCausal });
    const joined = b.transpose(attended, { permutation: fromHeads });
    return this.out_proj.forward(
      b,
      b.reshape(joined, [b.dim(query, 0), b.dim(query, 1), this.#size]),
    );
  }

  #project(b: GraphBuilder, query: Value, key: Value, value: Value): Value[] {
    const { in_proj_weight: weight, in_proj_bias: bias } = this;
    if (query === key && key === value)
      return b.split(b.linear(query, weight, bias), 3, { axis: -1 });
    const weights = b.split(weight, 3);
    const biases = bias && b.split(bias, 3);
    return [query, key, value].map((sequence, i) => b.linear(sequence, weights[i]!, biases?.[i]));
  }

  /** The attention weights, which the operator gives as its fourth result. */
  #weights(b: GraphBuilder, q: Value, k: Value, mask: Value | undefined): Value {
    const attributes = { is_causal: this.#isCausal, qk_matmul_output_mode: 3 };
    return b.op("Attention", [q, k, k, mask], attributes, { outputs: 4 })[3]!;
  }
}
