// A worker's side of a page. Heddle runs only in workers, so no page is ever frozen.

import { expose } from "comlink";
import { type InitOptions, type InitResult, init } from "heddle";
import "./signals.ts";

/** Where a model runs. */
export type Device = "cpu" | "webgpu";

/** What a worker has to compute with. */
export interface Engine extends InitResult {
  /** The name of the WebGPU adapter, if there is one. */
  adapter: string | null;
}

/** What every worker that runs Heddle offers. */
export interface Service {
  start(options?: InitOptions): Promise<Engine>;
}

async function findAdapter(): Promise<string | null> {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return null;
  const { vendor, architecture, isFallbackAdapter } = adapter.info;
  const name = `${vendor} ${architecture}`.trim() || "unnamed adapter";
  return isFallbackAdapter ? `${name} (software)` : name;
}

/** Lets the page call these functions, after `start`. */
export function serve<Api extends object>(api: Api): Api & Service {
  const service = {
    ...api,
    async start(options?: InitOptions) {
      const adapter = findAdapter();
      // #region
      const build = await init(options);
      // #endregion
      return { ...build, adapter: await adapter };
    },
  };
  expose(service);
  return service;
}
