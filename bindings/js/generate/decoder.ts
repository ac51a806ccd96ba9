// Decoders as users see them.

import { callUser, checkInteger, checkOptions, checkSignal } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { unlessAborted } from "../base/schedule.js";
import { Resource } from "../engine/owned.js";
import type { Graph } from "../graph/graph.js";
import { holdFailures, type Source } from "../io/bytes.js";
import type { LoadOptions } from "../io/download.js";
import { CREATE_OPTIONS, sortOptions, withGraph, workerSupport } from "../session/creating.js";
import type { Feeds } from "../session/feed.js";
import { Tensor } from "../tensor/tensor.js";
import type { DecoderStats, Driver, Loop, Outcome, Request, Task } from "./driver.js";
import { LocalDriver, type Part } from "./local.js";
import {
  type DecoderOptions,
  GENERATE_OPTIONS,
  type GenerateOptions,
  LOGITS_OPTIONS,
  type LogitsOptions,
  requestOf,
} from "./options.js";

const DECODER_OPTIONS = ["encoder", "maxLength", ...CREATE_OPTIONS] as const;

/** The stats of a call that has finished no step. */
function statsBefore(promptTokens: number): DecoderStats {
  return { promptTokens, reusedTokens: 0, newTokens: 0, promptMs: 0, decodeMs: 0 };
}

/** The options for the decoder's files, and for the encoder's, whose progress goes on from theirs. */
function loadingInTurn(loading: LoadOptions): [decoder: LoadOptions, encoder: LoadOptions] {
  const { dims: _, ...encoder } = loading;
  const { onProgress } = loading;
  if (typeof onProgress !== "function") return [loading, encoder];
  let before = 0;
  return [
    {
      ...loading,
      onProgress(progress) {
        before = progress.loaded;
        onProgress(progress);
      },
    },
    {
      ...encoder,
      onProgress: ({ loaded, total }) =>
        onProgress({ loaded: before + loaded, total: total && before + total }),
    },
  ];
}

/** Calls the option `process`, and reports a rejection as it does an exception. */
async function callProcess(call: () => unknown): Promise<void> {
  try {
    await call();
  } catch (cause) {
    callUser("process", () => {
      throw cause;
    });
  }
}

/**
 * Generates tokens with a language model that was exported to ONNX, and manages its key/value
 * cache.
 *
 * Each call takes the whole sequence so far. The decoder reuses the longest prefix that it has
 * already processed, so a new turn, an edit and a retry need no other call.
 *
 * @example
 * ```ts
 * const decoder = await Decoder.create("model.onnx");
 * const promptIds = [1, 4093, 198];
 * for await (const id of decoder.generate(promptIds, { maxTokens: 200, stop: [2] })) {
 *   console.log(id);
 * }
 * ```
 */
export class Decoder extends Resource {
  /** The device that the decoder runs on. */
  readonly device: "cpu" | "webgpu";
  readonly #driver: Driver;
  #stats = statsBefore(0);

  private constructor(driver: unknown) {
    super();
    this.#driver = driver as Driver;
    if (typeof this.#driver?.begin !== "function") {
      throw new HeddleError("invalid-argument", "a Decoder comes from `await Decoder.create()`");
    }
    this.device = this.#driver.device;
  }

  /**
   * Loads and compiles a decoder. It finds the model's cache, mask and position inputs by itself.
   */
  static async create(model: Graph | Source, options: DecoderOptions = {}): Promise<Decoder> {
    const {
      encoder,
      maxLength = Number.MAX_SAFE_INTEGER,
      ...others
    } = checkOptions("Decoder.create", options, DECODER_OPTIONS);
    if (encoder !== undefined) holdFailures(encoder);
    const { compiling, worker, loading: given } = sortOptions(model, others);
    checkInteger("maxLength", maxLength, 1);
    const [loading, encoderLoading] = loadingInTurn(given);
    const { signal } = loading;
    if (worker) {
      const { createInWorker } = await workerSupport(() => import("./remote.js"), signal);
      return new Decoder(
        await createInWorker(
          [model, loading],
          encoder === undefined ? undefined : [encoder, encoderLoading],
          compiling,
          maxLength,
        ),
      );
    }
    const driver = await withGraph(model, compiling, loading, (...modelPart) => {
      const compile = (...encoderPart: Part | []) =>
        LocalDriver.compile(modelPart, encoderPart, compiling, maxLength, signal);
      return encoder === undefined
        ? compile()
        : withGraph(encoder, compiling, encoderLoading, compile);
    });
    return new Decoder(driver);
  }

  /** The token counts and timings of the last call of `generate` or `logits`. */
  get stats(): DecoderStats {
    return this.#stats;
  }

  /**
   * Continues `ids`, which is the whole sequence so far. It yields each new token id, but not the
   * one that stops it. A token is computed only when the loop asks for it, so `break` stops the
   * work.
   */
  async *generate(
    ids: ArrayLike<number>,
    options: GenerateOptions = {},
  ): AsyncGenerator<number, void, undefined> {
    const { encode = {}, process, signal } = checkOptions("generate", options, GENERATE_OPTIONS);
    checkSignal(signal);
    const request = requestOf(ids, options);
    const sequence = [...request.ids];
    const loop = this.#begin(request, encode);
    try {
      if (request.maxTokens === 0) await this.#step(loop, "check", signal);
      for (let count = 0; count < request.maxTokens; count++) {
        const scores = process && (await this.#step(loop, "scores", signal)).scores;
        if (scores) {
          const processing = callProcess(() => process(scores, [...sequence]));
          await unlessAborted(processing, signal);
        }
        const { token = -1 } = await this.#step(loop, scores ?? "token", signal);
        if (token < 0) return;
        sequence.push(token);
        yield token;
      }
    } finally {
      loop.dispose();
    }
  }

  /** Returns the logits of the token that would follow `ids`, with the shape `[vocabulary]`. */
  async logits(ids: ArrayLike<number>, options: LogitsOptions = {}): Promise<Tensor<"float32">> {
    const { encode = {}, signal } = checkOptions("logits", options, LOGITS_OPTIONS);
    checkSignal(signal);
    const loop = this.#begin(requestOf(ids, {}), encode);
    try {
      const scores = (await this.#step(loop, "scores", signal)).scores!;
      return new Tensor("float32", [scores.length], scores);
    } finally {
      loop.dispose();
    }
  }

  /**
   * Forgets the tokens that it has processed, and frees the cache. Work that is already queued
   * finishes first.
   */
  reset(): void {
    this.#driver.reset();
  }

  /** Makes a second decoder that shares the weights and has its own copy of the cache. */
  async fork(): Promise<Decoder> {
    return new Decoder(await this.#driver.fork());
  }

  /** Frees the decoder. Work that is already queued finishes first. */
  dispose(): void {
    this.#driver.dispose();
  }

  #begin(request: Request, encode: Feeds): Loop {
    this.#stats = statsBefore(request.ids.length);
    return this.#driver.begin(request, encode);
  }

  async #step(loop: Loop, task: Task, signal: AbortSignal | undefined): Promise<Outcome> {
    checkSignal(signal);
    const outcome = await loop.step(task, signal);
    this.#stats = outcome.stats;
    return outcome;
  }
}
