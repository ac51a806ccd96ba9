// Tensors that stay where a session computed them, and buffers that the user has on a GPU.

import { checkOptions, refuse, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { acquireGpu, type GpuBuffer } from "../engine/gpu.js";
import { init } from "../engine/init.js";
import { failDisposed, Resource } from "../engine/owned.js";
import { ADD_TO, Parcel } from "../engine/parcel.js";
import { type DType, dtypeInfo } from "../tensor/dtype.js";
import { checkShape, sizeOf, type Tensor } from "../tensor/tensor.js";

/** `GPUBufferUsage.COPY_SRC | GPUBufferUsage.STORAGE`, which are no globals in Node. */
const READABLE = 0x84;

function bytesOf(dtype: DType, shape: readonly number[]): number {
  return Math.ceil((sizeOf(shape) * dtypeInfo(dtype).bits) / 8);
}

/**
 * A tensor that stays where a session computed it: in a GPU buffer, or in the engine's memory on
 * the CPU. Ask for one with `keepOnDevice`.
 *
 * Any session can be fed it, without a copy if it runs on the same device. It stays valid after its
 * session is disposed, and needs a `dispose` of its own.
 *
 * @example
 * ```ts
 * const encoder = await Session.create("encoder.onnx", { device: "webgpu" });
 * const head = await Session.create("head.onnx", { device: "webgpu" });
 * const { features } = await encoder.run<{ features: DeviceTensor }>(
 *   { x: randn([1, 8]) },
 *   { keepOnDevice: ["features"] },
 * );
 * const { y } = await head.run({ features });
 * features.dispose();
 * ```
 */
export class DeviceTensor<out D extends DType = DType> extends Resource {
  /** The element type. */
  readonly dtype: D;
  /** The size of each dimension. */
  readonly shape: readonly number[];
  /**
   * The `GPUBuffer` that holds the elements from offset 0, laid out as in a `Tensor`, or `null` on
   * the CPU. Heddle owns an output's buffer: do not write to it, or use it after `dispose`.
   */
  readonly gpuBuffer: GpuBuffer | null;
  /** Holds the elements. It is absent if the tensor wraps the user's own buffer. */
  readonly #parcel: Parcel | undefined;
  #isDisposed = false;

  /** Do not call this: get a device tensor from `keepOnDevice` or {@link fromGpuBuffer}. */
  constructor(internal: never);
  /** @internal */
  constructor(dtype: D, shape: readonly number[], buffer: GpuBuffer | null, parcel?: Parcel);
  constructor(dtype: D, shape?: readonly number[], buffer?: GpuBuffer | null, parcel?: Parcel) {
    super();
    if (!shape || buffer === undefined) {
      const message = "a DeviceTensor comes from keepOnDevice or DeviceTensor.fromGpuBuffer";
      throw new HeddleError("invalid-argument", message);
    }
    this.dtype = dtype;
    this.shape = Object.freeze(shape);
    this.gpuBuffer = buffer;
    this.#parcel = parcel;
  }

  /**
   * Wraps your own `GPUBuffer` so that it can be fed. The buffer must belong to the session's
   * `gpuDevice`, and have the usage `STORAGE` or `COPY_SRC`. You still own it, and each run reads
   * its contents at the time that `run` is called.
   */
  static fromGpuBuffer<D extends DType>(
    buffer: GpuBuffer,
    spec: { dtype: D; shape: readonly number[] },
  ): DeviceTensor<D> {
    const { dtype, shape: given } = checkOptions("fromGpuBuffer", spec, ["dtype", "shape"]);
    const shape = checkShape(given);
    const bytes = bytesOf(dtype, shape);
    if (dtype === "string") refuse("the dtype of a GPUBuffer", "numeric", dtype);
    if (!(buffer?.usage & READABLE)) {
      refuse("the buffer", "a GPUBuffer with the usage STORAGE or COPY_SRC", buffer);
    }
    if (buffer.size < Math.ceil(bytes / 4) * 4) {
      const message = `${dtype}${show(shape)} takes ${bytes} bytes, rounded up to a multiple of 4, but the buffer has ${buffer.size}`;
      throw new HeddleError("invalid-argument", message);
    }
    return new DeviceTensor(dtype, shape, buffer);
  }

  /**
   * The parcel of an output that was kept in this thread.
   * @internal
   */
  static parcelOf(tensor: DeviceTensor): Parcel {
    return tensor.#parcel!;
  }

  /** @internal */
  [ADD_TO](parcel: Parcel): void {
    if (this.#isDisposed) failDisposed("DeviceTensor");
    if (this.#parcel) parcel.share(this.#parcel, 0);
    else parcel.addBuffer(this.dtype, this.shape, this.gpuBuffer!, bytesOf(this.dtype, this.shape));
  }

  /** Copies the elements into an ordinary {@link Tensor}. */
  async read(): Promise<Tensor<D>> {
    const gpu = this.#parcel ? undefined : await init().then(() => acquireGpu());
    if (this.#parcel?.isAlive === false) failDisposed("DeviceTensor");
    const parcel = new Parcel("DeviceTensor");
    try {
      parcel.gpu = gpu;
      this[ADD_TO](parcel);
      if (parcel.pending) await parcel.pending;
      return (await parcel.fetch(0)) as Tensor<D>;
    } finally {
      parcel.dispose();
    }
  }

  /** Frees the tensor. A buffer that was given to `fromGpuBuffer` is not destroyed. */
  dispose(): void {
    this.#isDisposed = true;
    this.#parcel?.dispose();
  }
}
