// onnxruntime-web's Tensor, and its conversion to and from Heddle's.

import { refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { GpuBuffer } from "../engine/gpu.js";
import { ON_DEVICE } from "../engine/parcel.js";
import { DeviceTensor } from "../session/device-tensor.js";
import { type DType, dtypeInfo, type TensorData } from "../tensor/dtype.js";
import {
  Tensor as HostTensor,
  isOrtTensor,
  type OrtTensor,
  sizeOf,
  tensor,
} from "../tensor/tensor.js";
import { Cache } from "./caches.js";
import { type ImageOptions, type PixelOptions, pixelsOf, planesOf } from "./image.js";

/** Plain values, which are converted. */
type Elements = readonly (number | bigint | boolean | string)[];

/** Any library's tensor, known by its fields. */
export interface TensorLike extends OrtTensor {
  /** Where the elements are. The default is the CPU. */
  readonly location?: string;
  /** The `GPUBuffer`, if `location` is "gpu-buffer". */
  readonly gpuBuffer?: unknown;
}

/** The options of `Tensor.fromGpuBuffer`. */
export interface GpuBufferOptions {
  /** The element type. The default is `"float32"`. */
  dataType?: DType;
  /** The size of each dimension. */
  dims: readonly number[];
  /** Reads the buffer for `getData`. Without it, Heddle reads the buffer itself. */
  download?: () => Promise<TensorData>;
  /** Called when the tensor no longer uses the buffer. */
  dispose?: () => void;
}

/** The elements on a GPU. */
interface Remote extends Pick<GpuBufferOptions, "download" | "dispose"> {
  readonly tensor: DeviceTensor;
}

const Float16 = (globalThis as { Float16Array?: Uint16ArrayConstructor }).Float16Array;

/** Where the host has `Float16Array`, onnxruntime-web gives float16 in one. */
function present({ dtype, data }: HostTensor): TensorData {
  if (dtype !== "float16" || !Float16) return data;
  const { buffer, byteOffset, length } = data as Uint16Array<ArrayBuffer>;
  return new Float16(buffer, byteOffset, length);
}

function hostTensor(type: DType | undefined, data: unknown, dims?: readonly number[]): HostTensor {
  const { array, bits } = dtypeInfo(type ?? "string");
  // Plain numbers wrap and truncate, as they do in a typed array.
  if (Array.isArray(data) && array && type !== "float16" && bits >= 8) {
    const typed = new array(data.length);
    const convert = type?.endsWith("int64") ? BigInt : Number;
    for (let i = 0; i < data.length; i++) typed[i] = convert(data[i]) as never;
    return tensor(typed, dims, type);
  }
  return tensor(data as Elements, dims, type);
}

const remotes = new WeakMap<object, Remote>();

function releaseRemote(owner: object): void {
  const remote = remotes.get(owner);
  remotes.delete(owner);
  remote?.tensor.dispose();
  remote?.dispose?.();
}

/** The elements of an output that stays in the engine until they are asked for. */
interface OnDemand {
  cache: Cache | undefined;
  /** Once there is an array, the caller may change it, so the cache is dropped. */
  data: TensorData | undefined;
}

/** Names a function that gives a tensor's `OnDemand`. A reactive store would wrap an object. */
const ON_DEMAND = Symbol();

const onDemand = (owner: object) => (owner as { [ON_DEMAND]?: () => OnDemand })[ON_DEMAND]?.();

/** `cpuData` of such a tensor. It is the tensor's own property, so that `postMessage` reads it. */
const CPU_DATA = {
  enumerable: true,
  configurable: true,
  get(this: Tensor): TensorData | undefined {
    const elements = onDemand(this)!;
    if (elements.cache) this.cpuData = present(elements.cache.readSync());
    return elements.data;
  },
  set(this: Tensor, data: TensorData | undefined): void {
    const elements = onDemand(this)!;
    elements.cache?.dispose();
    elements.cache = undefined;
    elements.data = data;
  },
};

function readOnDemand(owner: Tensor, cache: Cache): void {
  const elements: OnDemand = { cache, data: undefined };
  Object.defineProperty(owner, ON_DEMAND, { value: () => elements });
  Object.defineProperty(owner, "cpuData", CPU_DATA);
}

/**
 * If `output` is unread, makes it a tensor of onnxruntime-common, whose class has that prototype.
 * The class keeps its elements in `cpuData` too, and its location in `dataLocation`.
 *
 * Under Node, transformers.js looks at the `cpuData` of every feed, so here only `data` reads the
 * cache. It comes first among the properties, so that `postMessage` finds `cpuData` filled.
 */
export function changeClass(output: Tensor, prototype: object): void {
  const elements = onDemand(output);
  if (!elements?.cache) return;
  const read = () => CPU_DATA.get.call(output) ?? Reflect.get(prototype, "data", output);
  delete output.cpuData;
  Object.defineProperties(Object.setPrototypeOf(output, prototype), {
    data: { enumerable: true, get: read },
    cpuData: { ...CPU_DATA, get: () => elements.data },
    dataLocation: { enumerable: true, writable: true, value: "cpu" },
  });
}

function failMissing({ location }: TensorLike, reason: string): never {
  if (location === "none") throw new HeddleError("disposed", "this tensor was disposed");
  throw new HeddleError("invalid-argument", `this tensor ${reason}`);
}

/** The types that onnxruntime-web keeps under this name. */
export declare namespace Tensor {
  /** The array that holds the elements of each type. */
  interface DataTypeMap extends Record<DType, TensorData> {
    float16: Uint16Array;
    float32: Float32Array;
    float64: Float64Array;
    int8: Int8Array;
    int16: Int16Array;
    int32: Int32Array;
    int64: BigInt64Array;
    uint8: Uint8Array;
    uint16: Uint16Array;
    uint32: Uint32Array;
    uint64: BigUint64Array;
    bool: Uint8Array;
    string: string[];
  }
  /** The name of an element type, such as `"float32"`. */
  type Type = DType;
  /** Any of the arrays that hold a tensor's elements. */
  type DataType = TensorData;
  /** One element, as a JavaScript value. */
  type ElementType = Elements[number];
  /** Where a tensor's elements are. In Heddle it is always `"cpu"`, `"gpu-buffer"` or `"none"`. */
  type DataLocation = "none" | "cpu" | "gpu-buffer" | "cpu-pinned" | "texture" | "ml-tensor";
  /** WebGPU's `GPUBuffer`. */
  type GpuBufferType = GpuBuffer;
}

/**
 * A tensor with the API of onnxruntime-web's. Its elements are on the CPU or in a `GPUBuffer`.
 *
 * @example
 * ```ts
 * const ids = new Tensor("int64", BigInt64Array.of(101n, 2023n, 102n), [1, 3]);
 * ```
 */
export class Tensor<Type extends DType = DType, Data extends TensorData = Tensor.DataTypeMap[Type]>
  implements TensorLike
{
  /** The element type. */
  readonly type: Type;
  /**
   * The size of each dimension. It can be assigned to, since some libraries reshape a tensor that
   * way.
   */
  dims: readonly number[];
  /** The number of elements. */
  readonly size: number;
  /**
   * The elements, if they are on the CPU. A tensor that was posted to another thread has them in
   * this field, and not in `data`.
   */
  declare cpuData: Data | undefined;

  /**
   * Makes a tensor of this element type. A typed array is wrapped, and a plain array is converted.
   * Without `dims`, it has one dimension.
   */
  constructor(
    type: Type,
    data: TensorData | Uint8ClampedArray | Elements,
    dims?: readonly number[],
  );
  /** Makes a tensor whose element type is inferred from the data. */
  constructor(data: Data | Uint8ClampedArray | Elements, dims?: readonly number[]);
  /** @internal */
  constructor(remote: DeviceTensor);
  constructor(first: unknown, second?: unknown, third?: readonly number[]) {
    const source =
      first instanceof DeviceTensor
        ? first
        : typeof first === "string"
          ? hostTensor(first as DType, second, third)
          : hostTensor(undefined, first, second as readonly number[] | undefined);
    this.type = source.dtype as Type;
    this.dims = [...source.shape];
    this.size = sizeOf(source.shape);
    if (source instanceof Cache) readOnDemand(this, source);
    else if (source instanceof DeviceTensor) remotes.set(this, { tensor: source });
    else this.cpuData = present(source) as Data;
  }

  /** Wraps a `GPUBuffer` of the device in `env.webgpu.device`. */
  static fromGpuBuffer(buffer: GpuBuffer, options: GpuBufferOptions): Tensor {
    const { dataType = "float32", dims, download, dispose } = options;
    const wrapped = DeviceTensor.fromGpuBuffer(buffer, { dtype: dataType, shape: dims });
    const result = new Tensor(wrapped);
    remotes.set(result, { tensor: wrapped, download, dispose });
    return result;
  }

  /**
   * Converts an image, or the one at a URL, to a float32 tensor of shape
   * `[1, channels, height, width]`.
   */
  static async fromImage(
    image: ImageBitmapSource | string,
    options?: ImageOptions,
  ): Promise<Tensor<"float32">> {
    const { data, dims } = await planesOf(image, options);
    return new Tensor("float32", data, dims);
  }

  /** Where the elements are: `"cpu"`, `"gpu-buffer"`, or `"none"` after `dispose`. */
  get location(): Tensor.DataLocation {
    if (onDemand(this)?.cache || this.cpuData) return "cpu";
    return remotes.has(this) ? "gpu-buffer" : "none";
  }

  /** The elements. It fails if they are on the GPU: use `getData` for that. */
  get data(): Data {
    return this.cpuData ?? failMissing(this, "is on the GPU: await getData() first");
  }

  /** The `GPUBuffer` that holds the elements. It fails if they are not on the GPU. */
  get gpuBuffer(): GpuBuffer {
    return remotes.get(this)?.tensor.gpuBuffer ?? failMissing(this, "is not on the GPU");
  }

  /** @internal */
  get [ON_DEVICE](): HostTensor | DeviceTensor | undefined {
    return this.location === "gpu-buffer" ? toFeed(this, "", []) : undefined;
  }

  /**
   * Returns the elements, downloading them if they are on the GPU. With `releaseData`, the GPU's
   * copy is then freed.
   */
  async getData(releaseData = false): Promise<Data> {
    const remote = remotes.get(this);
    if (remote && !this.cpuData) {
      const data = (await (remote.download?.() ?? remote.tensor.read().then(present))) as Data;
      // It may have been disposed meanwhile.
      if (remotes.has(this)) this.cpuData = data;
      if (releaseData) releaseRemote(this);
      return data;
    }
    return this.data;
  }

  /**
   * Returns a tensor with the same elements and other dimensions. On the GPU, it shares this
   * tensor's buffer.
   */
  reshape(dims: readonly number[]): Tensor<Type, Data> {
    if (this.location === "gpu-buffer") {
      if (sizeOf(dims) !== this.size) refuse("the dims", `of ${this.size} elements`, dims);
      const options = { dataType: this.type, dims };
      return Tensor.fromGpuBuffer(this.gpuBuffer, options) as Tensor<Type, Data>;
    }
    return new Tensor<Type, Data>(this.type, this.data, dims);
  }

  /** Converts a tensor of shape `[1, channels, height, width]` to an image. */
  toImageData(options?: PixelOptions): ImageData {
    return pixelsOf(this.data as ArrayLike<number>, this.dims, options);
  }

  /**
   * Converts the tensor to an image, and returns that as the data URL of a PNG. It needs a
   * `document`.
   */
  toDataURL(options?: PixelOptions): string {
    const pixels = this.toImageData(options);
    const { width, height } = pixels;
    const canvas = Object.assign(document.createElement("canvas"), { width, height });
    canvas.getContext("2d")?.putImageData(pixels, 0, 0);
    return canvas.toDataURL();
  }

  /** Frees the elements, on the CPU and on the GPU. */
  dispose(): void {
    this.cpuData = undefined;
    releaseRemote(this);
  }
}

function hasShape({ dims }: TensorLike, shape: readonly number[]): boolean {
  return dims.length === shape.length && dims.every((size, axis) => size === shape[axis]);
}

/** Heddle's view of any library's tensor. What it has to make for that is added to `temporaries`. */
export function toFeed(
  value: TensorLike | HostTensor | DeviceTensor,
  name: string,
  temporaries: DeviceTensor[],
): HostTensor | DeviceTensor {
  if (value instanceof HostTensor || value instanceof DeviceTensor) return value;
  if (!isOrtTensor(value)) {
    refuse(`the feed "${name}"`, "a tensor with a type, dims and data", value);
  }
  const dtype = value.type as DType;
  const isOnGpu = value.location === "gpu-buffer";
  const cache = onDemand(value)?.cache;
  const own = isOnGpu ? remotes.get(value)?.tensor : cache?.lease.block.isInEngine && cache;
  if (own && hasShape(value, own.shape)) return own;
  if (!isOnGpu) return tensor(value.data as Elements, value.dims, dtype);
  const wrapped = DeviceTensor.fromGpuBuffer(value.gpuBuffer as never, {
    dtype,
    shape: value.dims,
  });
  temporaries.push(wrapped);
  return wrapped;
}

/** An output of Heddle's as onnxruntime-web would give it. */
export function fromOutput(value: HostTensor | DeviceTensor): Tensor {
  return value instanceof DeviceTensor
    ? new Tensor(value)
    : new Tensor(value.dtype, value.data, value.shape);
}
