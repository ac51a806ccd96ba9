// What a Decoder asks of the engine, which is either this thread's or the worker's.

import type { Feeds } from "../session/feed.js";

/** The token counts and timings of a decoder's last call, so far. */
export interface DecoderStats {
  /** The number of ids that the call was given, including the reused ones. */
  readonly promptTokens: number;
  /** How many of those were in the cache already, and were not processed again. */
  readonly reusedTokens: number;
  /** The number of tokens that the call has yielded. */
  readonly newTokens: number;
  /** The milliseconds until the first token, which include the prompt and any encoder. */
  readonly promptMs: number;
  /** The milliseconds spent on the later tokens, not counting your own code between them. */
  readonly decodeMs: number;
}

/**
 * A prompt and its options, as bindings/embind/decoder.cpp reads them.
 * @internal
 */
export interface Request {
  ids: number[];
  maxTokens: number;
  stop: number[][];
  bias: [id: number, added: number][];
  repetitionPenalty: number;
  temperature: number;
  topK: number;
  topP: number;
  minP: number;
  seed: number;
}

/**
 * What a step does: checks the request and no more; finds the next token; finds the scores that it
 * would be picked from; or picks it from such scores.
 * @internal
 */
export type Task = "check" | "token" | "scores" | Float32Array;

/**
 * What a step gives.
 * @internal
 */
export interface Outcome {
  /** It is -1 for the token that stops the loop. */
  token?: number;
  scores?: Float32Array;
  stats: DecoderStats;
}

/**
 * The work on one request.
 * @internal
 */
export interface Loop {
  /** Steps take turns with the driver's other calls, in the order that they were made. */
  step(task: Task, signal: AbortSignal | undefined): Promise<Outcome>;
  dispose(): void;
}

/**
 * A decoder in an engine.
 * @internal
 */
export interface Driver {
  readonly device: "cpu" | "webgpu";
  /** Reads the encoder's feeds now. The engine checks the request at the first step. */
  begin(request: Request, encode: Feeds): Loop;
  reset(): void;
  fork(): Promise<Driver>;
  dispose(): void;
}
