/// <reference lib="esnext.disposable" preserve="true" />
// Ownership of objects in the engine's memory.

import { HeddleError } from "../base/error.js";
import { type Cell, currentEngine, type Engine, engine } from "./engine.js";
import type { Handle, Native } from "./native.js";

const finalizer = new FinalizationRegistry<Cell>((cell) => currentEngine()?.release(cell));

/** A handle that is deleted on request, or else when this object is collected. */
export class Owned<H extends Handle> {
  readonly #cell: Cell<H>;
  readonly #what: string;

  constructor(handle: H, what: string) {
    this.#cell = engine().adopt(handle);
    this.#what = what;
    finalizer.register(this, this.#cell, this);
  }

  /** False after dispose() and after shutdown(). */
  get isAlive(): boolean {
    return this.#cell.handle !== undefined;
  }

  /** The handle; `disposed` if it is gone. */
  get handle(): H {
    return this.#cell.handle ?? failDisposed(this.#what);
  }

  /** The engine that the object lives in; `disposed` if it is gone. */
  get engine(): Engine {
    return this.isAlive ? engine() : failDisposed(this.#what);
  }

  /** That engine's functions. */
  get native(): Native {
    return this.engine.native;
  }

  /** Does work that this object is of no use without, and disposes of it if that fails. */
  complete<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      this.dispose();
      throw error;
    }
  }

  dispose(): void {
    currentEngine()?.release(this.#cell);
    finalizer.unregister(this);
  }
}

/** Fails with `disposed`. */
export function failDisposed(what: string): never {
  throw new HeddleError("disposed", `this ${what} was disposed, or Heddle was shut down`);
}

/**
 * An object that holds memory in the engine. Call `dispose` when you are done with it, or declare
 * it with `using`. Otherwise the memory is freed some time after the object is garbage-collected.
 */
export abstract class Resource {
  /**
   * Frees its memory. Objects that were made from it keep working, and a second call does nothing.
   */
  abstract dispose(): void;

  /** Calls `dispose`, so that a `using` declaration frees the object at the end of its scope. */
  [Symbol.dispose](): void {
    this.dispose();
  }
}
