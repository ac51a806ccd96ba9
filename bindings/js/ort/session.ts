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
  type SessionOptions = CreateOptions;
  type ExecutionProviderConfig = NonNullable<CreateOptions["executionProviders"]>[number];
  /** All are ignored. */
  type RunOptions = Readonly<Record<string, unknown>>;
  /** The inputs by name. Unlike onnxruntime-web, this also takes the tensors of `heddle`, and a `Map` for an input that is a map. */
  type FeedsType = Readonly<Record<string, TensorLike | HostTensor | DeviceTensor | ValueMap>>;
  /** Names of outputs; or for each, `null` or a tensor on the CPU to fill. */
  type FetchesType = readonly string[] | Readonly<Record<string, TensorLike | null>>;
  type OnnxValueMapType = Readonly<Record<string, Tensor>>;
  type ReturnType = OnnxValueMapType;
  /** A dimension is a size or a name, which is empty if the model gives none. */
  interface TensorValueMetadata {
    readonly name: string;
    readonly isTensor: true;
    readonly type: DType;
    readonly shape: readonly (number | string)[];
  }
  interface NonTensorValueMetadata {
    readonly name: string;
    readonly isTensor: false;
  }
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

/** A model that is ready to run. */
export class InferenceSession {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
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

  /** Runs the model, and gives all its outputs, or those in `fetches`. */
  run(
    feeds: InferenceSession.FeedsType,
    options?: InferenceSession.RunOptions,
  ): Promise<InferenceSession.ReturnType>;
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

  /** Frees the model, after the runs that have begun. Its outputs stay valid. */
  async release(): Promise<void> {
    this.#session.dispose();
    this.#caches?.close();
  }

  /** Does nothing. Heddle's own `Session` has `profile`. */
  startProfiling(): void {}
  /** Does nothing. */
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
