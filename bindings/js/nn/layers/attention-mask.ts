// The masks of MultiHeadAttention, as the one mask that the operator takes.

import { refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { dimsOf, Value } from "../../builder/value.js";
import { tensor } from "../../tensor/tensor.js";
import { Tracer } from "../tracing/tracer.js";
import { zeroUnless } from "./run-check.js";

const ADVICE = "give a tokeniser's [batch, keys] as keyMask, and any other mask with 4 axes";

/** `mask` and `keyMask` together. `q` and `k` are [batch, heads, length, size]. */
export function joinMasks(
  b: GraphBuilder,
  q: Value,
  k: Value,
  mask?: Value,
  keyMask?: Value,
): Value | undefined {
  const pairs = mask && checkMask(b, q, mask);
  if (!keyMask) return pairs;
  const keys = expandKeyMask(b, q, k, keyMask);
  if (!pairs) return keys;
  return pairs.dtype === "bool" ? b.logicalAnd(keys, pairs) : b.where(keys, pairs, -Infinity);
}

/**
 * Broadcasting takes the first axis of a mask with 2 or 3 axes for the queries or the heads. If it is
 * as long as the batch, it may have been meant for the batch, so the run is refused.
 */
function checkMask(b: GraphBuilder, q: Value, mask: Value): Value {
  if (mask.dtype !== "bool" && !mask.dtype.includes("float")) {
    // The operator would add a tokeniser's ones and zeros to the scores, and mask nothing.
    refuse("MultiHeadAttention: the mask's dtype", `bool or a float (${ADVICE})`, mask.dtype);
  }
  const dims = dimsOf(mask);
  if (dims?.length !== 2 && dims?.length !== 3) return mask;
  // A mask that forward builds from constants, variables and sizes is not one for each example.
  const isFed = b instanceof Tracer ? b.fed.has(mask) : mask instanceof Value;
  if (!isFed) return mask;
  const [batch, , queries] = q.dims ?? [];
  const followsQueries = dims[0] !== null && dims[0] === queries && queries !== batch;
  if (followsQueries || (typeof dims[0] === "number" && dims[0] !== batch)) return mask;

  const first = b.dim(mask, 0);
  const isAmbiguous = b.logicalAnd(b.equal(first, b.dim(q, 0)), b.greater(first, 1));
  const complaint = `MultiHeadAttention: the mask's first axis could be the batch: ${ADVICE}`;
  const zero = zeroUnless(b, isAmbiguous, mask.dtype, complaint);
  return mask.dtype === "bool" ? b.logicalOr(mask, zero) : b.add(mask, zero);
}

/** [batch, keys] as bools that are [batch, 1, queries, keys]. */
function expandKeyMask(b: GraphBuilder, q: Value, k: Value, keyMask: Value): Value {
  if (keyMask.dtype !== "bool" && !keyMask.dtype.includes("int")) {
    refuse("MultiHeadAttention: the keyMask's dtype", "bool or an integer", keyMask.dtype);
  }
  if (dimsOf(keyMask)?.length !== 2) {
    const message = `MultiHeadAttention: keyMask must be [batch, keys], and is ${show(dimsOf(keyMask))}`;
    throw new HeddleError("shape-mismatch", message);
  }
  const rows = b.op("Unsqueeze", [b.cast(keyMask, "bool"), tensor([1n, 2n])])[0]!;
  // The operator would pad a mask with too few keys, and ONNX Runtime does not broadcast the queries.
  const shape = [b.dim(q, 0), 1, b.dim(q, 2), b.dim(k, 2)];
  return b.expand(rows, shape, {
    label: "MultiHeadAttention: keyMask as [batch, 1, queries, keys]",
  });
}
