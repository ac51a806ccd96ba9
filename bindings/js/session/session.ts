// Sessions as users see them: how one is made, and the order in which its calls take effect.

import { checkChoice, checkFlag, checkOptions, checkSignal, messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { host } from "../base/host.js";
import { inSlices, Queue, unlessAborted } from "../base/schedule.js";
import { acquireGpu, type GpuDevice, gpus, mayUseGpu, takeTurn } from "../engine/gpu.js";
import { init } from "../engine/init.js";
import type { Handle } from "../engine/native.js";
import { failDisposed, Owned, Resource } from "../engine/owned.js";
import { Graph } from "../graph/graph.js";
import { holdFailures, type Source } from "../io/bytes.js";
import { LOAD_OPTIONS } from "../io/download.js";
import { withModel } from "../io/load.js";
import type { ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Gpu } from "../webgpu/gpu.js";
import type { Feeds } from "./feed.js";
import {
  type CompileOptions,
  type RunOptions,
  type SessionOptions,
  stateLinks,
} from "./options.js";
import type { Profile } from "./profile.js";
import { Runner } from "./runner.js";

const SESSION_OPTIONS = [
  "device",
  "optimize",
  "precision",
  "state",
  "worker",
  ...LOAD_OPTIONS,
] as const;

/** A hardware GPU, if there is one and the graph is large enough to gain from it. */
async function worthwhileGpu({ owned }: Graph): Promise<Gpu | undefined> {
  if (!owned.native.graphGainsFromGpu(owned.handle)) return undefined;
  return acquireGpu(true).catch(() => undefined);
}

/** The public members of a session, which one that runs in the worker has too. */
interface SessionMembers extends Omit<Session, "fork"> {
  fork(): Promise<SessionMembers>;
}

/** The page's half of `worker: true`, which is fetched on first use. */
async function workerSupport() {
  if (!host.startSessionWorker && typeof Worker !== "function") {
    throw new HeddleError("unsupported", "worker: this context cannot start workers");
  }
  return import("../worker/create.js").catch((cause) => {
    const message = `could not load the code for worker: true: ${messageOf(cause)}`;
    throw new HeddleError("load-failed", message, { cause });
  });
}

/** A compiled graph, with the memory that it runs in and the state that it carries. */
export class Session extends Resource {
  readonly inputs: readonly ValueSpec[];
  readonly outputs: readonly ValueSpec[];
  /** The model's `metadata_props`. */
  readonly metadata: Readonly<Record<string, string>>;
  /** Where it runs. */
  readonly device: "cpu" | "webgpu";
  /** The WebGPU device that it runs on; `null` on the CPU. */
  readonly gpuDevice: GpuDevice | null;
  readonly #runner: Runner;
  readonly #queue = new Queue();
  #isDisposed = false;

  private constructor(
    handle: Handle<"Session">,
    model: Pick<Graph, "inputs" | "outputs" | "metadata">,
    gpu: Gpu | undefined,
  ) {
    super();
    if (typeof handle?.delete !== "function") {
      throw new HeddleError("invalid-argument", "a Session comes from `await Session.create()`");
    }
    this.#runner = new Runner(handle, gpu, model.inputs);
    this.device = gpu ? "webgpu" : "cpu";
    this.gpuDevice = gpu?.device ?? null;
    this.inputs = model.inputs;
    this.outputs = model.outputs;
    this.metadata = model.metadata;
  }

  /**
   * Compiles a graph, or loads and compiles a model. A session of a `Graph` can be fed and asked
   * for any named value. One of a source keeps only packed weights, which takes less memory, and
   * serves the declared inputs and outputs.
   */
  static async create(model: Graph | Source, options: SessionOptions = {}): Promise<Session> {
    const {
      device = "cpu",
      optimize = true,
      precision = "exact",
      state = {},
      worker = false,
      ...loading
    } = checkOptions("Session.create", options, SESSION_OPTIONS);
    checkChoice("device", device, ["cpu", "webgpu", "auto"]);
    checkChoice("precision", precision, ["exact", "fast"]);
    checkFlag("worker", worker);
    checkFlag("optimize", optimize);
    const { signal } = loading;
    checkSignal(signal);
    holdFailures(model, ...Object.values(loading.externalData ?? {}));

    const isShared = model instanceof Graph;
    if (isShared && loading.dims) {
      const message = "dims applies while a model is loaded: pass it to loadOnnx";
      throw new HeddleError("invalid-argument", message);
    }
    const compiling = { device, optimize, precision, state };
    if (worker) {
      const { createInWorker, WorkerSession } = await unlessAborted(workerSupport(), signal);
      // This makes `instanceof Session` true of it, and the type below checks its members.
      Object.setPrototypeOf(WorkerSession.prototype, Session.prototype);
      const session: SessionMembers = await createInWorker(model, compiling, loading);
      return session as Session;
    }
    // A missing GPU is reported before a large model is downloaded.
    if (device === "webgpu")
      await unlessAborted(
        init().then(() => acquireGpu()),
        signal,
      );
    if (isShared) return Session.compile(model, false, compiling, signal);
    // A GPU takes its weights from the files piece by piece, so they need not fit the heap.
    return withModel(model, loading, mayUseGpu(device), (graph) =>
      Session.compile(graph, true, compiling, signal).finally(() => graph.dispose()),
    );
  }

  /**
   * If `consume` is set, the session takes the graph's weights, and the graph can then only be disposed.
   * @internal
   */
  static async compile(
    graph: Graph,
    consume: boolean,
    { device, optimize, precision, state }: CompileOptions,
    signal?: AbortSignal,
  ): Promise<Session> {
    const links = stateLinks(graph, state);
    const gpu =
      device === "cpu"
        ? undefined
        : await (device === "auto" ? worthwhileGpu(graph) : acquireGpu());
    const { native, handle } = graph.owned;
    const compilation = new Owned(
      native.compilationCreate(handle, consume, optimize, precision === "fast", links, gpu?.handle),
      "Session",
    );
    let session: Session | undefined;
    const resume = (milliseconds: number) => {
      const compiled = native.compilationResume(compilation.handle, milliseconds);
      if (compiled) session = new Session(compiled, graph, gpu);
      return session ?? null;
    };
    try {
      return await inSlices(gpu ? (time) => takeTurn(() => resume(time)) : resume, signal);
    } catch (error) {
      session?.dispose();
      throw error;
    } finally {
      compilation.dispose();
    }
  }

  /**
   * Runs the graph, and gives its outputs by name. The feeds are read before this returns, and runs
   * that overlap take turns. Outputs are tensors unless `Outputs` says otherwise: an array for a
   * sequence, a `Map` for a map, `null` for an empty optional, or a `DeviceTensor` for one in `keepOnDevice`.
   */
  async run<Outputs = Record<string, Tensor>>(
    feeds: Feeds,
    options?: RunOptions,
  ): Promise<Outputs> {
    const signal = options?.signal;
    checkSignal(signal);
    const runner = this.#liveRunner();
    const run = runner.prepare(feeds, options);
    const task = () =>
      signal || gpus.backend ? runner.runInTurns(run, signal) : runner.runAtOnce(run);
    return this.#queue.add(task, signal) as Promise<Outputs>;
  }

  /** The same as {@link run} on the CPU, without leaving the present task. No run may be queued. */
  runSync<Outputs = Record<string, Tensor>>(feeds: Feeds, options?: RunOptions): Outputs {
    const runner = this.#liveRunner();
    if (runner.gpu) throw new HeddleError("unsupported", "runSync cannot wait for a GPU: use run");
    if (!this.#queue.isEmpty) {
      const message = "runSync cannot overtake the session's queued runs: await them first";
      throw new HeddleError("invalid-argument", message);
    }
    checkSignal(options?.signal);
    return this.#queue.runNow(() => runner.runAtOnce(runner.prepare(feeds, options))) as Outputs;
  }

  /**
   * Every value of the graph by name, computed as the nodes were written. It needs a session of a
   * `Graph`. No assignment is made, and the state stays as it was.
   */
  async inspect(feeds: Feeds): Promise<Map<string, Tensor>> {
    const run = this.#liveRunner().prepare(feeds);
    return this.#queue.add(() => this.#runner.inspect(run));
  }

  /**
   * Times each step of one run. The first run on new shapes also pays for its memory, so run once
   * before. No assignment is made, and the state stays as it was.
   */
  async profile(feeds: Feeds): Promise<Profile> {
    const run = this.#liveRunner().prepare(feeds);
    return this.#queue.add(() => this.#runner.profile(run));
  }

  /**
   * Starts the state again: from `initial`, and from zeros for the inputs that it leaves out. It
   * takes effect after the runs that are queued.
   */
  reset(initial: Feeds = {}): void {
    this.#afterQueue(this.#liveRunner().prepareReset(initial));
  }

  /** A session with the same weights and a copy of the state, as the queued runs leave it. */
  async fork(): Promise<Session> {
    const runner = this.#liveRunner();
    return this.#queue.add(
      () => new Session(runner.native.sessionFork(runner.handle), this, runner.gpu),
    );
  }

  /** Frees the session. Runs that are already queued finish first. */
  dispose(): void {
    this.#isDisposed = true;
    this.#afterQueue(() => this.#runner.dispose());
  }

  /** The runner for a new call. This fails after `dispose`, while queued calls still use the runner. */
  #liveRunner(): Runner {
    return this.#isDisposed || !this.#runner.isAlive ? failDisposed("Session") : this.#runner;
  }

  #afterQueue(task: () => void): void {
    if (this.#queue.isEmpty) task();
    // Only a crashed engine makes these tasks fail, and every later call reports that.
    else this.#queue.add(task).catch(() => {});
  }
}
