// A page's side of a worker.

import { type Remote, wrap } from "comlink";
import type { InitOptions } from "heddle";
import { useEffect, useState } from "preact/hooks";
import type { Engine, Service } from "./serve.ts";
import "./signals.ts";
import { messageOf } from "./task.ts";

/** A worker whose engine has started. */
export interface Connection<Api> {
  api: Remote<Api>;
  engine: Engine;
}

/** Why an engine did not start, and how to try again without reloading the page. */
export interface StartFailure {
  message: string;
  retry(): void;
}

/** Rejects if the worker's script fails. Comlink's calls would wait for ever. */
export function failureOf(worker: Worker): Promise<never> {
  return new Promise((_, reject) => {
    worker.onerror = () => reject(new Error("a script of this page failed to download or run"));
  });
}

/** Starts Heddle in a worker. */
export async function connect<Api extends Service>(
  worker: Worker,
  options?: InitOptions,
): Promise<Connection<Api>> {
  const api = wrap<Api>(worker);
  try {
    const engine = await Promise.race([(api as Remote<Service>).start(options), failureOf(worker)]);
    return { api, engine };
  } catch (cause) {
    // A file's name says enough, without its URL.
    const reason = (cause as Error).message.replace(/https?:\S*\/|\.$/g, "");
    throw new Error(`The engine did not load. Check your connection. (${reason})`, { cause });
  }
}

/**
 * A worker that lasts as long as the page. `api` and `engine` appear once it has started. If it does
 * not start, give `failure` to the `EngineBar`, which offers another try.
 */
export function useWorker<Api extends Service>(Script: new () => Worker) {
  const [state, setState] = useState<Partial<Connection<Api>> & { failure?: StartFailure }>({});
  useEffect(() => {
    let worker: Worker | undefined;
    // Each try needs a new worker, since a worker remembers the imports that failed.
    function start() {
      worker?.terminate();
      worker = new Script();
      setState({});
      connect<Api>(worker).then(setState, (error) =>
        setState({ failure: { message: messageOf(error), retry: start } }),
      );
    }
    start();
    return () => worker?.terminate();
  }, [Script]);
  return state;
}
