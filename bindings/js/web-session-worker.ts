// Starts the worker that runs sessions in a browser. Bundlers find its script by the literals here.

import type { StartWorker } from "./base/host-worker.js";
import { webWorkerStarter } from "./web-worker.js";

/** Starts session-worker.ts. */
export const startWebSessionWorker: StartWorker = webWorkerStarter(
  () => new Worker(new URL("./session-worker.js", import.meta.url), { type: "module" }),
  () => new URL("./session-worker.js", import.meta.url),
);
