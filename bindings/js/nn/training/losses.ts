// Losses. Each is the mean over its batch, as PyTorch's are by default.

import { checkArray, checkInteger, checkOptions, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { Value } from "../../builder/value.js";
import { Tensor, tensor } from "../../tensor/tensor.js";
import { checkAmount } from "../check.js";
import type { Data } from "../data.js";

/**
 * A loss function. It adds operators that compute one number from a prediction and a target, and
 * training makes that number smaller.
 *
 * @example
 * ```ts
 * const l1Loss: Loss = (b, prediction, target) => b.reduceMean(b.abs(b.sub(prediction, target)));
 * ```
 */
export type Loss<Prediction extends Data<Value> = Value, Target extends Data<Value> = Value> = (
  b: GraphBuilder,
  prediction: Prediction,
  target: Target,
) => Value;

function expectValues(loss: string, ...operands: unknown[]): void {
  for (const operand of operands) {
    if (!(operand instanceof Value)) refuse(`${loss}: each operand`, "one Value", operand);
  }
}

/** The target in the prediction's dtype. Broadcasting [n, 1] with [n] would be wrong in silence. */
function targetLike(b: GraphBuilder, loss: string, prediction: Value, target: Value): Value {
  expectValues(loss, prediction, target);
  const [wanted, given] = [prediction.dims, target.dims];
  const differs = (size: unknown, axis: number) =>
    typeof size === "number" && typeof given?.[axis] === "number" && size !== given[axis];
  if (wanted && given && (wanted.length !== given.length || wanted.some(differs))) {
    const message = `${loss}: the prediction is ${show(wanted)}, and the target ${show(given)}`;
    throw new HeddleError("shape-mismatch", message);
  }
  const cast = target.dtype === prediction.dtype ? target : b.cast(target, prediction.dtype);
  if (wanted?.every((size, axis) => size !== null && size === given?.[axis])) return cast;
  // What the sizes' names do not show is checked in the run: only equal shapes can be stacked.
  const rows = [b.stopGradient(prediction), cast].map(
    (row) => b.op("Unsqueeze", [row, tensor([0n])])[0]!,
  );
  return b.gather(b.concat(rows, 0, { label: `${loss} of a prediction and a target` }), 1);
}

/** The mean squared error, for regression. The target must have the prediction's shape. */
export function mseLoss(b: GraphBuilder, prediction: Value, target: Value): Value {
  const error = b.sub(prediction, targetLike(b, "mseLoss", prediction, target));
  return b.reduceMean(b.mul(error, error));
}

/**
 * For a loss that is a mean over something other than its examples: what it was divided by. Means over
 * several batches weigh each by this.
 * @internal
 */
export const divisors = new WeakMap<Value, Value>();

/** The options of `crossEntropy.with`. They mean what they do in PyTorch. */
export interface CrossEntropyOptions {
  /** The weight of each class in the loss. */
  weight?: readonly number[] | Tensor;
  /**
   * The share of each label's probability, from 0 to 1, that is spread over all the classes. The
   * default is 0.
   */
  labelSmoothing?: number;
  /** The label of positions to leave out of the loss. The default is -100. */
  ignoreIndex?: number;
}

function checkClassWeights(weight: readonly number[] | Tensor): number[] {
  const numbers = weight instanceof Tensor ? (weight.toArray() as number[]) : weight;
  return checkArray("crossEntropy: weight", numbers).map((amount) =>
    checkAmount("crossEntropy: each weight", amount),
  );
}

function crossEntropyWith(options: CrossEntropyOptions = {}): Loss {
  checkOptions("crossEntropy.with", options, ["weight", "labelSmoothing", "ignoreIndex"]);
  const { labelSmoothing = 0, ignoreIndex = -100 } = options;
  const weight = options.weight === undefined ? undefined : checkClassWeights(options.weight);
  if (checkAmount("crossEntropy: labelSmoothing", labelSmoothing) > 1) {
    refuse("crossEntropy: labelSmoothing", "at most 1", labelSmoothing);
  }
  checkInteger("crossEntropy: ignoreIndex", ignoreIndex);

  return (b, logits, labels) => {
    expectValues("crossEntropy", logits, labels);
    if (!labels.dtype.includes("int")) {
      refuse("crossEntropy: the labels' dtype", "an integer one, such as int32", labels.dtype);
    }
    const classes = logits.dims?.[1];
    if (weight && typeof classes === "number" && classes !== weight.length) {
      const message = `crossEntropy: there are ${classes} classes, and ${weight.length} weights`;
      throw new HeddleError("shape-mismatch", message);
    }
    const indices =
      labels.dtype === "int64" || labels.dtype === "int32" ? labels : b.cast(labels, "int32");
    const weights = weight && b.cast(tensor(weight, [weight.length], "float64"), logits.dtype);
    const operands = [logits, indices, ...(weights ? [weights] : [])];
    const named = { label: "crossEntropy" };
    let loss = b.op("SoftmaxCrossEntropyLoss", operands, { ignore_index: ignoreIndex }, named)[0]!;

    const isIgnored = b.equal(indices, ignoreIndex);
    const sumOfCounted = (terms: Value) => b.reduceSum(b.where(isIgnored, 0, terms));
    const divisor = weights
      ? sumOfCounted(b.gather(weights, b.where(isIgnored, 0, indices), named))
      : b.reduceSum(b.cast(b.logicalNot(isIgnored), logits.dtype));
    if (labelSmoothing > 0) {
      const logs = b.logSoftmax(logits, 1);
      const alongClasses = [-1, ...(logits.dims ?? []).slice(2).map(() => 1)];
      const terms = weights ? b.mul(logs, b.reshape(weights, alongClasses)) : logs;
      const uniform = b.div(sumOfCounted(b.reduceMean(terms, { axes: [1] })), divisor);
      loss = b.sub(b.mul(loss, 1 - labelSmoothing), b.mul(uniform, labelSmoothing));
    }
    divisors.set(loss, divisor);
    return loss;
  };
}

/**
 * The cross-entropy loss, for classification. It takes logits of shape `[batch, classes, ...]`, and
 * integer labels of shape `[batch, ...]`. Positions with the label -100 are left out.
 *
 * @example
 * ```ts
 * const loss = crossEntropy.with({ labelSmoothing: 0.1 });
 * const trainer = new Trainer(new Linear(784, 10), { loss, optimizer: new Adam() });
 * ```
 */
export const crossEntropy: Loss & {
  /** Returns a cross-entropy loss with these options. */
  with(options?: CrossEntropyOptions): Loss;
} = Object.assign(crossEntropyWith(), { with: crossEntropyWith });

/**
 * The binary cross-entropy loss, like PyTorch's `BCEWithLogitsLoss`. It takes logits, not
 * probabilities, and targets from 0 to 1 of the same shape.
 */
export function binaryCrossEntropy(b: GraphBuilder, logits: Value, target: Value): Value {
  const wanted = targetLike(b, "binaryCrossEntropy", logits, target);
  return b.reduceMean(b.sub(b.softplus(logits), b.mul(logits, wanted)));
}
