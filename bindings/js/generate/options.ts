// What can be asked of a decoder. The checks here are on types; the engine checks the ranges.

import { checkArray, checkInteger, checkRecord, refuse } from "../base/check.js";
import type { Graph } from "../graph/graph.js";
import type { Source } from "../io/bytes.js";
import type { Feeds } from "../session/feed.js";
import type { SessionOptions } from "../session/options.js";
import type { Request } from "./driver.js";

/** The options of `Decoder.create`. They include a session's options, except `state`. */
export interface DecoderOptions extends Omit<SessionOptions, "state"> {
  /**
   * The encoder of an encoder-decoder model, such as Whisper or T5. The loading options apply to it
   * too, except `dims`.
   */
  encoder?: Graph | Source;
  /**
   * The most tokens in a sequence, including the prompt. By default the only limit is the model's
   * own.
   */
  maxLength?: number;
}

/** The options of a decoder's `logits`. */
export interface LogitsOptions {
  /** The inputs of the encoder. It does not run again if they equal those of the last call. */
  encode?: Feeds;
  /** Cancels the work, even in the middle of a prompt. */
  signal?: AbortSignal;
}

/**
 * The options of a decoder's `generate`. The sampling options mean what they do in Hugging Face's
 * transformers, and apply in this order: `bias`, `repetitionPenalty`, `process`, `temperature`,
 * `topK`, `topP`, `minP`.
 */
export interface GenerateOptions extends LogitsOptions {
  /** The most tokens to yield. The default is 256. */
  maxTokens?: number;
  /**
   * Ends generation at a token that is one of these ids, or that completes one of these sequences
   * of ids.
   */
  stop?: readonly (number | ArrayLike<number>)[];
  /** Numbers to add to the logits of some ids. `-Infinity` forbids a token. */
  bias?: Readonly<Record<number, number>>;
  /**
   * A value above 1 makes the ids that are already in the sequence less likely. The default is 1.
   */
  repetitionPenalty?: number;
  /**
   * Called before each token is sampled, and may change the logits in place. `ids` is the sequence
   * so far. If it returns a promise, generation waits for it.
   */
  process?: (logits: Float32Array, ids: readonly number[]) => unknown;
  /**
   * Divides the logits before sampling. At 0, the default, the likeliest token always wins, and
   * `topK`, `topP`, `minP` and `seed` have no effect.
   */
  temperature?: number;
  /** Samples only from this many of the likeliest tokens. The default, 0, keeps them all. */
  topK?: number;
  /**
   * Samples only from the likeliest tokens whose probabilities add up to this. The default is 1.
   */
  topP?: number;
  /**
   * Samples only from the tokens whose probability is at least this share of the likeliest one's.
   * The default is 0.
   */
  minP?: number;
  /** An integer that makes sampling repeatable. Without it, each call samples differently. */
  seed?: number;
}

/** @internal */
export const LOGITS_OPTIONS = ["encode", "signal"] as const;

/** @internal */
export const GENERATE_OPTIONS = [
  "maxTokens",
  "stop",
  "bias",
  "repetitionPenalty",
  "process",
  "temperature",
  "topK",
  "topP",
  "minP",
  "seed",
  ...LOGITS_OPTIONS,
] as const;

function checkNumber(what: string, value: unknown): number {
  return typeof value === "number" ? value : refuse(what, "a number", value);
}

function checkIds(what: string, ids: ArrayLike<number>): number[] {
  if (!Array.isArray(ids) && !ArrayBuffer.isView(ids)) refuse(what, "an array of ids", ids);
  return Array.from(ids as ArrayLike<unknown>, (id) =>
    typeof id === "bigint"
      ? refuse(`each id in ${what}`, "a plain number", `${id}n`)
      : checkInteger(`each id in ${what}`, id),
  );
}

/** @internal */
export function requestOf(ids: ArrayLike<number>, options: GenerateOptions): Request {
  const { maxTokens = 256, stop = [], bias = {}, repetitionPenalty = 1, process } = options;
  const { temperature = 0, topK = 0, topP = 1, minP = 0 } = options;
  const { seed = Math.floor(Math.random() * 2 ** 53) } = options;
  if (process !== undefined && typeof process !== "function")
    refuse("process", "a function", process);
  return {
    ids: checkIds("the prompt", ids),
    maxTokens: checkInteger("maxTokens", maxTokens, 0),
    stop: Array.from(checkArray("stop", stop), (ending) =>
      checkIds("stop", typeof ending === "object" ? ending : [ending]),
    ),
    bias: Object.entries(checkRecord("bias", bias)).map(([id, added]) => [
      checkInteger("each key of bias", /^-?\d+$/.test(id) ? Number(id) : id),
      checkNumber("each bias", added),
    ]),
    repetitionPenalty: checkNumber("repetitionPenalty", repetitionPenalty),
    temperature: checkNumber("temperature", temperature),
    topK: checkInteger("topK", topK, 0),
    topP: checkNumber("topP", topP),
    minP: checkNumber("minP", minP),
    seed: checkInteger("seed", seed),
  };
}
