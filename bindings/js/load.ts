// Loading ONNX models.

import {
  type Bytes,
  Loader,
  labelOf,
  locationOf,
  type Progress,
  type Source,
  unreadable,
} from "./bytes.js";
import { checkInteger, checkOptions, checkRecord, checkSignal, refuse } from "./check.js";
import { engine } from "./engine.js";
import { HeddleError } from "./error.js";
import { Graph } from "./graph.js";
import { preparingHeap } from "./heap.js";
import { host } from "./host.js";
import { init } from "./init.js";
import type { Handle, NativeSource } from "./native.js";
import { Owned } from "./owned.js";
import { allowAbort, unlessAborted } from "./schedule.js";

/** How to load a model. */
export interface LoadOptions {
  /** Files of weights, by the names that the model gives them. Others are found beside the model. */
  externalData?: Readonly<Record<string, Source>>;
  /**
   * Sizes for named dimensions of the inputs. `null` lets each dimension of that name have any size,
   * for a model that gives one name to sizes that differ.
   */
  dims?: Readonly<Record<string, number | null>>;
  onProgress?: (progress: Progress) => void;
  signal?: AbortSignal;
}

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

/** The half of a load that needs no engine: its options, and its files. Close the loader after. */
export class Download {
  readonly loader: Loader;
  readonly signal: AbortSignal | undefined;
  readonly sizes: Sizes;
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
    this.#source = source;
  }

  openModel(): Promise<ModelFile> {
    return this.#open(this.#source, labelOf(this.#source, "the model"));
  }

  openExternal(name: string): Promise<ModelFile> {
    const source = this.#supplied.get(name) ?? besideModel(this.#source, name);
    return this.#open(source, `the external data "${name}"`);
  }

  async #open(source: Source, label: string): Promise<ModelFile> {
    return { label, bytes: await this.loader.open(source, label) };
  }
}

function forEngine({ label, bytes }: ModelFile): NativeSource {
  const read = engine().callback((target: Uint8Array, offset: number) => {
    try {
      bytes.read(target, offset);
    } catch (error) {
      throw unreadable(error, label);
    }
  });
  return { size: bytes.size, read };
}

/** Calls the reader, and adds the file's location, if it has one, to what it says about the model. */
function reading<T>(location: string, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof HeddleError) || error.code === "load-failed" || !location) throw error;
    throw new HeddleError(error.code, `${location}: ${error.message}`, { cause: error.cause });
  }
}

/** All of a model but its weights. Its file has to stay open for as long as this is used. */
export class Model extends Owned<Handle<"Model">> {
  readonly #location: string;

  constructor(file: ModelFile, location: string) {
    super(
      reading(location, () => engine().native.modelOpen(forEngine(file))),
      "model",
    );
    this.#location = location;
  }

  get externalFiles(): string[] {
    return this.native.modelExternalFiles(this.handle);
  }

  /** `files` has one for each of {@link externalFiles}. */
  read(files: ModelFile[], sizes: Sizes): Graph {
    const { native, handle } = this;
    const sources = files.map(forEngine);
    return new Graph(reading(this.#location, () => native.modelRead(handle, sources, sizes)));
  }
}

/** Reads all of a model but its weights. `loader` has to stay open for as long as it is used. */
export async function openModel(loader: Loader, source: Source): Promise<Model> {
  const label = labelOf(source, "the model");
  return new Model({ label, bytes: await loader.open(source, label) }, labelOf(source, ""));
}

/** Reads an ONNX model. Its weights enter the engine one by one; the file as a whole never does. */
export async function loadOnnx(source: Source, options: LoadOptions = {}): Promise<Graph> {
  const download = new Download(source, options);
  download.loader.onReceive = preparingHeap();
  const { loader, signal, sizes } = download;
  await unlessAborted(init(), signal);
  let model: Model | undefined;
  let graph: Graph | undefined;
  try {
    model = await openModel(loader, source);
    const files: ModelFile[] = [];
    for (const name of model.externalFiles) files.push(await download.openExternal(name));
    if (signal) await allowAbort(signal);
    graph = model.read(files, sizes);
    if (signal) await allowAbort(signal);
    return graph;
  } catch (error) {
    graph?.dispose();
    throw error;
  } finally {
    model?.dispose();
    loader.close();
  }
}
