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

/** Rejects if the worker's script fails. Comlink's calls would wait for ever. */
export function failureOf(worker: Worker): Promise<never> {
  return new Promise((_, reject) => {
    worker.onerror = () => reject(new Error("A script of this page did not load. Try reloading."));
  });
}

/** Starts Heddle in a worker. */
export async function connect<Api extends Service>(
  worker: Worker,
  options?: InitOptions,
): Promise<Connection<Api>> {
  const api = wrap<Api>(worker);
  const engine = await Promise.race([(api as Remote<Service>).start(options), failureOf(worker)]);
  return { api, engine };
}

/** A worker that lasts as long as the page. `api` and `engine` appear once it has started. */
export function useWorker<Api extends Service>(Script: new () => Worker) {
  const [state, setState] = useState<Partial<Connection<Api>> & { failure?: string }>({});
  useEffect(() => {
    const worker = new Script();
    connect<Api>(worker).then(setState, (error) => setState({ failure: messageOf(error) }));
    return () => worker.terminate();
  }, [Script]);
  return state;
}
