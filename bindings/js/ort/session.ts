// onnxruntime-web's InferenceSession, over a Session of Heddle's.

import { checkInteger, checkRecord, refuse, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type Source, unreadable } from "../io/bytes.js";
import { DeviceTensor } from "../session/device-tensor.js";
import type { Session } from "../session/session.js";
import type { DType, NumericData } from "../tensor/dtype.js";
import { holdsMaps, type ValueMap } from "../tensor/maps.js";
import type { ValueSpec } from "../tensor/spec.js";
import { type Tensor as HostTensor, tensor } from "../tensor/tensor.js";
import type { Caches } from "./caches.js";
import { type CreateOptions, type Opened, openSession } from "./open.js";
import { fromOutput, type Tensor, type TensorLike, toFeed } from "./tensor.js";

/** The types that onnxruntime-web keeps under this name. */
export declare namespace InferenceSession {
  /** The options of `InferenceSession.create`. */
  type SessionOptions = CreateOptions;
  /** An execution provider: its name, or an object with its name and options. */
  type ExecutionProviderConfig = NonNullable<CreateOptions["executionProviders"]>[number];
  /** The options of `run`. They are accepted for compatibility, and ignored. */
  type RunOptions = Readonly<Record<string, unknown>>;
  /**
   * The inputs by name. Unlike onnxruntime-web, this also takes the tensors of `heddle`, and a
   * `Map` for an input that is a map.
   */
  type FeedsType = Readonly<Record<string, TensorLike | HostTensor | DeviceTensor | ValueMap>>;
  /**
   * The outputs to compute: a list of names, or an object with `null` or a CPU tensor to fill for
   * each.
   */
  type FetchesType = readonly string[] | Readonly<Record<string, TensorLike | null>>;
  /** Tensors by name. */
  type OnnxValueMapType = Readonly<Record<string, Tensor>>;
  /** What `run` resolves to: the outputs by name. */
  type ReturnType = OnnxValueMapType;
  /** Describes an input or output that is a tensor. */
  interface TensorValueMetadata {
    /** The name of the input or output. */
    readonly name: string;
    /** Tells this apart from `NonTensorValueMetadata`. */
    readonly isTensor: true;
    /** The element type. */
    readonly type: DType;
    /** The size or name of each dimension. A name is empty if the model gives none. */
    readonly shape: readonly (number | string)[];
  }
  /** Describes an input or output that is a sequence, a map or an optional. */
  interface NonTensorValueMetadata {
    /** The name of the input or output. */
    readonly name: string;
    /** Tells this apart from `TensorValueMetadata`. */
    readonly isTensor: false;
  }
  /** Describes an input or output. Check `isTensor` to see which kind it is. */
  type ValueMetadata = TensorValueMetadata | NonTensorValueMetadata;
}

/** Sizes by the names of dimensions. */
type Sizes = ReadonlyMap<string, number>;

function checkOverrides(input: ValueSpec, shape: readonly number[], overrides: Sizes): void {
  for (const [axis, dim] of input.shape?.entries() ?? []) {
    const fixed = typeof dim === "string" ? overrides.get(dim) : undefined;
    if (fixed === undefined || fixed === (shape[axis] ?? fixed)) continue;
    const found = `axis ${axis} of the input "${input.name}" has the size ${shape[axis]}`;
    throw new HeddleError("shape-mismatch", `${found}, but "${dim}" is fixed at ${fixed}`);
  }
}

function metadataOf(spec: ValueSpec, sizes: Sizes): InferenceSession.ValueMetadata {
  const { name, dtype, shape } = spec;
  if (spec.sequence || spec.optional || spec.key) return { name, isTensor: false };
  const dims = (shape ?? []).map((dim) => (typeof dim === "string" ? sizes.get(dim) : dim) ?? dim);
  return { name, isTensor: true, type: dtype, shape: dims.map((dim) => dim ?? "") };
}

/** Copies an output into the tensor that the caller has supplied for it. */
function fill(target: TensorLike, output: HostTensor, name: string): TensorLike {
  const given = `${target.type}${show(target.dims)}`;
  const wanted = `${output.dtype}${show(output.shape)}`;
  if (given !== wanted) {
    throw new HeddleError("shape-mismatch", `the output "${name}" is ${wanted}, not ${given}`);
  }
  if (target.location === "gpu-buffer") {
    const advice = 'ask for it with preferredOutputLocation: "gpu-buffer"';
    throw new HeddleError("unsupported", `the output "${name}" cannot fill a GPUBuffer: ${advice}`);
  }
  if (Array.isArray(output.data)) {
    Object.assign(target.data as string[], output.data);
    return target;
  }
  const { data } = tensor(target.data as NumericData, target.dims, output.dtype);
  (data as Float32Array).set(output.data as Float32Array);
  return target;
}

function rangeOf(buffer: ArrayBuffer, byteOffset: number, byteLength?: number): Uint8Array {
  try {
    return new Uint8Array(buffer, byteOffset, byteLength);
  } catch (error) {
    throw unreadable(error, "that range of the model's buffer");
  }
}

/**
 * A model that is ready to run, with the API of onnxruntime-web's `InferenceSession`.
 *
 * @example
 * ```ts
 * const session = await InferenceSession.create("model.onnx");
 * const { y } = await session.run({ x: new Tensor("float32", [1, 2, 3], [1, 3]) });
 * console.log(y.dims, y.data);
 * ```
 */
export class InferenceSession {
  /** The names of the model's inputs. */
  readonly inputNames: readonly string[];
  /** The names of the model's outputs. */
  readonly outputNames: readonly string[];
  /** The name, type and shape of each input. */
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  /** The name, type and shape of each output. */
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly #overrides: Sizes;
  /** The outputs that stay where they are computed: on the GPU, or else as caches in the engine. */
  readonly #kept: readonly string[];
  readonly #caches: Caches | undefined;
  readonly #mapOutputs: ReadonlySet<string>;
  readonly #session: Session;

  private constructor({ session, caches }: Opened, options: CreateOptions) {
    const { inputs, outputs } = session;
    this.#session = session;
    this.#mapOutputs = new Set(outputs.filter(({ key }) => key).map(({ name }) => name));
    this.#overrides = new Map(Object.entries(options.freeDimensionOverrides ?? {}));
    this.inputNames = inputs.map(({ name }) => name);
    this.outputNames = outputs.map(({ name }) => name);
    this.inputMetadata = inputs.map((spec) => metadataOf(spec, this.#overrides));
    this.outputMetadata = outputs.map((spec) => metadataOf(spec, this.#overrides));

    const places = options.preferredOutputLocation;
    const isKept = (name: string) =>
      (typeof places === "string" ? places : places?.[name]) === "gpu-buffer";
    this.#kept = session.gpuDevice ? this.outputNames.filter(isKept) : (caches?.names ?? []);
    this.#caches = caches;

    // A reactive store, such as Vue's, calls these on a Proxy, which has no private fields.
    this.run = this.run.bind(this);
    this.release = this.release.bind(this);
  }

  /** Loads a model from its URL or its bytes, or in Node from its path. */
  static create(model: Source, options?: CreateOptions): Promise<InferenceSession>;
  /** Loads a model from a range of bytes in a buffer. */
  static create(
    buffer: ArrayBufferLike,
    byteOffset: number,
    byteLength?: number,
    options?: CreateOptions,
  ): Promise<InferenceSession>;
  static async create(
    model: Source,
    second?: CreateOptions | number,
    byteLength?: number,
    last?: CreateOptions,
  ): Promise<InferenceSession> {
    const isRange = typeof second === "number";
    const source = isRange ? rangeOf(model as ArrayBuffer, second, byteLength) : model;
    const options = { ...checkRecord("the options", (isRange ? last : second) ?? {}) };
    for (const [name, size] of Object.entries(options.freeDimensionOverrides ?? {})) {
      checkInteger(`the dimension "${name}"`, size, 0);
    }
    return new InferenceSession(await openSession(source, options), options);
  }

  /** Runs the model, and resolves to all its outputs by name. */
  run(
    feeds: InferenceSession.FeedsType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  /** Runs the model, and resolves to the outputs that `fetches` names. */
  run(
    feeds: InferenceSession.FeedsType,
    fetches: InferenceSession.FetchesType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
  async run(feeds: InferenceSession.FeedsType, second: object = {}): Promise<object> {
    const fetches = this.#fetchesOf(second);
    const temporaries: DeviceTensor[] = [];
    try {
      const fed = Object.entries(checkRecord("the feeds", feeds))
        .filter(([, value]) => value !== undefined)
        .map(
          ([name, value]) =>
            [name, holdsMaps(value) ? value : toFeed(value, name, temporaries)] as const,
        );
      const inputs = Object.fromEntries(fed);
      for (const input of this.#overrides.size > 0 ? this.#session.inputs : []) {
        const feed = inputs[input.name];
        if (feed && !holdsMaps(feed)) checkOverrides(input, feed.shape, this.#overrides);
      }

      const outputs = await this.#session.run<Record<string, HostTensor | DeviceTensor>>(inputs, {
        outputs: [...fetches.keys()],
        keepOnDevice: this.#kept.filter((name) => fetches.get(name) === null),
      });
      this.#caches?.adopt(outputs, Object.values(inputs));
      const present = (name: string, target: TensorLike | null) => {
        const output = outputs[name];
        if (this.#mapOutputs.has(name)) return output;
        if (!output || Array.isArray(output)) {
          throw new HeddleError("unsupported", `the output "${name}" is no tensor: use "heddle"`);
        }
        return target && !(output instanceof DeviceTensor)
          ? fill(target, output, name)
          : fromOutput(output);
      };
      return Object.fromEntries(
        Array.from(fetches, ([name, target]) => [name, present(name, target)]),
      );
    } finally {
      for (const temporary of temporaries) temporary.dispose();
    }
  }

  /** Frees the model, once the runs that have started are finished. Its outputs stay valid. */
  async release(): Promise<void> {
    this.#session.dispose();
    this.#caches?.close();
  }

  /** Does nothing. To profile a model, use `profile` on a `Session` of `heddle`. */
  startProfiling(): void {}
  /** Does nothing, like `startProfiling`. */
  endProfiling(): void {}

  /** An object that names no output is the options. */
  #fetchesOf(second: object): Map<string, TensorLike | null> {
    if (Array.isArray(second)) {
      if (second.length === 0) refuse("fetches", "at least one name", second);
      return new Map(second.map((name) => [name, null]));
    }
    const named = Object.entries(checkRecord("fetches or options", second)).filter(
      ([name, value]) => this.outputNames.includes(name) && typeof value === "object",
    );
    return new Map(named.length > 0 ? named : this.outputNames.map((name) => [name, null]));
  }
}
