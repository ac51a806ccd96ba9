// Dense layers, embeddings, dropout, and modules in a row.

import { checkFlag, checkInteger, checkOptions, refuse, show } from "../../base/check.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { dimsOf, type Value } from "../../builder/value.js";
import { Variable } from "../../graph/variable.js";
import { randn } from "../../tensor/fill.js";
import { tensor } from "../../tensor/tensor.js";
import { checkAmount } from "../check.js";
import type { Data } from "../data.js";
import { Module } from "../module.js";
import { MEMBERS, type Member } from "../survey.js";
import { layerVariable } from "./initial.js";

/**
 * A fully connected layer, from `[..., inFeatures]` to `[..., outFeatures]`.
 *
 * @example
 * ```ts
 * const layer = new Linear(784, 10);
 * const y = await layer.run(randn([32, 784])); // shape [32, 10]
 * ```
 */
export class Linear extends Module {
  /** The weight matrix, of shape `[outFeatures, inFeatures]`. */
  weight: Variable;
  /** The bias, of shape `[outFeatures]`, or `null` if the layer has none. */
  bias: Variable | null;

  /** Makes the layer with random weights. It has a bias unless `bias` is false. */
  constructor(inFeatures: number, outFeatures: number, options: { bias?: boolean } = {}) {
    super();
    const { bias = true } = checkOptions("Linear", options, ["bias"]);
    checkInteger("Linear: inFeatures", inFeatures, 1);
    checkInteger("Linear: outFeatures", outFeatures, 1);
    this.weight = layerVariable([outFeatures, inFeatures], inFeatures);
    this.bias = checkFlag("Linear: bias", bias) ? layerVariable([outFeatures], inFeatures) : null;
  }

  forward(b: GraphBuilder, x: Value): Value {
    return b.linear(x, this.weight, this.bias);
  }
}

/** A lookup table from int32 or int64 indices to vectors. A negative index counts from the end. */
export class Embedding extends Module {
  /** The table, of shape `[count, size]`. */
  weight: Variable;
  readonly #paddingIdx: number | undefined;

  /**
   * Makes a table of `count` random vectors of `size` elements. The vector at `paddingIdx` starts
   * as zeros, and gets no gradient.
   */
  constructor(count: number, size: number, options: { paddingIdx?: number } = {}) {
    super();
    const { paddingIdx } = checkOptions("Embedding", options, ["paddingIdx"]);
    checkInteger("Embedding: the count", count, 1);
    const initial = randn([count, checkInteger("Embedding: the size", size, 1)]);
    if (paddingIdx !== undefined) {
      if (checkInteger("Embedding: paddingIdx", paddingIdx, 0) >= count) {
        refuse("Embedding: paddingIdx", `below ${count}`, paddingIdx);
      }
      (initial.data as Float32Array).fill(0, paddingIdx * size, (paddingIdx + 1) * size);
    }
    this.weight = new Variable(initial);
    this.#paddingIdx = paddingIdx;
  }

  forward(b: GraphBuilder, indices: Value): Value {
    const vectors = b.gather(this.weight, indices);
    if (this.#paddingIdx === undefined) return vectors;
    const isPadding = b.op("Unsqueeze", [b.equal(indices, this.#paddingIdx), tensor([-1n])])[0]!;
    return b.where(isPadding, b.stopGradient(vectors), vectors);
  }
}

/**
 * In training, zeros a random share of the elements and scales up the rest. In inference, it
 * returns its input.
 */
export class Dropout extends Module {
  /** The probability that an element is zeroed. */
  readonly p: number;

  /** Makes the layer. The default `p` is 0.5. */
  constructor(p = 0.5) {
    super();
    this.p = checkAmount("Dropout: p", p, 1);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return this.training && this.p > 0 ? b.dropout(x, { ratio: this.p }) : x;
  }
}

/** Merges a range of axes into one. */
export class Flatten extends Module {
  readonly #ends: readonly number[];

  /**
   * Makes a layer that merges the axes from `startDim` to `endDim`, both included. The default is
   * all but the first.
   */
  constructor(startDim = 1, endDim = -1) {
    super();
    this.#ends = [startDim, endDim].map((axis) => checkInteger("Flatten: an axis", axis));
  }

  forward(b: GraphBuilder, x: Value): Value {
    const shape = dimsOf(x) ?? refuse("Flatten: the input's rank", "known", null);
    const [first = 0, last = 0] = this.#ends.map((axis) => (axis < 0 ? axis + shape.length : axis));
    if (first < 0 || first > last || last >= shape.length) {
      refuse("Flatten: the axes", `in order, among those of ${show(shape)}`, this.#ends);
    }
    if (first === 1 && last === shape.length - 1) return b.op("Flatten", [x])[0]!;
    const sizes = shape.map((_, axis) => b.dim(x, axis));
    const joined = sizes.slice(first, last + 1).reduce((product, size) => b.mul(product, size));
    return b.reshape(x, [...sizes.slice(0, first), joined, ...sizes.slice(last + 1)]);
  }
}

/**
 * Runs modules in order, each on the output of the one before. As in PyTorch, they are named `0`,
 * `1` and so on.
 *
 * @example
 * ```ts
 * const net = new Sequential(new Linear(784, 128), new ReLU(), new Linear(128, 10));
 * const logits = await net.run(randn([32, 784]));
 * ```
 */
export class Sequential<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #modules: readonly Module<Data<Value>, Data<Value>>[] = [];

  /** Makes a network of these modules, in this order. */
  constructor(...modules: Module<Data<Value>, Data<Value>>[]) {
    super();
    for (const module of modules) {
      if (!(module instanceof Module)) refuse("each part of a Sequential", "a Module", module);
    }
    this.#modules = modules;
  }

  forward(b: GraphBuilder, x: Input): Output {
    return this.#modules.reduce<Data<Value>>((y, module) => module.forward(b, y), x) as Output;
  }

  /** @internal */
  override [MEMBERS](): Member[] {
    return [...this.#modules.map((module, i): Member => [String(i), module]), ...super[MEMBERS]()];
  }
}
