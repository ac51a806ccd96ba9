// The running instance of the binary: calls into it, views of its heap, and the objects in it.

import { messageOf } from "./check.js";
import type { ArrayType, NumericData } from "./dtype.js";
import { HeddleError } from "./error.js";
import type { Handle, Native, NativeFailure, NativeModule } from "./native.js";

type AnyFunction = (...args: unknown[]) => unknown;

/** Holds a handle until it is deleted or its engine is gone. */
export interface Cell<H extends Handle = Handle> {
  handle: H | undefined;
  /** How many cells its engine had before it. */
  readonly serial: number;
}

/** One instance. */
export class Engine {
  /** The exposed functions, which here throw when they fail. */
  readonly native: Native;
  readonly #module: NativeModule;
  readonly #cells = new Set<Cell>();
  #adopted = 0;
  /** In a callback, the cells with a lower serial may be in use by the calls that led to it. */
  #pinned = 0;
  readonly #delete = this.#guard((handle) => (handle as Handle).delete());
  #failure: { error: unknown } | undefined;
  /** The last error that a callback reported, until the engine's own account of it arrives. */
  #reported: HeddleError | undefined;
  #crash: HeddleError | undefined;
  #heap: Uint8Array | undefined;
  #layout = new Float64Array(0) as Float64Array;
  readonly #views = new Map<ArrayType, NumericData>();

  constructor(module: NativeModule) {
    this.#module = module;
    module.onFailure = (code, account) => {
      const reported = this.#reported;
      this.#reported = undefined;
      const isCaused = reported && "cause" in reported && account.includes(reported.message);
      const options = isCaused ? { cause: reported.cause } : undefined;
      this.#failure ??= { error: new HeddleError(code, account, options) };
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
        this.#crash ??= new HeddleError("internal", message, { cause });
        throw this.#crash;
      }
      const failure = this.#failure;
      if (failure === undefined) return result;
      this.#failure = undefined;
      // A callback may have failed because a call of its own trapped.
      throw this.#crash ?? failure.error;
    };
  }

  /** Calls JavaScript for C++, which no exception may reach. Gives what was thrown, if anything. */
  #callBack(call: () => void): { error: unknown } | undefined {
    const outer = this.#pinned;
    this.#pinned = this.#adopted;
    try {
      call();
      return undefined;
    } catch (error) {
      return { error };
    } finally {
      this.#pinned = outer;
    }
  }

  /** Wraps a function for C++ to call. What it throws is thrown by the call that led to it. */
  callback<Args extends unknown[]>(call: (...args: Args) => void): (...args: Args) => boolean {
    return (...args) => {
      this.#failure = this.#callBack(() => call(...args));
      return this.#failure === undefined;
    };
  }

  /** The same for a callback whose failure the engine explains, by naming the node. */
  reporting<T>(call: (argument: T) => void): (argument: T) => NativeFailure | undefined {
    return (argument) => {
      const failure = this.#callBack(() => call(argument));
      if (!failure) return undefined;
      const { error: cause } = failure;
      const isOwn = cause instanceof HeddleError;
      this.#reported = isOwn
        ? cause
        : new HeddleError("callback-failed", messageOf(cause), { cause });
      return [this.#reported.code, this.#reported.message];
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
    const cell = { handle, serial: this.#adopted++ };
    this.#cells.add(cell);
    return cell;
  }

  /** Empties a cell at once, and deletes its object as soon as no call can be using it. */
  release(cell: Cell): void {
    const { handle } = cell;
    cell.handle = undefined;
    if (!this.#cells.delete(cell)) return;
    const free = () => this.#crash || this.#delete(handle);
    if (cell.serial < this.#pinned) queueMicrotask(free);
    else free();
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
