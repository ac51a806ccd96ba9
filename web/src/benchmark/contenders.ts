// The builds and devices that are compared.

import type { InitOptions } from "heddle";
import { NO_GPU } from "../shared/engine-bar.tsx";
import { plural } from "../shared/format.ts";
import type { Device, Engine } from "../shared/serve.ts";

/** One way to run a model. */
export interface Contender {
  name: string;
  options: InitOptions;
  device: Device;
  color: string;
  /** What it is on this device, or why it cannot run. */
  note: string;
  isAvailable: boolean;
}

type Abilities = Omit<Engine, "notes">;

// #region
const BASELINE: InitOptions = { simd: "baseline", threads: 1 };
const RELAXED: InitOptions = { threads: 1 };
const THREADS: InitOptions = {};
// #endregion

/** What this browser may have, as far as a page can tell without an engine. */
const GUESS: Abilities = {
  simd: "relaxed",
  threads: crossOriginIsolated ? navigator.hardwareConcurrency : 1,
  adapter: "gpu" in navigator ? "this browser’s GPU" : null,
};

/** The contenders, given what an engine found. Without one, all that may run are offered. */
export function contendersOn(engine: Abilities | undefined): Contender[] {
  const { simd, threads, adapter } = engine ?? GUESS;
  const threaded = engine ? `${plural(threads, "thread")} of ${simd} SIMD.` : "Several threads.";
  const noThreads = crossOriginIsolated
    ? "This device offers only one thread."
    : "Threads need a page that is cross-origin isolated.";
  return [
    {
      name: "Baseline SIMD",
      options: BASELINE,
      device: "cpu",
      color: "var(--muted)",
      note: "One thread. It runs everywhere.",
      isAvailable: true,
    },
    {
      name: "Relaxed SIMD",
      options: RELAXED,
      device: "cpu",
      color: "var(--teal)",
      note: simd === "relaxed" ? "One thread, with FMA." : "This browser has no relaxed SIMD.",
      isAvailable: simd === "relaxed",
    },
    {
      name: "Threads",
      options: THREADS,
      device: "cpu",
      color: "var(--accent)",
      note: threads > 1 ? threaded : noThreads,
      isAvailable: threads > 1,
    },
    {
      name: "WebGPU",
      options: RELAXED,
      device: "webgpu",
      color: "var(--saffron)",
      note: adapter ? `On ${adapter}, transfers included.` : NO_GPU,
      isAvailable: adapter !== null,
    },
  ];
}
