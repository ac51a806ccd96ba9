// Memory that holds a decoder's caches. It begins in the engine, and may move to JavaScript.

import { closeHooks } from "../engine/engine.js";
import type { Parcel, Place } from "../engine/parcel.js";
import { DeviceTensor } from "../session/device-tensor.js";
import { dtypeInfo } from "../tensor/dtype.js";
import { sizeOf, type Tensor } from "../tensor/tensor.js";

/** The elements of a float32 or float16 tensor. */
export type Floats = Float32Array | Uint16Array;

/** A block counts as at least this large, so that a limit on bytes limits their number too. */
const LEAST_BYTES = 64 << 10;

const inEngine = new Set<Block>();

const finalizer = new FinalizationRegistry<Block>((block) => block.free());

/** Tensors stay valid after `shutdown()`. */
function moveAllOut(): void {
  for (const block of inEngine) {
    try {
      block.moveOut();
    } catch {
      // The engine has crashed, or there is no memory. Reading the block's caches will fail.
      block.free();
    }
  }
}

/** Each cache that lies in a block is a number of its first elements. */
export class Block {
  /** Where it lies, as long as it is in the engine. */
  readonly address: number;
  /** What it takes of the heap, with its room to grow. */
  readonly bytes: number;
  /** The largest output that lies in it. */
  #longest: DeviceTensor;
  /** That output's elements, once the block has left the engine. */
  #copy: Floats | undefined;
  readonly #home: Set<Block>;

  /**
   * Takes over an output. The block is in `home` for as long as it is in the engine, and is freed
   * at the latest when `owner` is garbage.
   */
  constructor(output: DeviceTensor, place: Place, home: Set<Block>, owner: object) {
    this.#longest = output;
    this.#home = home;
    this.address = place.address;
    this.bytes = Math.max(place.storageBytes, LEAST_BYTES);
    home.add(this);
    inEngine.add(this);
    finalizer.register(owner, this, this);
    closeHooks.add(moveAllOut);
  }

  get isInEngine(): boolean {
    return inEngine.has(this);
  }

  get parcel(): Parcel {
    return DeviceTensor.parcelOf(this.#longest);
  }

  /** An array that begins with the elements. Any call into the engine may make it stale. */
  get elements(): Floats {
    if (this.#copy) return this.#copy;
    const array = dtypeInfo(this.#longest.dtype).array!;
    // Unlike `address`, this fails if the engine has crashed.
    const start = this.parcel.locate(0).address / array.BYTES_PER_ELEMENT;
    return (this.parcel.engine.heap(array) as Floats).subarray(start);
  }

  /** Takes over another output at the same address, unless it has another dtype. */
  include(output: DeviceTensor): boolean {
    if (output.dtype !== this.#longest.dtype) return false;
    const isLonger = sizeOf(output.shape) > sizeOf(this.#longest.shape);
    (isLonger ? this.#longest : output).dispose();
    if (isLonger) this.#longest = output;
    return true;
  }

  /** Makes it the last in its home. */
  markUsed(): void {
    if (this.#home.delete(this)) this.#home.add(this);
  }

  /** Copies the elements to JavaScript's memory, and frees them in the engine. */
  moveOut(): void {
    this.#copy = (this.parcel.read(0) as Tensor).data as Floats;
    this.free();
  }

  /** Frees the elements in the engine. From then on, only its caches refer to the block. */
  free(): void {
    this.#home.delete(this);
    inEngine.delete(this);
    finalizer.unregister(this);
    this.#longest.dispose();
  }
}
