// The half of a load that needs no engine: its options, and its files.

import { type Bytes, isResponse, Loader, labelOf, locationOf, type Source } from "./bytes.js";
import { checkInteger, checkOptions, checkRecord, checkSignal, refuse } from "./check.js";
import { HeddleError } from "./error.js";
import { endOfGraph } from "./formats.js";
import { host } from "./host.js";
import type { LoadOptions } from "./load.js";

/** The keys of {@link LoadOptions}. */
export const LOAD_OPTIONS = ["externalData", "dims", "onProgress", "signal"] as const;

/** How the engine is told to free a dimension. */
const ANY_SIZE = -1;

/**
 * Where an external file is if it lies beside the model. The reader has made sure that its name is
 * relative and never climbs; encoding keeps it a path, whatever else it might spell in a URL.
 */
function besideModel(model: Source, name: string): Source {
  const location = locationOf(model);
  const path = location === undefined ? undefined : host.files?.pathOf(location);
  if (path !== undefined) return host.files!.beside(path, name);
  if (location === undefined || /^(data|blob):/i.test(String(location))) {
    const message = `the model keeps weights in the file "${name}": pass it in externalData`;
    throw new HeddleError("load-failed", message);
  }
  // A Request resolves a relative URL just as fetch does.
  return new URL(name.split("/").map(encodeURIComponent).join("/"), new Request(location).url);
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
  /** The model's URL or path, if it has one, for messages. */
  readonly location: string;
  readonly #source: Source;
  readonly #supplied = new Map<string, Source>();

  constructor(source: Source, options: LoadOptions) {
    const {
      externalData = {},
      dims = {},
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
    this.loader = new Loader(signal, onProgress);
    this.signal = signal;
    this.location = labelOf(source, "");
    this.#source = source;
  }

  async openModel(): Promise<ModelFile> {
    const label = this.location || "the model";
    return { label, bytes: await this.loader.open(this.#source, label, endOfGraph) };
  }

  async openExternal(name: string): Promise<ModelFile> {
    const source = this.#supplied.get(name) ?? besideModel(this.#source, name);
    const label = `the external data "${name}"`;
    try {
      return { label, bytes: await this.loader.open(source, label) };
    } catch (error) {
      throw this.#supplied.has(name) ? error : this.#withAdviceOnRedirects(error);
    }
  }

  /** A response knows only its last URL. A hub redirects each file to a place of its own. */
  #withAdviceOnRedirects(error: unknown): unknown {
    const isRedirected = isResponse(this.#source) && this.#source.redirected;
    if (!isRedirected || !(error instanceof HeddleError) || error.code !== "load-failed")
      return error;
    const advice =
      "the model's Response was redirected, and does not tell from where: " +
      "pass the model's URL instead of the Response, or name the file in externalData";
    return new HeddleError("load-failed", `${error.message}; ${advice}`, { cause: error.cause });
  }
}
