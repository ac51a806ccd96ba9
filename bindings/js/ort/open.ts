// Turns onnxruntime-web's options into a Session of Heddle's.

import { HeddleError } from "../base/error.js";
import type { GpuDevice } from "../engine/gpu.js";
import { holdFailures, type Source } from "../io/bytes.js";
import { sortOptions, withGraph } from "../session/creating.js";
import type { SessionOptions } from "../session/options.js";
import { Session } from "../session/session.js";
import { Caches } from "./caches.js";
import { env, publishDevice, start } from "./env.js";
import type { Tensor } from "./tensor.js";

/** An execution provider with its options. */
interface Provider {
  /** `"webgpu"` is the GPU, and any other name is the CPU. */
  readonly name: string;
  /** For "webgpu", the `GPUDevice` to use. */
  readonly device?: GpuDevice;
  readonly [ignored: string]: unknown;
}

/**
 * The options of `InferenceSession.create`. Those that only tune ONNX Runtime are accepted, and
 * ignored.
 */
export interface CreateOptions {
  /**
   * The devices to try, in order of preference. `"webgpu"` is the GPU, and any other name is the
   * CPU.
   */
  executionProviders?: readonly (string | Provider)[];
  /**
   * The model's external weight files. Each is a URL or path that is also its name in the model, or
   * a name with its data.
   */
  externalData?: readonly (string | { readonly path: string; readonly data: Source })[];
  /**
   * Fixed sizes for named dimensions. They show in the metadata and are enforced, but do not make
   * runs faster.
   */
  freeDimensionOverrides?: Readonly<Record<string, number>>;
  /** `"disabled"` runs the nodes without optimising them. The other levels are all the same. */
  graphOptimizationLevel?: "disabled" | "basic" | "extended" | "layout" | "all";
  /**
   * `"gpu-buffer"` keeps outputs on the GPU, if the session runs there. Give one location for all
   * the outputs, or one for each by name.
   */
  preferredOutputLocation?: Tensor.DataLocation | Readonly<Record<string, Tensor.DataLocation>>;
  [ignored: string]: unknown;
}

/** A session, and the caches that it lends, if it does. */
export interface Opened {
  readonly session: Session;
  readonly caches?: Caches;
}

async function openLending(source: Source, options: SessionOptions): Promise<Opened> {
  const { compiling, loading } = sortOptions(source, options);
  const session = await withGraph(source, compiling, loading, (graph, consume) =>
    Session.compile(graph, consume, { ...compiling, lendsCaches: true }),
  );
  return { session, caches: new Caches(session.outputs) };
}

/** The devices to try. Providers that Heddle lacks are passed over, or else stand for the CPU. */
function devicesOf(providers: readonly Provider[]): ("cpu" | "webgpu")[] {
  const names = providers.map(({ name }) => name);
  const first = names.find((name) => ["webgpu", "wasm", "cpu"].includes(name));
  if (first !== "webgpu") return ["cpu"];
  return names.every((name) => name === first) ? [first] : [first, "cpu"];
}

export async function openSession(source: Source, options: CreateOptions): Promise<Opened> {
  const providers = (options.executionProviders ?? []).map(
    (each): Provider => (typeof each === "string" ? { name: each } : each),
  );
  const files = (options.externalData ?? []).map((file) =>
    typeof file === "string" ? [file, file] : [file.path, file.data],
  );
  holdFailures(source, ...files.flat());
  await start(providers.find(({ name }) => name === "webgpu")?.device);
  const create = async (device: "cpu" | "webgpu") => {
    const settings = {
      device,
      optimize: options.graphOptimizationLevel !== "disabled",
      worker: Boolean(env.wasm.proxy),
      externalData: Object.fromEntries(files),
    };
    // `data` cannot wait for a GPU or a worker, so their outputs are read when the run ends.
    return device === "cpu" && !settings.worker
      ? openLending(source, settings)
      : { session: await Session.create(source, settings) };
  };

  const [preferred = "cpu", fallback] = devicesOf(providers);
  const opened = await create(preferred).catch((error) => {
    const isUnavailable = error instanceof HeddleError && error.code === "device-unavailable";
    if (fallback && isUnavailable) return create(fallback);
    throw error;
  });
  publishDevice(opened.session.gpuDevice);
  return opened;
}
