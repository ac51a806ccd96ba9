// The running instance of the binary: calls into it, views of its heap, and the objects in it.

import { messageOf } from "./check.js";
import type { ArrayType, NumericData } from "./dtype.js";
import { type ErrorCode, HeddleError } from "./error.js";
import type { Handle, Native, NativeFailure, NativeModule } from "./native.js";

type AnyFunction = (...args: unknown[]) => unknown;

/** Holds a handle until it is deleted or its engine is gone. */
export interface Cell<H extends Handle = Handle> {
  handle: H | undefined;
}

/** One instance. */
export class Engine {
  /** The exposed functions, which here throw when they fail. */
  readonly native: Native;
  /** Where WebGPU's objects are exchanged. */
  readonly objects: NativeModule["JsValStore"];
  readonly #module: NativeModule;
  readonly #cells = new Set<Cell>();
  #failure: { error: unknown } | undefined;
  /** The last error that a callback reported, until the engine's own account of it arrives. */
  #reported: HeddleError | undefined;
  #crash: HeddleError | undefined;
  #heap: Uint8Array | undefined;
  #layout = new Float64Array(0) as Float64Array;
  readonly #views = new Map<ArrayType, NumericData>();

  constructor(module: NativeModule) {
    this.#module = module;
    this.objects = module.JsValStore;
    const decoder = new TextDecoder();
    // A decoder refuses shared memory, hence the copy.
    const text = (view: ArrayBufferView) => decoder.decode((view as Uint8Array).slice());
    module.onFailure = (code, message) => {
      const [account, reported] = [text(message), this.#reported];
      this.#reported = undefined;
      const isCaused = reported && "cause" in reported && account.includes(reported.message);
      const options = isCaused ? { cause: reported.cause } : undefined;
      this.#failure ??= { error: new HeddleError(text(code) as ErrorCode, account, options) };
    };
    const functions = Object.entries(module).filter(([, value]) => typeof value === "function");
    this.native = Object.fromEntries(
      functions.map(([name, call]) => [name, this.#guard(call)]),
    ) as unknown as Native;
  }

  /** Whether a call has trapped, so that every later one fails. */
  get hasCrashed(): boolean {
    return this.#crash !== undefined;
  }

  #guard(call: AnyFunction): AnyFunction {
    return (...args) => {
      if (this.#crash) throw this.#crash;
      let result: unknown;
      try {
        result = call(...args);
      } catch (cause) {
        // C++ catches its own exceptions, so this is a trap, and the heap cannot be trusted.
        const message = `Heddle crashed (${messageOf(cause)}). Call shutdown() to start afresh`;
        this.#crash = new HeddleError("internal", message, { cause });
        throw this.#crash;
      }
      const failure = this.#failure;
      if (failure === undefined) return result;
      this.#failure = undefined;
      throw failure.error;
    };
  }

  /** Wraps a function for C++ to call. What it throws is thrown by the call that led to it. */
  callback<Args extends unknown[]>(call: (...args: Args) => void): (...args: Args) => boolean {
    return (...args) => {
      try {
        call(...args);
        return true;
      } catch (error) {
        this.#failure = { error };
        return false;
      }
    };
  }

  /** The same for a callback whose failure the engine explains, by naming the node. */
  reporting<T>(call: (argument: T) => void): (argument: T) => NativeFailure | undefined {
    return (argument) => {
      try {
        call(argument);
        return undefined;
      } catch (cause) {
        const isOwn = cause instanceof HeddleError;
        this.#reported = isOwn
          ? cause
          : new HeddleError("callback-failed", messageOf(cause), { cause });
        return [this.#reported.code, this.#reported.message];
      }
    };
  }

  /** The whole heap as an array of this type. Any call into the engine may make it stale. */
  heap(type: ArrayType): NumericData {
    if (this.#heap !== this.#module.HEAPU8) {
      this.#heap = this.#module.HEAPU8;
      this.#views.clear();
    }
    let view = this.#views.get(type);
    if (view === undefined) {
      view = new type(this.#heap.buffer);
      this.#views.set(type, view);
    }
    return view;
  }

  /** The heap's doubles from where shapes are exchanged. Any call into the engine may make it stale. */
  get layout(): Float64Array {
    // Growth empties the views of memory that is not shared, and leaves the others as they are.
    if (this.#layout.length === 0) {
      this.#layout = new Float64Array(this.#module.HEAPU8.buffer, this.native.layoutAddress());
    }
    return this.#layout;
  }

  /** Takes charge of a handle, until {@link release} or {@link close}. */
  adopt<H extends Handle>(handle: H): Cell<H> {
    const cell = { handle };
    this.#cells.add(cell);
    return cell;
  }

  /** Deletes the object in a cell, if it is still there. */
  release(cell: Cell): void {
    if (this.#cells.delete(cell) && !this.#crash) cell.handle?.delete();
    cell.handle = undefined;
  }

  /** Empties every cell, so that nothing that a user still holds keeps the heap alive. */
  close(): void {
    for (const cell of this.#cells) cell.handle = undefined;
    this.#cells.clear();
  }
}

let running: Engine | undefined;

/** What each new engine must be told, in order. */
export const startHooks = new Set<(started: Engine) => void>();

/** The name of the custom operator that each of those registers. */
export const customOpNames = new Map<(started: Engine) => void, string>();

/** The engine, if there is one. */
export function currentEngine(): Engine | undefined {
  return running;
}

/** The engine; `not-initialized` if there is none. */
export function engine(): Engine {
  if (running) return running;
  throw new HeddleError("not-initialized", "Heddle is not running: call `await init()` first");
}

/** Closes the present engine, and puts another or none in its place. */
export function replaceEngine(next: Engine | undefined): void {
  running?.close();
  running = next;
  if (next) for (const hook of startHooks) hook(next);
}
