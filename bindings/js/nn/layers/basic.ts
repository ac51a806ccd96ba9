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

/** A dense layer over the last axis. */
export class Linear extends Module {
  /** [out, in]. */
  weight: Variable;
  bias: Variable | null;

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

/** A table of vectors, looked up by int32 or int64 indices. A negative one counts from the end. */
export class Embedding extends Module {
  /** [count, size]. */
  weight: Variable;
  readonly #paddingIdx: number | undefined;

  /** The vector at `paddingIdx` starts as zeros, and gets no gradient. */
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

/** In training, zeros a random share `p` of the elements and scales up the rest. */
export class Dropout extends Module {
  readonly p: number;

  constructor(p = 0.5) {
    super();
    this.p = checkAmount("Dropout: p", p, 1);
  }

  forward(b: GraphBuilder, x: Value): Value {
    return this.training && this.p > 0 ? b.dropout(x, { ratio: this.p }) : x;
  }
}

/** Joins the axes from `startDim` to `endDim` into one; by default, all but the first. */
export class Flatten extends Module {
  readonly #ends: readonly number[];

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

/** Modules in a row, each taking what the last gave. They are named "0", "1" and so on. */
export class Sequential<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #modules: readonly Module<Data<Value>, Data<Value>>[] = [];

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
