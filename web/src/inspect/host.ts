// The worker that holds an open model. Freezing, profiling and a single large step never pause to
// hear a signal, so the only way to cancel them is to end the worker. The next call then opens the
// model in a new one.

import type { Remote } from "comlink";
import { connect } from "../shared/connect.ts";
import type { Api, Original } from "./worker.ts";
import Script from "./worker.ts?worker";

/** How long a cancelled call has to stop by itself, which is cheaper than opening the model again. */
const PATIENCE_MS = 1000;

const ENDED = Symbol("the worker was ended");

/** Opens the model in a new worker. */
type Open = (api: Remote<Api>) => Promise<Original>;

function launch(open: Open) {
  const worker = new Script();
  let end!: () => void;
  const ended = new Promise<typeof ENDED>((resolve) => {
    end = () => {
      worker.terminate();
      resolve(ENDED);
    };
  });
  const ready = connect<Api>(worker).then(async ({ api, engine }) => ({
    api,
    engine,
    original: await open(api),
  }));
  return { ready, ended, end };
}

/** Makes calls to a worker in which `open` has loaded a model. */
export class Host {
  readonly #open: Open;
  #worker: ReturnType<typeof launch> | undefined;
  #isClosed = false;

  constructor(open: Open) {
    this.#open = open;
  }

  /** The engine and the model, once it is open. */
  start() {
    return this.#running().ready;
  }

  /** Does `work` in the worker. It is done again if the cancelling of another call ends the worker. */
  async call<T>(work: (api: Remote<Api>) => Promise<T>, signal?: AbortSignal): Promise<T> {
    for (;;) {
      signal?.throwIfAborted();
      const worker = this.#running();
      // A worker that fails to start is also ended. Its failure comes first, and is thrown.
      const connection = await Promise.race([worker.ready, worker.ended]);
      if (connection === ENDED) continue;
      signal?.throwIfAborted();

      let timer: ReturnType<typeof setTimeout> | undefined;
      const losePatience = () => {
        timer = setTimeout(() => this.#end(worker), PATIENCE_MS);
      };
      signal?.addEventListener("abort", losePatience);
      try {
        const result = await Promise.race([work(connection.api), worker.ended]);
        if (result !== ENDED) return result;
      } finally {
        signal?.removeEventListener("abort", losePatience);
        clearTimeout(timer);
      }
    }
  }

  /** Ends the worker for good, which gives its memory back. */
  close(): void {
    this.#isClosed = true;
    if (this.#worker) this.#end(this.#worker);
  }

  #running() {
    if (this.#isClosed) throw new Error("The model has been closed.");
    if (!this.#worker) {
      const worker = launch(this.#open);
      worker.ready.catch(() => this.#end(worker));
      this.#worker = worker;
    }
    return this.#worker;
  }

  #end(worker: ReturnType<typeof launch>): void {
    worker.end();
    if (this.#worker === worker) this.#worker = undefined;
  }
}
