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

/**
 * A compiled model that is ready to run. Compiling takes time, so create one session and use it for
 * many runs.
 *
 * @example
 * ```ts
 * const session = await Session.create("model.onnx");
 * const { y } = await session.run({ x: tensor([[1, 2, 3]]) });
 * console.log(y.shape, y.as("float32").data);
 * session.dispose();
 * ```
 */
export class Session extends Resource {
  /** The name, dtype and shape of each input. */
  readonly inputs: readonly ValueSpec[];
  /** The name, dtype and shape of each output. */
  readonly outputs: readonly ValueSpec[];
  /** The key-value pairs that the model's author stored in the file (ONNX's `metadata_props`). */
  readonly metadata: Readonly<Record<string, string>>;
  /**
   * The device that the session runs on. With `device: "auto"`, this is the one that was chosen.
   */
  readonly device: "cpu" | "webgpu";
  /** The `GPUDevice` that the session runs on, or `null` on the CPU. */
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
   * Loads and compiles an ONNX model, or compiles a {@link Graph}.
   *
   * A session that is made from a file takes less memory, since it keeps only the packed weights.
   * One that is made from a `Graph` can also be fed, and asked for, any named value inside the
   * graph.
   *
   * @param model A URL, a path in Node, the bytes of a file, a `Blob`, a `Response`, or a `Graph`.
   * @example
   * ```ts
   * const session = await Session.create("model.onnx", {
   *   device: "auto",
   *   onProgress: ({ loaded, total }) => console.log(`${loaded} of ${total} bytes`),
   * });
   * ```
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
   * Runs the model, and resolves to its outputs by name. The feeds are copied before this returns,
   * so you may reuse their arrays. Overlapping runs are queued.
   *
   * Outputs are typed as tensors. Pass `Outputs` if some are not: a sequence is an array, a map is
   * a `Map`, an empty optional is `null`, and an output in `keepOnDevice` is a
   * {@link DeviceTensor}.
   *
   * @example
   * ```ts
   * const session = await Session.create("model.onnx");
   * const { logits } = await session.run({ input_ids: tensor([[101n, 2023n, 102n]]) });
   * const rows = logits.as("float32").toArray(2);
   * ```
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

  /**
   * Runs the model like {@link run}, but synchronously. It works only on the CPU, outside a worker
   * session, and while no other run is queued.
   */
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
   * Runs the graph without optimising it, and returns every intermediate value by name. The session
   * must have been made from a `Graph`. State and variables do not change.
   */
  async inspect(feeds: Feeds): Promise<Map<string, Tensor>> {
    const run = this.#liveRunner().prepare(feeds);
    return this.#queue.add(() => this.#runner.inspect(run));
  }

  /**
   * Runs the model once, and times each step. State and variables do not change. The first run on
   * new shapes also allocates memory, so call `run` once before you measure.
   *
   * @example
   * ```ts
   * const session = await Session.create("model.onnx");
   * const feeds = { x: randn([1, 3, 224, 224]) };
   * await session.run(feeds);
   * const { steps } = await session.profile(feeds);
   * for (const { op, ms } of steps) console.log(op, ms);
   * ```
   */
  async profile(feeds: Feeds): Promise<Profile> {
    const run = this.#liveRunner().prepare(feeds);
    return this.#queue.add(() => this.#runner.profile(run));
  }

  /**
   * Resets the inputs that are `state`: to the tensors in `initial`, or to zeros for those that it
   * leaves out. Runs that are already queued finish first.
   */
  reset(initial: Feeds = {}): void {
    this.#queue.addLast(this.#liveRunner().prepareReset(initial));
  }

  /**
   * Makes a second session that shares the weights and has its own copy of the state. Runs that are
   * already queued finish first.
   */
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
