// A model in the engine, on its way from open files to a graph.

import { HeddleError } from "../base/error.js";
import { inSlices } from "../base/schedule.js";
import { engine } from "../engine/engine.js";
import type { Handle, NativeSource } from "../engine/native.js";
import { Owned } from "../engine/owned.js";
import { Graph } from "../graph/graph.js";
import { unreadable } from "./bytes.js";
import type { ModelFile, Sizes } from "./download.js";
import { explainFormat } from "./formats.js";

function forEngine({ label, bytes }: ModelFile): NativeSource {
  const read = engine().callback((target: Uint8Array, offset: number) => {
    try {
      bytes.read(target, offset);
    } catch (error) {
      throw unreadable(error, label);
    }
  });
  const release = engine().callback((offset: number) => bytes.release?.(offset));
  return { size: bytes.size, read, release };
}

/** It is parsed and then read, once each. Its files have to stay open until then. */
export class Model extends Owned<Handle<"Model">> {
  readonly #file: ModelFile;
  readonly #location: string;

  constructor(file: ModelFile, location: string) {
    super(engine().native.modelOpen(forEngine(file)), "model");
    this.#file = file;
    this.#location = location;
  }

  /** Reads all but the weights, and gives the names of the external files. */
  parse(signal?: AbortSignal): Promise<string[]> {
    return inSlices((milliseconds) => this.#located(() => this.#parseFor(milliseconds)), signal);
  }

  /**
   * `files` has one for each of those names. The custom operators are those of this moment. A graph
   * that is read `lazily` leaves its large weights in the files, and needs them and this object
   * until a session has consumed it.
   */
  async read(
    files: ModelFile[],
    sizes: Sizes,
    lazily: boolean,
    signal?: AbortSignal,
  ): Promise<Graph> {
    this.#located(() => this.native.modelSupply(this.handle, files.map(forEngine), sizes, lazily));
    return inSlices((milliseconds) => {
      const graph = this.#located(() => this.native.modelRead(this.handle, milliseconds));
      return graph && new Graph(graph);
    }, signal);
  }

  #parseFor(milliseconds: number): string[] | null {
    try {
      return this.native.modelParse(this.handle, milliseconds);
    } catch (error) {
      const isInvalid = error instanceof HeddleError && error.code === "invalid-model";
      const explanation = isInvalid && explainFormat(this.#file.bytes);
      throw explanation ? new HeddleError("invalid-model", explanation) : error;
    }
  }

  /** Adds the file's location, if it has one, to what the engine says about the model. */
  #located<T>(call: () => T): T {
    try {
      return call();
    } catch (error) {
      const location = this.#location;
      if (!(error instanceof HeddleError) || error.code === "load-failed" || !location) throw error;
      throw new HeddleError(error.code, `${location}: ${error.message}`, { cause: error.cause });
    }
  }
}
