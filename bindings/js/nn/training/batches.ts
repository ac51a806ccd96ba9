// Data sets, and the batches that they give.

import { callUser, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { Value } from "../../builder/value.js";
import { dtypeInfo, type NumericData } from "../../tensor/dtype.js";
import { allocateElements } from "../../tensor/element.js";
import { randomWords } from "../../tensor/fill.js";
import { checkTensor, sizeOf, Tensor } from "../../tensor/tensor.js";
import { awaitUser } from "../check.js";
import {
  type AnyTensor,
  checkFed,
  type Fed,
  type Like,
  leavesOf,
  mapTree,
  namedLeaves,
  type Tree,
} from "../data.js";
import type { Progress } from "./progress.js";

/** Some examples, or their specs or values. */
export type Batch<T> = { input: Tree<T>; target: Tree<T> };

/** One batch: its inputs and its targets. */
type Pair<Input, Target> = readonly [x: Like<Input, AnyTensor>, y: Like<Target, AnyTensor>];

/**
 * A function that returns the `[x, y]` batches of an epoch, which counts from 0. The batches may
 * differ in shape.
 */
export type Batches<Input = Value, Target = Value> = (
  epoch: number,
) => Iterable<Pair<Input, Target>> | AsyncIterable<Pair<Input, Target>>;

/** A place in a data set, with what decides the order of its examples. */
export type Position = Pick<Progress, "seed" | "passes" | "epoch" | "offset">;

/** A batch, and the number of the epoch's examples up to its end. */
export interface Drawn {
  readonly batch: Batch<Fed>;
  readonly end: number;
  /** Whether the epoch is known to end with it. */
  readonly isLast?: boolean;
}

/** Where batches come from. */
export interface DataSet {
  readonly fingerprint: number;
  /** The rest of an epoch. */
  from(position: Position): AsyncGenerator<Drawn, void>;
}

/** The arguments of a step, checked. */
export function checkBatch(x: unknown, y: unknown): Batch<Fed> {
  const input = checkFed("the input", x as Tree<Fed>);
  return { input, target: checkFed("the target", y as Tree<Fed>) };
}

/** The examples along the first axis of some tensors. `needsPairs` forbids a last batch of one. */
export function slicesOf(
  data: Batch<Fed>,
  { batchSize, shuffle }: { batchSize: number; shuffle: boolean },
  needsPairs = () => false,
): DataSet {
  const count = countExamples(data);
  return {
    fingerprint: fingerprintOf(data as Batch<Tensor>),
    async *from({ seed, passes, offset }) {
      const order = orderOf(count, shuffle ? randomWords(seed, passes) : undefined);
      // A checkpoint with no fingerprint may be from a larger data set.
      for (let end = offset < count ? offset : 0; end < count; ) {
        const start = end;
        end += batchSize;
        if (batchSize > 1 && end === count - 1 && needsPairs()) end = count;
        const picks = order.subarray(start, end);
        const batch = mapTree(data, (leaf: Fed) => pickExamples(leaf as Tensor, picks));
        yield { batch: batch as Batch<Fed>, end, isLast: end >= count };
      }
    },
  };
}

/**
 * The batches that a user's function gives, which `what` names. They cannot be sampled ahead, so all
 * such data sets have one fingerprint. Resuming reads past the batches that an epoch has had.
 */
export function streamOf(what: string, batches: (epoch: number) => unknown): DataSet {
  return {
    fingerprint: 0,
    async *from({ epoch, offset }) {
      const source = Object(await awaitUser(what, () => batches(epoch)));
      const open = source[Symbol.asyncIterator] ?? source[Symbol.iterator];
      if (!open) refuse(`what ${what} returns`, "an iterable of [x, y]", source);
      const pairs: AsyncIterator<unknown> = callUser(what, () => open.call(source));
      let end = 0;
      try {
        for (;;) {
          const { done, value } = await awaitUser(what, () => pairs.next());
          if (done) break;
          if (!Array.isArray(value) || value.length !== 2) {
            refuse(`each of ${what}`, "[x, y]", value);
          }
          const batch = checkBatch(value[0], value[1]);
          const start = end;
          end += leavesOf(batch)[0]?.shape[0] ?? 1;
          if (start >= offset) yield { batch, end };
        }
      } finally {
        await awaitUser(what, () => pairs.return?.());
      }
      if (end === 0) {
        const message = `${what} gave no batch for epoch ${epoch}: it must give a new iterable each time`;
        throw new HeddleError("invalid-argument", message);
      }
    },
  };
}

/** The number of examples, which every tensor must have along its first axis. */
function countExamples(data: Tree<Fed>): number {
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
function fingerprintOf(tensors: Tree<Tensor>): number {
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
function orderOf(count: number, nextWord?: () => number): Uint32Array {
  const order = Uint32Array.from({ length: count }, (_, i) => i);
  for (let last = count - 1; nextWord && last > 0; last--) {
    const other = Math.floor((nextWord() / 2 ** 32) * (last + 1));
    [order[last], order[other]] = [order[other]!, order[last]!];
  }
  return order;
}

/** Some of a tensor's examples. */
function pickExamples(all: Tensor, picks: Uint32Array): Tensor {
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
