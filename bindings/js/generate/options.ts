// What can be asked of a decoder. The checks here are on types; the engine checks the ranges.

import { checkArray, checkInteger, checkRecord, refuse } from "../base/check.js";
import type { Graph } from "../graph/graph.js";
import type { Source } from "../io/bytes.js";
import type { Feeds } from "../session/feed.js";
import type { SessionOptions } from "../session/options.js";
import type { Request } from "./driver.js";

/** How to make a decoder. It has a session's options, and works out `state` by itself. */
export interface DecoderOptions extends Omit<SessionOptions, "state"> {
  /** The encoder of a model such as Whisper or T5. The options for loading apply to it too, except `dims`. */
  encoder?: Graph | Source;
  /** The longest sequence, prompt included. By default, the model's positions are the only limit. */
  maxLength?: number;
}

/** How to compute logits. */
export interface LogitsOptions {
  /** The encoder's feeds. Feeds that equal the last ones are not encoded again. */
  encode?: Feeds;
  /** Stops the work when it is aborted, in the middle of a prompt too. */
  signal?: AbortSignal;
}

/** How to generate. The options from `bias` to `minP` act in this order, as in transformers. */
export interface GenerateOptions extends LogitsOptions {
  /** The most tokens to yield. The default is 256. */
  maxTokens?: number;
  /** The loop ends at a token that is one of these ids, or that completes one of these arrays. */
  stop?: readonly (number | ArrayLike<number>)[];
  /** Numbers to add to the logits of some ids. `-Infinity` forbids a token. */
  bias?: Readonly<Record<number, number>>;
  /** Above 1, makes each id that is already in the sequence less likely. */
  repetitionPenalty?: number;
  /** May change the logits in place. `ids` is the sequence so far. A promise is awaited. */
  process?: (logits: Float32Array, ids: readonly number[]) => unknown;
  /** Divides the logits. At 0, the default, the largest wins, and the options below have no effect. */
  temperature?: number;
  /** Keeps this many of the likeliest tokens. 0, the default, keeps all. */
  topK?: number;
  /** Keeps the fewest likely tokens that have this much probability together. */
  topP?: number;
  /** Keeps the tokens that are at least this likely, relative to the likeliest. */
  minP?: number;
  /** An integer that makes the draws repeatable. By default they differ from call to call. */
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
