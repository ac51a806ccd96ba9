// Copies tensors into and out of the engine's memory. This is the hot path of a run, so only numbers
// cross, and each array is copied in one call.

import { messageOf, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type DType, dtypeInfo, dtypeWithCode, storageLength } from "../tensor/dtype.js";
import { packMaps, unpackMaps, type ValueMap } from "../tensor/maps.js";
import type { ValueSpec } from "../tensor/spec.js";
import {
  checkTensor,
  fills,
  MAX_RANK,
  type OrtTensor,
  sizeOf,
  Tensor,
  tensor,
} from "../tensor/tensor.js";
import type { Gpu } from "../webgpu/gpu.js";
import { engine } from "./engine.js";
import { type GpuBuffer, whenFetched } from "./gpu.js";
import type { Handle } from "./native.js";
import { Owned } from "./owned.js";

/** What a value holds: a tensor or a map, a sequence of either, or an empty optional. */
export type Datum = Tensor | Tensor[] | ValueMap | ValueMap[] | null;

/** The name of the method of a {@link Resident}. No object of a user's has it by accident. */
export const ADD_TO = Symbol();

/** A tensor whose elements are not in JavaScript's memory, and which adds itself to a parcel. */
export interface Resident {
  [ADD_TO](parcel: Parcel): void;
}

/** The name of the property in which a tensor of `heddle/ort` on a GPU has its `DeviceTensor`. */
export const ON_DEVICE = Symbol();

/** The `DeviceTensor` that a feed wraps, or else the feed itself. */
export function unwrapped<T>(feed: T): T {
  return (feed as { [ON_DEVICE]?: T } | undefined)?.[ON_DEVICE] ?? feed;
}

/** What a feed that is no sequence, map or `null` has to be, as an error puts it. */
export const ANY_TENSOR = "a Tensor or a DeviceTensor";

/** What can be added to a parcel. */
type Addable = Datum | Resident | OrtTensor | readonly (Tensor | OrtTensor)[] | readonly ValueMap[];

function isResident(feed: Addable): feed is Resident {
  return (feed as Partial<Resident> | undefined)?.[ADD_TO] !== undefined;
}

// The layout in bindings/embind/parcel.cpp: the dimensions, and then these.
const RANK = MAX_RANK;
const EXTENT = MAX_RANK + 1;
const STORAGE_BYTES = MAX_RANK + 2;
const IS_LENGTH_MAJOR = MAX_RANK + 3;
const NONE = -1;
const SEQUENCE = -2;
const MAP = -3;
/** Stands for a datum itself, rather than an item of its sequence. */
const WHOLE = -1;

/** Where and how a tensor lies in the heap. */
export interface Place {
  readonly address: number;
  /** The memory that it keeps in use. */
  readonly storageBytes: number;
  /** Whether it is a cache whose first axis is the length; see src/api/cache_layout.h. */
  readonly isLengthMajor: boolean;
}

/** A list of data in the engine's memory. */
export class Parcel extends Owned<Handle<"Parcel">> {
  /**
   * The device of any `GPUBuffer` that is added.
   * @internal
   */
  gpu: Gpu | undefined;
  /** Settles when those buffers have been read. */
  pending: Promise<unknown> | undefined;

  constructor(what = "run") {
    super(engine().native.parcelCreate(), what);
  }

  /** Calls `use` with a parcel that lasts as long as the call. */
  static temporary<T>(use: (parcel: Parcel) => T): T {
    const parcel = new Parcel();
    try {
      return use(parcel);
    } finally {
      parcel.dispose();
    }
  }

  clear(): void {
    this.pending = undefined;
    this.native.parcelClear(this.handle);
  }

  /** Appends a feed. An error names it as `the <role> "<name>"`. A map needs its type. */
  add(given: Addable, role: string, name: string, map?: ValueSpec): void {
    try {
      const feed = unwrapped(given);
      if (feed === null) {
        this.native.parcelAddNone(this.handle);
      } else if (map) {
        for (const part of packMaps(feed, map)) this.#addTensor(part);
        this.native.parcelJoinMap(this.handle);
      } else if (isResident(feed)) {
        feed[ADD_TO](this);
      } else if (Array.isArray(feed)) {
        const items = [...feed] as Tensor[];
        for (const item of items) this.#addTensor(item);
        this.native.parcelJoinSequence(this.handle, items.length);
      } else {
        this.#addTensor(feed as Tensor, ANY_TENSOR);
      }
    } catch (error) {
      const code = error instanceof HeddleError ? error.code : "invalid-argument";
      throw new HeddleError(code, `the ${role} "${name}": ${messageOf(error)}`, { cause: error });
    }
  }

  /** Appends a datum of another parcel, without copying its elements. */
  share(source: Parcel, index: number): void {
    this.native.parcelShare(this.handle, source.handle, index);
  }

  /** Appends a tensor of this shape, which shares the first elements of another parcel's first. */
  shareStart(source: Parcel, shape: readonly number[], isLengthMajor: boolean): void {
    this.#setShape(shape);
    this.native.parcelShareStart(this.handle, source.handle, shape.length, isLengthMajor);
  }

  /** Appends a tensor with a copy of the present contents of the user's `GPUBuffer`. */
  addBuffer(dtype: DType, shape: readonly number[], buffer: GpuBuffer, bytes: number): void {
    if (!this.gpu) {
      const message = "a GPUBuffer can be fed only to a run, once its device has a session";
      throw new HeddleError("unsupported", message);
    }
    this.#setShape(shape);
    this.native.parcelAddLayout(this.handle, dtypeInfo(dtype).code, shape.length);
    this.pending = Promise.all([this.pending, this.gpu.snapshot(this, buffer, bytes)]);
    // Whoever uses the parcel reports a failure.
    this.pending.catch(() => {});
  }

  #setShape(shape: readonly number[]): void {
    const { layout } = this.engine;
    for (let axis = 0; axis < shape.length; axis++) layout[axis] = shape[axis]!;
  }

  /** Reads each property once, so that a getter cannot change it between the check and the copy. */
  #addTensor(given: Tensor, expected?: string): void {
    const { dtype, shape, data } =
      given instanceof Tensor ? given : checkTensor(given, "it", expected);
    const info = dtypeInfo(dtype);
    // Another thread may grow a shared buffer at any moment.
    const { length } = data;
    if (!fills(info, shape, data)) {
      this.#addTensor(tensor(data, shape, dtype));
      return;
    }
    const { engine, handle } = this;
    const { code, array } = info;
    this.#setShape(shape);
    const address = engine.native.parcelAddTensor(handle, code, shape.length);
    if (!array) {
      for (const [i, text] of (data as unknown[]).entries()) {
        if (typeof text !== "string") refuse("each element", "a string", text);
        engine.native.parcelSetString(handle, i, text);
      }
    } else if (length > 0) {
      const heap = engine.heap(array) as Uint8Array;
      const start = address / array.BYTES_PER_ELEMENT;
      heap.set((data as Uint8Array).subarray(0, length), start);
      if (dtype === "bool") engine.native.parcelSettleBools(handle);
    }
  }

  /** The dtype and shape of a datum, if it is a tensor. */
  describe(index: number): { dtype: DType; shape: number[] } | undefined {
    const code = this.native.parcelDescribe(this.handle, index, WHOLE);
    return code < 0 ? undefined : { dtype: dtypeWithCode(code).name, shape: this.#shape() };
  }

  locate(index: number): Place {
    this.native.parcelDescribe(this.handle, index, WHOLE);
    const { layout } = this.engine;
    return {
      address: layout[EXTENT]!,
      storageBytes: layout[STORAGE_BYTES]!,
      isLengthMajor: layout[IS_LENGTH_MAJOR] === 1,
    };
  }

  /** The same as {@link read}, for a tensor that may be on a GPU. */
  fetch(index: number): Tensor | Promise<Tensor> {
    return whenFetched(() => {
      this.native.parcelFetch(this.handle);
      return this.read(index) as Tensor;
    });
  }

  /** A copy of a datum in JavaScript's memory. */
  read(index: number, item = WHOLE): Datum {
    const { engine, handle } = this;
    const code = engine.native.parcelDescribe(handle, index, item);
    if (code === NONE) return null;
    if (code === MAP)
      return unpackMaps(this.read(index, 0) as Tensor, this.read(index, 1) as Tensor);
    const extent = engine.layout[EXTENT]!;
    if (code === SEQUENCE) {
      return Array.from({ length: extent }, (_, i) => this.read(index, i) as Tensor);
    }
    const info = dtypeWithCode(code);
    const shape = this.#shape();
    const length = storageLength(info, sizeOf(shape));
    if (!info.array) {
      const text = (_: unknown, i: number) => engine.native.parcelString(handle, index, item, i);
      return new Tensor(info.name, shape, Array.from({ length }, text));
    }
    const start = extent / info.array.BYTES_PER_ELEMENT;
    try {
      // Unlike `slice`, the constructor does not fill the copy with zeros first.
      const elements = (engine.heap(info.array) as Uint8Array).subarray(start, start + length);
      return new Tensor(info.name, shape, new (info.array as Uint8ArrayConstructor)(elements));
    } catch (cause) {
      const message = `could not allocate a result of ${length} elements of ${info.name}`;
      throw new HeddleError("out-of-memory", message, { cause });
    }
  }

  /** The shape of the tensor that was last described. */
  #shape(): number[] {
    const { layout } = this.engine;
    const shape = new Array<number>(layout[RANK]!);
    for (let axis = 0; axis < shape.length; axis++) shape[axis] = layout[axis]!;
    return shape;
  }
}
