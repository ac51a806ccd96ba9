// Sessions as users see them: how one is made, and the order in which its calls take effect.

import { checkOptions, checkSignal } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { Queue } from "../base/schedule.js";
import { type GpuDevice, gpus } from "../engine/gpu.js";
import type { Handle } from "../engine/native.js";
import { failDisposed, Owned, Resource } from "../engine/owned.js";
import type { Graph } from "../graph/graph.js";
import type { Source } from "../io/bytes.js";
import type { ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import type { Gpu } from "../webgpu/gpu.js";
import {
  CREATE_OPTIONS,
  finishCompiling,
  gpuFor,
  sortOptions,
  withGraph,
  workerSupport,
} from "./creating.js";
import type { Feeds } from "./feed.js";
import {
  type CompileOptions,
  type RunOptions,
  type SessionOptions,
  stateLinks,
} from "./options.js";
import type { Profile } from "./profile.js";
import { Runner } from "./runner.js";

const SESSION_OPTIONS = [...CREATE_OPTIONS, "state"] as const;

/** The public members of a session, which one that runs in the worker has too. */
interface SessionMembers extends Omit<Session, "fork"> {
  fork(): Promise<SessionMembers>;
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
    checkOptions("Session.create", options, SESSION_OPTIONS);
    const { compiling, worker, loading } = sortOptions(model, options);
    if (worker) {
      const load = () => import("../worker/create.js");
      const { createInWorker, WorkerSession } = await workerSupport(load, loading.signal);
      // This makes `instanceof Session` true of it, and the type below checks its members.
      Object.setPrototypeOf(WorkerSession.prototype, Session.prototype);
      const session: SessionMembers = await createInWorker(model, compiling, loading);
      return session as Session;
    }
    return withGraph(model, compiling, loading, (graph, consume) =>
      Session.compile(graph, consume, compiling, loading.signal),
    );
  }

  /**
   * If `consume` is set, the session takes the graph's weights, and the graph can then only be disposed.
   * @internal
   */
  static async compile(
    graph: Graph,
    consume: boolean,
    { device, optimize, precision, state, lendsCaches }: CompileOptions,
    signal?: AbortSignal,
  ): Promise<Session> {
    const links = lendsCaches ? null : stateLinks(graph, state);
    const gpu = device === "cpu" ? undefined : await gpuFor(device, graph);
    const { native, handle } = graph.owned;
    const compilation = new Owned(
      native.compilationCreate(handle, consume, optimize, precision === "fast", links, gpu?.handle),
      "Session",
    );
    const resume = (milliseconds: number) => {
      const compiled = native.compilationResume(compilation.handle, milliseconds);
      return compiled && new Session(compiled, graph, gpu);
    };
    return finishCompiling(compilation, resume, gpu, signal);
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
    this.#queue.addLast(this.#liveRunner().prepareReset(initial));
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
    this.#queue.addLast(() => this.#runner.dispose());
  }

  /** The runner for a new call. This fails after `dispose`, while queued calls still use the runner. */
  #liveRunner(): Runner {
    return this.#isDisposed || !this.#runner.isAlive ? failDisposed("Session") : this.#runner;
  }
}
