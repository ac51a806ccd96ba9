// Drives a decoder in this thread's engine.

import { checkSignal } from "../base/check.js";
import { nextSlice, Queue, unlessAborted } from "../base/schedule.js";
import { takeTurn, whenFetched } from "../engine/gpu.js";
import type { Handle } from "../engine/native.js";
import { failDisposed, Owned } from "../engine/owned.js";
import { Parcel } from "../engine/parcel.js";
import type { Graph } from "../graph/graph.js";
import { finishCompiling, gpuFor } from "../session/creating.js";
import type { Feeds } from "../session/feed.js";
import type { CompileOptions } from "../session/options.js";
import { GPU_TURN_MILLISECONDS, pack } from "../session/runner.js";
import type { Gpu } from "../webgpu/gpu.js";
import type { Driver, Loop, Outcome, Request, Task } from "./driver.js";

/** A graph, and whether its weights may be taken from it. */
export type Part = [graph: Graph, consume: boolean];

type Generation = Owned<Handle<"Generation">>;

/** A decoder in the engine, and the order in which calls reach it. */
export class LocalDriver implements Driver {
  readonly device: "cpu" | "webgpu";
  readonly #decoder: Owned<Handle<"Decoder">>;
  readonly #gpu: Gpu | undefined;
  readonly #queue = new Queue();
  #isDisposed = false;

  private constructor(handle: Handle<"Decoder">, gpu: Gpu | undefined) {
    this.#decoder = new Owned(handle, "Decoder");
    this.#gpu = gpu;
    this.device = gpu ? "webgpu" : "cpu";
  }

  static async compile(
    [model, consume]: Part,
    [encoder, consumeEncoder = false]: Part | [],
    { device, optimize, precision }: CompileOptions,
    maxLength: number,
    signal: AbortSignal | undefined,
  ): Promise<LocalDriver> {
    const gpu = device === "cpu" ? undefined : await gpuFor(device, model, encoder ?? model);
    const { native, handle } = model.owned;
    const compilation = new Owned(
      native.decoderCompile(
        handle,
        consume,
        encoder?.owned.handle,
        consumeEncoder,
        optimize,
        precision === "fast",
        maxLength,
        gpu?.handle,
      ),
      "Decoder",
    );
    const resume = (milliseconds: number) => {
      const compiled = native.decoderCompileResume(compilation.handle, milliseconds);
      return compiled && new LocalDriver(compiled, gpu);
    };
    return finishCompiling(compilation, resume, gpu, signal);
  }

  begin(request: Request, encode: Feeds): Loop {
    this.#expectAlive();
    const feeds = new Parcel("Decoder");
    feeds.gpu = this.#gpu;
    const names = feeds.complete(() => pack(encode, feeds, "feed"));
    let generation: Generation | undefined;
    const create = async () => {
      await feeds.pending;
      return whenFetched(() => {
        const { native, handle } = this.#decoder;
        const created = native.generationCreate(handle, request, names, feeds.handle);
        generation = new Owned(created, "Decoder");
        feeds.dispose();
        return generation;
      });
    };
    return {
      step: (task, signal) => {
        this.#expectAlive();
        const work = async () => this.#step(generation ?? (await create()), task, signal);
        return this.#queue.add(work, signal);
      },
      dispose() {
        feeds.dispose();
        generation?.dispose();
      },
    };
  }

  reset(): void {
    this.#expectAlive();
    this.#queue.addLast(() => this.#decoder.native.decoderReset(this.#decoder.handle));
  }

  async fork(): Promise<LocalDriver> {
    this.#expectAlive();
    const decoder = this.#decoder;
    return this.#queue.add(
      () => new LocalDriver(decoder.native.decoderFork(decoder.handle), this.#gpu),
    );
  }

  dispose(): void {
    this.#isDisposed = true;
    this.#queue.addLast(() => this.#decoder.dispose());
  }

  #expectAlive(): void {
    if (this.#isDisposed || !this.#decoder.isAlive) failDisposed("Decoder");
  }

  async #step(generation: Generation, task: Task, signal?: AbortSignal): Promise<Outcome> {
    checkSignal(signal);
    if (task === "token" || task === "scores")
      await this.#read(generation, task === "scores", signal);
    const { native, handle } = generation;
    const outcome: Omit<Outcome, "stats"> = {};
    if (task === "scores") {
      outcome.scores = native.generationScores(handle).slice();
    } else if (task !== "check") {
      if (task !== "token") native.generationScores(handle).set(task);
      outcome.token = native.generationPick(handle, this.#decoder.handle);
    }
    return { ...outcome, stats: native.generationStats(handle) };
  }

  /** Reads the sequence in slices even without a signal, so that a page can show each token. */
  async #read(generation: Generation, showsScores: boolean, signal?: AbortSignal): Promise<void> {
    const decoder = this.#decoder;
    const resume = (milliseconds: number) =>
      decoder.native.generationResume(generation.handle, decoder.handle, milliseconds);
    // Waiting for a GPU lets the event loop in anyway, and a short turn would only add waits.
    const nextTurn = () => (this.#gpu && !signal ? GPU_TURN_MILLISECONDS : nextSlice());
    try {
      this.#gpu?.expectUsable();
      let milliseconds = await nextTurn();
      await whenFetched(() =>
        decoder.native.generationStart(generation.handle, decoder.handle, showsScores),
      );
      for (; ; milliseconds = await nextTurn()) {
        checkSignal(signal);
        const turn = Promise.resolve(takeTurn(() => resume(milliseconds)));
        if (await unlessAborted(turn, signal)) return;
      }
    } catch (error) {
      if (decoder.isAlive) decoder.native.decoderAbandon(decoder.handle);
      throw error;
    }
  }
}
