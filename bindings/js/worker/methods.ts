// What a page can ask of the worker. link.ts sends these calls, and server.ts carries them out.

import type { InitOptions } from "../engine/init.js";
import type { Outcome, Request, Task } from "../generate/driver.js";
import type { Graph } from "../graph/graph.js";
import type { Sizes } from "../io/download.js";
import type { CompileOptions, RunOptions } from "../session/options.js";
import type { ProfileStep } from "../session/profile.js";
import type { BareDatum, Key, SentFeed, SentFile } from "./messages.js";

/** Feeds by name. */
export type SentFeeds = [name: string, feed: SentFeed][];

/** Results by name. */
type SentResults = [name: string, datum: BareDatum][];

/** The load that has read a graph, and whether its weights may be taken from it. */
export type SentPart = [load: Key, consume: boolean];

/** What a decoder's loop begins with. */
export interface Beginning {
  request: Request;
  feeds: SentFeeds;
}

/** The worker's methods. `key` names the object that a method makes or works on. */
export interface Methods {
  /** Starts the engine. `binary` is the page's compiled binary, or the URL of each packaged one. */
  start(options: InitOptions, binary: WebAssembly.Module | Record<string, string>): Promise<void>;
  /** Fails if the worker has no GPU. */
  expectGpu(): Promise<void>;
  /** Begins to load a model, and gives the names of its external files. */
  open(key: Key, file: SentFile, location: string): Promise<string[]>;
  /**
   * Reads the model's graph. `operators` names the page's custom operators. `device` is that of the
   * session which will consume the graph, or "cpu" if none will.
   */
  read(
    key: Key,
    files: SentFile[],
    sizes: Sizes,
    operators: string[],
    device: CompileOptions["device"],
  ): Promise<Pick<Graph, "inputs" | "outputs" | "metadata">>;
  /** Makes a session of the graph that `load` has read, and gives the device that was chosen. */
  compile(
    key: Key,
    load: Key,
    consume: boolean,
    options: CompileOptions,
  ): Promise<"cpu" | "webgpu">;
  /** Releasing `call` aborts the run. `kept` has a key for each of `keepOnDevice`. */
  run(
    key: Key,
    feeds: SentFeeds,
    options: RunOptions,
    call: Key,
    kept: Key[],
  ): Promise<SentResults>;
  inspect(key: Key, feeds: SentFeeds): Promise<SentResults>;
  profile(key: Key, feeds: SentFeeds): Promise<readonly ProfileStep[]>;
  /** The page does not wait for this, so the session's next call reports a failure. */
  reset(key: Key, initial: SentFeeds): void;
  /** Of a session or of a decoder. */
  fork(key: Key, original: Key): Promise<void>;
  readTensor(key: Key): Promise<BareDatum>;
  /** Makes a decoder, and gives the device that was chosen. */
  compileDecoder(
    key: Key,
    model: SentPart,
    encoder: SentPart | undefined,
    options: CompileOptions,
    maxLength: number,
  ): Promise<"cpu" | "webgpu">;
  /** One step of a loop, which the first step makes. Releasing the loop aborts its step. */
  stepDecoder(loop: Key, key: Key, task: Task, beginning: Beginning | undefined): Promise<Outcome>;
  resetDecoder(key: Key): void;
  /** Disposes of an object, even one that is still being made. */
  release(key: Key): void;
}
