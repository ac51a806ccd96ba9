// Losses. Each is the mean over its batch, as PyTorch's are by default.

import { refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { Value } from "../../builder/value.js";
import { tensor } from "../../tensor/tensor.js";
import type { Data } from "../data.js";

/** Builds one number, which training makes smaller. */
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

/** The mean squared error. The target has the prediction's shape. */
export function mseLoss(b: GraphBuilder, prediction: Value, target: Value): Value {
  const error = b.sub(prediction, targetLike(b, "mseLoss", prediction, target));
  return b.reduceMean(b.mul(error, error));
}

/** The label of a position that does not count. */
const IGNORED = -100;

/**
 * The cross-entropy of logits, which are [batch, classes, ...], and integer labels, which are
 * [batch, ...]. A label of -100 is left out.
 */
export function crossEntropy(b: GraphBuilder, logits: Value, labels: Value): Value {
  expectValues("crossEntropy", logits, labels);
  if (!labels.dtype.includes("int")) {
    refuse("crossEntropy: the labels' dtype", "an integer one, such as int32", labels.dtype);
  }
  const indices =
    labels.dtype === "int64" || labels.dtype === "int32" ? labels : b.cast(labels, "int32");
  const options = { label: "crossEntropy" };
  return b.op("SoftmaxCrossEntropyLoss", [logits, indices], { ignore_index: IGNORED }, options)[0]!;
}

/** The cross-entropy of logits and probabilities of the same shape, each for one yes or no. */
export function binaryCrossEntropy(b: GraphBuilder, logits: Value, target: Value): Value {
  const wanted = targetLike(b, "binaryCrossEntropy", logits, target);
  return b.reduceMean(b.sub(b.softplus(logits), b.mul(logits, wanted)));
}
