// Cutting a data set into batches.

import { refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import { dtypeInfo, type NumericData } from "../../tensor/dtype.js";
import { allocateElements } from "../../tensor/element.js";
import { checkTensor, sizeOf, Tensor } from "../../tensor/tensor.js";
import { type Fed, leavesOf, namedLeaves, type Tree } from "../data.js";

/** The number of examples, which every tensor must have along its first axis. */
export function countExamples(data: Tree<Fed>): number {
  const leaves = namedLeaves(data);
  const count = leaves[0]?.[1].shape[0];
  for (const [name, leaf] of leaves) {
    if (!(leaf instanceof Tensor) || dtypeInfo(leaf.dtype).bits < 8) {
      refuse(`fit: ${name}`, "a Tensor whose elements have 8 bits or more", leaf);
    }
    if (count && leaf.shape[0] === count) continue;
    const shapes = leaves.map(([other, { shape }]) => `${other} is ${show(shape)}`).join(", ");
    const message = `fit: every tensor needs the same examples along its first axis, and ${shapes}`;
    throw new HeddleError("shape-mismatch", message);
  }
  return count ?? refuse("fit: the data", "one tensor or more", data);
}

/** How many elements of each tensor a fingerprint reads. */
const SAMPLED = 4096;
/** A prime, so that the samples neither repeat nor keep to one column. */
const SAMPLE_STRIDE = 2654435761;

/** Tells data sets apart: the FNV-1a hash of their shapes and of a sample of their elements. */
export function fingerprintOf(tensors: Tree<Tensor>): number {
  let hash = 0x811c9dc5;
  for (const { shape, data } of leavesOf(tensors)) {
    const length = Math.min(data.length, SAMPLED);
    const sample = Array.from({ length }, (_, i) => data[(i * SAMPLE_STRIDE) % data.length]);
    const text = `${shape};${sample};`;
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  }
  return hash >>> 0;
}

/** The numbers below `count`, in order or shuffled by a source of random words. */
export function orderOf(count: number, nextWord?: () => number): Uint32Array {
  const order = Uint32Array.from({ length: count }, (_, i) => i);
  for (let last = count - 1; nextWord && last > 0; last--) {
    const other = Math.floor((nextWord() / 2 ** 32) * (last + 1));
    [order[last], order[other]] = [order[other]!, order[last]!];
  }
  return order;
}

/** Some of a tensor's examples. */
export function pickExamples(all: Tensor, picks: Uint32Array): Tensor {
  // Its buffer may have been detached or resized since the last batch.
  const { dtype, shape, data } = checkTensor(all);
  const example = shape.slice(1);
  const size = sizeOf(example);
  if (Array.isArray(data)) {
    const texts = [...picks].flatMap((pick) => data.slice(pick * size, (pick + 1) * size));
    return new Tensor(dtype, [picks.length, ...example], texts);
  }
  const picked = allocateElements(dtypeInfo(dtype), picks.length * size) as NumericData;
  for (const [i, pick] of picks.entries()) {
    const elements = (data as Uint8Array).subarray(pick * size, (pick + 1) * size);
    (picked as Uint8Array).set(elements, i * size);
  }
  return new Tensor(dtype, [picks.length, ...example], picked);
}
