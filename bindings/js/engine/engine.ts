// The running instance of the binary: calls into it, views of its heap, and the objects in it.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { ArrayType, NumericData } from "../tensor/dtype.js";
import type { Handle, Native, NativeFailure, NativeModule } from "./native.js";

type AnyFunction = (...args: unknown[]) => unknown;

/** Holds a handle until it is deleted or its engine is gone. */
export interface Cell<H extends Handle = Handle> {
  handle: H | undefined;
  /** The number of cells that its engine made before this one. */
  readonly serial: number;
}

/** An instance of the binary, whose functions report failures by throwing. */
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
  /** The last error of a callback. It is kept until the engine reports it with the node's name. */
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
    const guarded = functions.map(([name, call]) => [name, this.#guard(call)] as const);
    this.native = { ...module, ...Object.fromEntries(guarded) };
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

  /** Runs a callback and returns what it threw, if anything, since no exception may reach C++. */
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

  /** Wraps a custom operator's callback. It hands its error to C++, which adds the node's name. */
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

  /** The block of doubles in which shapes cross. Any call into the engine may make this view stale. */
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

/** Functions that set up each new engine, in order, such as by registering a custom operator. */
export const startHooks = new Set<(started: Engine) => void>();

/** Functions that save what they need from an engine that is about to close. They never throw. */
export const closeHooks = new Set<() => void>();

/** For each start hook that registers a custom operator, that operator's name. */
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
  for (const hook of closeHooks) hook();
  running?.close();
  running = next;
  if (next) for (const hook of startHooks) hook(next);
}
