// The half of a load that needs no engine: its options, and its files.

import { checkInteger, checkOptions, checkRecord, checkSignal, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type Bytes, host } from "../base/host.js";
import {
  holdFailures,
  isRequest,
  isResponse,
  Loader,
  labelOf,
  locationOf,
  type Progress,
  type Source,
} from "./bytes.js";
import { DEFAULT_CACHE } from "./cache.js";
import { endOfGraph } from "./formats.js";
import { originalLocation } from "./redirects.js";

/** The options for loading a model from a file. */
export interface LoadOptions {
  /**
   * The model's external weight files, by the names that the model gives them. A file that is not
   * listed is looked for beside the model.
   */
  externalData?: Readonly<Record<string, Source>>;
  /**
   * Fixes named dimensions of the inputs, as in `{ batch: 1 }`. With `null`, the dimensions of that
   * name take any size, and no longer have to be equal.
   */
  dims?: Readonly<Record<string, number | null>>;
  /**
   * Keeps the files that are downloaded in the browser's Cache API, and reads them from there the next
   * time, offline too. A string names the cache, and `true` means `"heddle"`. The server is not asked
   * about a kept file again: `caches.delete(name)` deletes it. Without that API, this has no effect.
   *
   * @example
   * const session = await Session.create("https://example.com/model.onnx", { cache: true });
   */
  cache?: boolean | string;
  /** Called as the files arrive, from the network or from the cache. */
  onProgress?: (progress: Progress) => void;
  /** Cancels the load. With a signal, the load yields to the event loop about every 50 ms. */
  signal?: AbortSignal;
}

/** The keys of {@link LoadOptions}. */
export const LOAD_OPTIONS = ["externalData", "dims", "cache", "onProgress", "signal"] as const;

/** How the engine is told to free a dimension. */
const ANY_SIZE = -1;

function failToFind(name: string, advice: string): never {
  throw new HeddleError("load-failed", `the model keeps weights in the file "${name}": ${advice}`);
}

/**
 * Where an external file is if it lies beside the model. The reader has made sure that its name is
 * relative and never climbs; encoding keeps it a path, whatever else it might spell in a URL.
 */
function besideModel(model: Source, name: string): Source {
  const location = locationOf(model);
  const path = location === undefined ? undefined : host.files?.pathOf(location);
  if (path !== undefined) return host.files!.beside(path, name);
  if (location === undefined || /^(data|blob):/i.test(String(location))) {
    failToFind(name, "pass it in externalData");
  }
  // A Request resolves a relative URL just as fetch does.
  const url = new URL(name.split("/").map(encodeURIComponent).join("/"), new Request(location).url);
  if (!isRequest(model)) return url;
  const { headers, credentials, mode, cache, redirect, referrerPolicy } = model;
  return new Request(url, { headers, credentials, mode, cache, redirect, referrerPolicy });
}

/** An open file of a model, and what messages call it. */
export interface ModelFile {
  label: string;
  bytes: Bytes;
}

/** The `dims` option, as the engine takes it. */
export type Sizes = [name: string, size: number][];

/** The files of one model. Close the loader after. */
export class Download {
  readonly loader: Loader;
  readonly signal: AbortSignal | undefined;
  readonly sizes: Sizes;
  #source: Source;
  #original: string | undefined;
  readonly #supplied = new Map<string, Source>();

  constructor(source: Source, options: LoadOptions) {
    const {
      externalData = {},
      dims = {},
      cache = false,
      onProgress,
      signal,
    } = checkOptions("loadOnnx", options, LOAD_OPTIONS);
    this.sizes = Object.entries(checkRecord("dims", dims)).map(([name, size]) => [
      name,
      size === null ? ANY_SIZE : checkInteger(`the dimension "${name}"`, size, 0),
    ]);
    for (const [name, file] of Object.entries(checkRecord("externalData", externalData))) {
      this.#supplied.set(name.replace(/^(\.\/)+/, ""), file);
    }
    if (onProgress && typeof onProgress !== "function")
      refuse("onProgress", "a function", onProgress);
    checkSignal(signal);
    const cacheName = cache === true ? DEFAULT_CACHE : cache;
    if (cacheName !== false && (typeof cacheName !== "string" || cacheName === "")) {
      refuse("cache", "true, false or a name", cache);
    }
    this.loader = new Loader(signal, onProgress, cacheName || undefined);
    this.signal = signal;
    holdFailures(...this.#supplied.values());
    this.#source = source;
  }

  /** The model's URL or path, if it has one, for messages. */
  get location(): string {
    return labelOf(this.#source, "");
  }

  async openModel(): Promise<ModelFile> {
    if (this.#source instanceof Promise) {
      this.#source = await this.loader.request(this.#source, "the model");
    }
    const label = this.location || "the model";
    return { label, bytes: await this.loader.open(this.#source, label, endOfGraph) };
  }

  /** Opens the model's external files, one after another. After the last, the download is complete. */
  async *openExternal(names: readonly string[]): AsyncGenerator<ModelFile> {
    for (const name of names) {
      const source = this.#supplied.get(name) ?? besideModel(await this.#firstSource(name), name);
      const label = `the external data "${name}"`;
      yield { label, bytes: await this.loader.open(source, label) };
    }
    await this.loader.kept?.complete();
  }

  /**
   * Awaits the engine's reading of the files. Those that it rejects leave the cache, or else one bad
   * answer from a server would fail every later load.
   */
  async judge<T>(reading: Promise<T>): Promise<T> {
    try {
      return await reading;
    } catch (error) {
      if (error instanceof HeddleError && error.code === "invalid-model")
        await this.loader.kept?.forget();
      throw error;
    }
  }

  /** The model's source as it was before any redirect. `name` is for an error. */
  async #firstSource(name: string): Promise<Source> {
    const source = this.#source;
    if (!isResponse(source) || !source.redirected) return source;
    const signal = this.loader.transferSignal();
    this.#original ??= await originalLocation(source, signal);
    signal.throwIfAborted();
    const advice =
      "its Response was redirected from a URL that cannot be found out, so " +
      "pass the model's URL or a Request instead, or name the file in externalData";
    return this.#original ?? failToFind(name, advice);
  }
}
