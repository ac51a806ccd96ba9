// A decoder's `present` outputs, which stay in the engine until they are read.
//
// A key/value cache grows in place, so the outputs of many runs are the first rows of one block of
// memory. No run writes to rows that an output covers (src/cpu/attention/cache.cpp), so each output
// keeps its values. Callers seldom dispose of outputs, and finalizers do not run during a loop of
// awaits. A session therefore moves its oldest blocks to JavaScript's memory, where the garbage
// collector frees them like any array.

import { ADD_TO, type Parcel, type Place } from "../engine/parcel.js";
import { DeviceTensor } from "../session/device-tensor.js";
import { dtypeInfo } from "../tensor/dtype.js";
import type { ValueSpec } from "../tensor/spec.js";
import { sizeOf, Tensor } from "../tensor/tensor.js";
import { Block, type Floats } from "./block.js";

/** A session keeps the blocks of its last run, and older ones of as many bytes plus this. */
const SPARE_BYTES = 64 << 20;

/**
 * What the caches in one block share. The session refers to the block but not to this, so this is
 * garbage once they all are.
 */
class Lease {
  readonly block: Block;
  /** The caches that are not disposed. */
  holders = 0;

  constructor(output: DeviceTensor, place: Place, home: Set<Block>) {
    this.block = new Block(output, place, home, this);
  }
}

/** An output that has not been read. Its `shape` is the model's, however its elements lie. */
export class Cache extends DeviceTensor {
  readonly lease: Lease;
  /** [length, batch, heads, size] for a cache that grows in place; otherwise the shape. */
  readonly #held: readonly number[];
  readonly #isLengthMajor: boolean;

  constructor({ dtype, shape }: DeviceTensor, isLengthMajor: boolean, lease: Lease) {
    super(dtype, isLengthMajor ? [shape[1]!, shape[2]!, shape[0]!, shape[3]!] : shape, null);
    this.#held = shape;
    this.#isLengthMajor = isLengthMajor;
    this.lease = lease;
    lease.holders++;
  }

  /** @internal */
  override [ADD_TO](parcel: Parcel): void {
    parcel.shareStart(this.lease.block.parcel, this.#held, this.#isLengthMajor);
  }

  /** Copies the elements in the model's order. This needs no engine once the block has left it. */
  readSync(): Tensor {
    const { dtype, shape } = this;
    const count = sizeOf(shape);
    const data = new (dtypeInfo(dtype).array!)(count) as Floats;
    const { elements } = this.lease.block;
    const [length, size] = this.#isLengthMajor ? [shape[2]!, shape[3]!] : [1, count];
    for (let to = 0, first = 0; to < count; first += size) {
      for (let from = first; from < count; from += count / length, to += size) {
        data.set(elements.subarray(from, from + size), to);
      }
    }
    return new Tensor(dtype, shape, data);
  }

  override async read(): Promise<Tensor> {
    return this.readSync();
  }

  /** This must be called at most once. */
  override dispose(): void {
    if (--this.lease.holders === 0) this.lease.block.free();
  }
}

function mayBeCache({ name, dtype, sequence, optional, key }: ValueSpec): boolean {
  const isFloats = dtype === "float32" || dtype === "float16";
  return name.startsWith("present") && isFloats && !sequence && !optional && !key;
}

/** The caches that one session has given out. */
export class Caches {
  /** The outputs to keep in the engine. */
  readonly names: readonly string[];
  /** The least recently used first. */
  readonly #blocks = new Set<Block>();
  #isClosed = false;

  constructor(outputs: readonly ValueSpec[]) {
    this.names = outputs.filter(mayBeCache).map(({ name }) => name);
  }

  /** Replaces each output that a run has kept by a `Cache`. */
  adopt(outputs: Record<string, unknown>, feeds: readonly unknown[]): void {
    // An output lies in new memory, or else in that of a feed or of another output.
    const leases = new Map<number, Lease>();
    for (const feed of feeds) {
      if (!(feed instanceof Cache && feed.lease.block.isInEngine)) continue;
      feed.lease.block.markUsed();
      leases.set(feed.lease.block.address, feed.lease);
    }
    let spare = SPARE_BYTES;
    for (const name of this.names) {
      const output = outputs[name];
      if (!(output instanceof DeviceTensor)) continue;
      const place = DeviceTensor.parcelOf(output).locate(0);
      let lease = leases.get(place.address);
      if (!lease?.block.include(output)) lease = new Lease(output, place, this.#blocks);
      leases.set(place.address, lease);
      outputs[name] = new Cache(output, place.isLengthMajor, lease);
      spare += lease.block.bytes;
    }
    if (this.#isClosed) this.close();
    else this.#trim(leases, spare);
  }

  /** Empties the session's part of the heap, now and after any run that is still to end. */
  close(): void {
    this.#isClosed = true;
    for (const block of this.#blocks) block.moveOut();
  }

  /** Moves blocks out, the oldest first, until those not `inUse` fit in `spare` bytes. */
  #trim(inUse: ReadonlyMap<number, Lease>, spare: number): void {
    const idle = [...this.#blocks].filter(({ address }) => !inUse.has(address));
    let excess = idle.reduce((sum, { bytes }) => sum + bytes, -spare);
    for (const block of idle) {
      if (excess <= 0) return;
      excess -= block.bytes;
      block.moveOut();
    }
  }
}
