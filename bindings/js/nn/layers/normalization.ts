// Batch norm and layer norm.

import { checkFlag, checkInteger, checkOptions, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { dimsOf, type Value } from "../../builder/value.js";
import { Variable } from "../../graph/variable.js";
import { ones, zeros } from "../../tensor/fill.js";
import { checkAmount } from "../check.js";
import { Module } from "../module.js";
import { latest } from "../tracing/tracer.js";
import { zeroUnless } from "./run-check.js";

/** The options of {@link BatchNorm}. */
export interface BatchNormLayerOptions {
  /** Is added to the variance, to avoid dividing by zero. The default is 1e-5. */
  eps?: number;
  /** The weight of each new batch in the running statistics. The default is 0.1. */
  momentum?: number;
  /** Whether it has a weight and a bias. The default is true. */
  affine?: boolean;
}

/**
 * Batch normalisation of each channel (axis 1), for inputs of rank 2 or more.
 *
 * In training it uses the batch's statistics, and updates the running ones. That needs more than
 * one value for each channel. In inference it uses the running statistics.
 */
export class BatchNorm extends Module {
  /** The scale of each channel, or `null` if `affine` is false. */
  weight: Variable | null;
  /** The shift of each channel, or `null` if `affine` is false. */
  bias: Variable | null;
  /** The running mean of each channel. */
  running_mean: Variable;
  /** The running variance of each channel. */
  running_var: Variable;
  /** The number of batches that the running statistics have seen. */
  num_batches_tracked: Variable;
  /** What is added to the variance. */
  readonly eps: number;
  /** The weight of each new batch in the running statistics. */
  readonly momentum: number;

  /** Makes the layer for inputs with this many channels. */
  constructor(channels: number, options: BatchNormLayerOptions = {}) {
    super();
    checkOptions("BatchNorm", options, ["eps", "momentum", "affine"]);
    const { eps = 1e-5, momentum = 0.1, affine = true } = options;
    const shape = [checkInteger("BatchNorm: the number of channels", channels, 1)];
    this.eps = checkAmount("BatchNorm: eps", eps);
    this.momentum = checkAmount("BatchNorm: momentum", momentum);
    if (momentum > 1) refuse("BatchNorm: momentum", "at most 1", momentum);
    this.weight = checkFlag("BatchNorm: affine", affine) ? new Variable(ones(shape)) : null;
    this.bias = affine ? new Variable(zeros(shape)) : null;
    this.running_mean = new Variable(zeros(shape), { trainable: false });
    this.running_var = new Variable(ones(shape), { trainable: false });
    this.num_batches_tracked = new Variable(zeros([], "int64"), { trainable: false });
  }

  forward(b: GraphBuilder, x: Value): Value {
    const { running_mean, running_var, num_batches_tracked, momentum, eps: epsilon } = this;
    const { shape } = running_mean;
    const scale = this.weight ?? ones(shape);
    const operands = [x, scale, this.bias ?? zeros(shape), running_mean, running_var];
    if (!this.training) return b.op("BatchNormalization", operands, { epsilon })[0]!;

    // With no momentum the operator gives the batch's own statistics. Its update is not PyTorch's,
    // which corrects the variance for bias.
    const attributes = { epsilon, momentum: 0, training_mode: true };
    const [y, mean, variance] = b.op("BatchNormalization", operands, attributes, { outputs: 3 });
    const count = b.cast(b.div(b.op("Size", [x])[0]!, shape[0]!), running_var.dtype);
    // One value has no variance. Freezing puts the running variance in its place, which ends the check.
    const isBelowRunning = b.lesser(b.reduceSum(variance!), b.reduceSum(running_var));
    const isLone = b.logicalAnd(b.equal(count, 1), isBelowRunning);
    const complaint = "BatchNorm in training needs more than one value per channel";
    const divisor = b.add(b.sub(count, 1), zeroUnless(b, isLone, count.dtype, complaint));
    const unbiased = b.mul(variance!, b.div(count, b.max(divisor, 1)));
    const update = (running: Variable, current: Value) => {
      const last = latest(b, running);
      const blended = b.add(b.mul(last, 1 - momentum), b.mul(current, momentum));
      // An empty batch has no statistics.
      b.assign(running, b.where(b.greater(count, 0), blended, last));
    };
    update(running_mean, mean!);
    update(running_var, unbiased);
    b.assign(num_batches_tracked, b.add(latest(b, num_batches_tracked), 1));
    return y!;
  }
}

/** The options of {@link LayerNorm}. */
export interface LayerNormOptions {
  /** Is added to the variance, to avoid dividing by zero. The default is 1e-5. */
  eps?: number;
  /** Whether it has a weight and a bias. The default is true. */
  elementwiseAffine?: boolean;
  /** With false, the layer has a weight but no bias. The default is true. */
  bias?: boolean;
}

/** Layer normalisation: normalises each example over its last axes. */
export class LayerNorm extends Module {
  /** The scale of each element, or `null` if `elementwiseAffine` is false. */
  weight: Variable | null;
  /** The shift of each element, or `null` if the layer has none. */
  bias: Variable | null;
  /** What is added to the variance. */
  readonly eps: number;
  readonly #shape: readonly number[];

  /**
   * Makes the layer. `shape` has the sizes of the last axes, and a number is the size of the last
   * one.
   */
  constructor(shape: number | readonly number[], options: LayerNormOptions = {}) {
    super();
    checkOptions("LayerNorm", options, ["eps", "elementwiseAffine", "bias"]);
    const { eps = 1e-5, elementwiseAffine = true, bias = true } = options;
    this.#shape = [shape].flat().map((size) => checkInteger("LayerNorm: each size", size, 1));
    if (this.#shape.length === 0) refuse("LayerNorm: the shape", "one size or more", shape);
    this.eps = checkAmount("LayerNorm: eps", eps);
    const isAffine = checkFlag("LayerNorm: elementwiseAffine", elementwiseAffine);
    this.weight = isAffine ? new Variable(ones(this.#shape)) : null;
    this.bias =
      checkFlag("LayerNorm: bias", bias) && isAffine ? new Variable(zeros(this.#shape)) : null;
  }

  forward(b: GraphBuilder, x: Value): Value {
    const shape = this.#shape;
    const differs = (size: unknown, i: number) => typeof size === "number" && size !== shape[i];
    if (dimsOf(x)?.slice(-shape.length).some(differs)) {
      const message = `LayerNorm: the input ${show(dimsOf(x))} does not end in ${show(shape)}`;
      throw new HeddleError("shape-mismatch", message);
    }
    return b.layerNorm(x, {
      scale: this.weight ?? ones(shape, x.dtype),
      bias: this.bias ?? undefined,
      epsilon: this.eps,
      axis: -shape.length,
    });
  }
}
