// The steps that making a session and making a decoder have in common.

import { checkChoice, checkFlag, checkSignal, messageOf, refuse } from "../base/check.js";
import { checkDevice } from "../base/device.js";
import { HeddleError } from "../base/error.js";
import { host } from "../base/host.js";
import { inSlices, unlessAborted } from "../base/schedule.js";
import { acquireGpu, mayUseGpu, takeTurn } from "../engine/gpu.js";
import { init } from "../engine/init.js";
import { Graph } from "../graph/graph.js";
import { holdFailures, type Source } from "../io/bytes.js";
import { LOAD_OPTIONS, type LoadOptions } from "../io/download.js";
import { withModel } from "../io/load.js";
import type { Gpu } from "../webgpu/gpu.js";
import type { CompileOptions, SessionOptions } from "./options.js";

/** The options that both take. */
export const CREATE_OPTIONS = [
  "device",
  "optimize",
  "precision",
  "worker",
  ...LOAD_OPTIONS,
] as const;

/** Checks the options for a model, fills in the defaults, and sorts them by the step they are for. */
export function sortOptions(model: Graph | Source, options: SessionOptions) {
  const {
    device = "cpu",
    optimize = true,
    precision = "exact",
    state = {},
    worker = false,
    ...loading
  } = options;
  checkDevice(device);
  checkChoice("precision", precision, ["exact", "fast"]);
  checkFlag("worker", worker);
  checkFlag("optimize", optimize);
  checkSignal(loading.signal);
  holdFailures(model, ...Object.values(loading.externalData ?? {}));
  // A graph of a second copy of Heddle would otherwise be refused as no source.
  if (!(model instanceof Graph) && "nodeCount" in Object(model))
    refuse("the model", "a Graph", model);
  if (model instanceof Graph && loading.dims) {
    const message = "dims applies while a model is loaded: pass it to loadOnnx";
    throw new HeddleError("invalid-argument", message);
  }
  const compiling: CompileOptions = { device, optimize, precision, state };
  return { compiling, worker, loading };
}

/** Fetches the page's half of `worker: true` on first use. */
export async function workerSupport<T>(load: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!host.startSessionWorker && typeof Worker !== "function") {
    throw new HeddleError("unsupported", "worker: this context cannot start workers");
  }
  const loading = load().catch((cause) => {
    const message = `could not load the code for worker: true: ${messageOf(cause)}`;
    throw new HeddleError("load-failed", message, { cause });
  });
  return unlessAborted(loading, signal);
}

/** Hands `use` the model's graph. One that was loaded for it is its to consume. */
export async function withGraph<T>(
  model: Graph | Source,
  { device }: CompileOptions,
  loading: LoadOptions,
  use: (graph: Graph, consume: boolean) => Promise<T>,
): Promise<T> {
  // A missing GPU is reported before a large model is downloaded.
  if (device === "webgpu") {
    await unlessAborted(
      init().then(() => acquireGpu()),
      loading.signal,
    );
  }
  if (model instanceof Graph) return use(model, false);
  // A GPU takes its weights from the files piece by piece, so they need not fit the heap.
  return withModel(model, loading, mayUseGpu(device), (graph) =>
    use(graph, true).finally(() => graph.dispose()),
  );
}

/** For "auto", a hardware GPU, if there is one and a graph is large enough to gain from it. */
export async function gpuFor(
  device: "webgpu" | "auto",
  ...graphs: Graph[]
): Promise<Gpu | undefined> {
  if (device === "webgpu") return acquireGpu();
  if (!graphs.some(({ owned }) => owned.native.graphGainsFromGpu(owned.handle))) return undefined;
  return acquireGpu(true).catch(() => undefined);
}

/** Calls `resume` until it gives what was compiled, and then disposes of the compilation. */
export async function finishCompiling<T extends { dispose(): void }>(
  compilation: { dispose(): void },
  resume: (milliseconds: number) => T | null,
  gpu: Gpu | undefined,
  signal: AbortSignal | undefined,
): Promise<T> {
  let result = null as T | null;
  const advance = (milliseconds: number) => {
    result = resume(milliseconds);
    return result;
  };
  try {
    return await inSlices(gpu ? (time) => takeTurn(() => advance(time)) : advance, signal);
  } catch (error) {
    // The GPU may fail in the turn that made it.
    result?.dispose();
    throw error;
  } finally {
    compilation.dispose();
  }
}
