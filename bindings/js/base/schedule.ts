// When runs happen: one after another within a session, and in slices when they can be aborted.

import { checkSignal } from "./check.js";
import { host } from "./host.js";

/** Runs tasks in the order that they were added, each after the last has settled. */
export class Queue {
  #length = 0;
  #last: Promise<void> = Promise.resolve();

  get isEmpty(): boolean {
    return this.#length === 0;
  }

  /**
   * With no other before it, the task begins before this returns, so that a run sees the variables
   * as they are at its call. An abort rejects at once while the task waits. The task still runs, so
   * that it can clean up.
   */
  add<T>(task: () => T | Promise<T>, signal?: AbortSignal): Promise<T> {
    const previous = this.isEmpty ? undefined : this.#last;
    let release: () => void;
    this.#last = new Promise((resolve) => {
      release = resolve;
    });
    this.#length++;
    return new Promise((resolve, reject) => {
      const onAbort = () => reject(signal?.reason);
      signal?.addEventListener("abort", onAbort);
      const execute = async () => {
        signal?.removeEventListener("abort", onAbort);
        try {
          resolve(await task());
        } catch (error) {
          reject(error);
        } finally {
          this.#length--;
          release();
        }
      };
      void (previous ? previous.then(execute) : execute());
    });
  }

  /** Adds a task that no one waits for. In an empty queue it runs now, and may throw. */
  addLast(task: () => void): void {
    if (this.isEmpty) task();
    // Only a crashed engine makes these tasks fail, and every later call reports that.
    else this.add(task).catch(() => {});
  }

  /** Runs a task now, in an empty queue. What a callback adds meanwhile waits for it. */
  runNow<T>(task: () => T): T {
    this.#length++;
    try {
      return task();
    } finally {
      this.#length--;
    }
  }
}

/** Under half of the promised 50 ms, since a timer that is due may have to wait for two slices. */
const SLICE_MILLISECONDS = 20;

// One clock for all sessions and runs: short runs that follow each other through resolved promises
// would otherwise never let an event in.
let sliceEnd = 0;

/** The milliseconds that a run may now take, after giving the event loop a turn if one is due. */
export async function nextSlice(): Promise<number> {
  if (performance.now() >= sliceEnd) {
    await host.nextTask();
    // Runs that waited together share the slice.
    if (performance.now() >= sliceEnd) sliceEnd = performance.now() + SLICE_MILLISECONDS;
  }
  return Math.max(sliceEnd - performance.now(), 1);
}

/**
 * Calls `resume` until it gives a result. If `yields`, as it does when there is a signal, each call
 * may take one slice, and events and an abort come between two. Otherwise `resume` is given 0
 * milliseconds, which means no limit.
 */
export async function inSlices<T>(
  resume: (milliseconds: number) => T | null | Promise<T | null>,
  signal: AbortSignal | undefined,
  yields = signal !== undefined,
): Promise<T> {
  for (;;) {
    const milliseconds = yields ? await nextSlice() : 0;
    checkSignal(signal);
    const result = await resume(milliseconds);
    if (result) return result;
  }
}

/** Settles as the promise does, unless the signal is aborted first. */
export function unlessAborted<T>(promise: Promise<T>, signal?: AbortSignal): Promise<T> {
  if (!signal) return promise;
  return new Promise((resolve, reject) => {
    const onAbort = () => reject(signal.reason);
    signal.addEventListener("abort", onAbort);
    if (signal.aborted) onAbort();
    promise.then(resolve, reject).finally(() => signal.removeEventListener("abort", onAbort));
  });
}
