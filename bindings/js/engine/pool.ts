// The workers that JavaScript lends to the engine's thread pool. Nothing ever waits for one to
// start: each joins in when it is ready, and until then the others do its part.

import { messageOf } from "../base/check.js";
import { host } from "../base/host.js";
import type { HostWorker } from "../base/host-worker.js";
import type { Assignment } from "../pool-worker.js";
import type { Engine } from "./engine.js";

/** Whether this thread may sleep, which a page's main thread may not. */
function mayBlock({ buffer }: WebAssembly.Memory): boolean {
  try {
    Atomics.wait(new Int32Array(buffer), 0, -1, 0);
    return true;
  } catch {
    return false;
  }
}

/** The workers of one engine. */
export class Pool {
  readonly #workers: HostWorker[] = [];
  /** The reason for each worker that has failed, by its number. */
  readonly #failures = new Map<number, string>();
  #count: number;
  #engine: Engine | undefined;

  /** Workers can be made before there is an engine, so that they load while the binary does. */
  constructor(threads: number) {
    this.#count = threads - 1;
    for (let i = 0; i < this.#count; i++) {
      try {
        this.#workers[i] = host.startWorker((reason) => this.#failures.set(i, reason));
      } catch (error) {
        this.#failures.set(i, messageOf(error));
      }
    }
  }

  /** The calling thread, and the workers that are not known to have failed. */
  get threads(): number {
    return 1 + this.#count - this.#failures.size;
  }

  get notes(): string[] {
    return [...new Set(this.#failures.values())].map((reason) => `a worker failed: ${reason}`);
  }

  /** Sets the workers to work for an engine whose memory is shared. */
  open(engine: Engine, binary: WebAssembly.Module, memory: WebAssembly.Memory): void {
    this.#engine = engine;
    for (const [i, seat] of engine.native.poolOpen(this.#count + 1, mayBlock(memory)).entries()) {
      try {
        this.#workers[i]?.postMessage({ binary, memory, ...seat } satisfies Assignment);
      } catch (error) {
        this.#failures.set(i, messageOf(error));
      }
    }
  }

  /** Ends the workers. */
  async close(): Promise<void> {
    // A browser is slow to end a worker that is in the middle of a call.
    if (this.#engine?.hasCrashed === false) this.#engine.native.poolClose();
    this.#engine = undefined;
    this.#count = 0;
    this.#failures.clear();
    await Promise.all(this.#workers.splice(0).map((worker) => worker.terminate()));
  }
}
