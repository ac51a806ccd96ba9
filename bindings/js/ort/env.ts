// onnxruntime-web's global settings, and what they mean to Heddle.

import type { GpuDevice } from "../engine/gpu.js";
import { init } from "../engine/init.js";

/** Settings that are read when a session is created. Any others may be set, and are ignored. */
export interface Env {
  readonly wasm: {
    /** The most threads to use. 0 leaves it to Heddle. */
    numThreads?: number;
    /** Whether sessions run in a worker. */
    proxy?: boolean;
    [ignored: string]: unknown;
  };
  readonly webgpu: {
    /** The `GPUDevice` to use. If none is set, the first session on a GPU puts its own here. */
    device: GpuDevice;
    [ignored: string]: unknown;
  };
  readonly webgl: Record<string, unknown>;
  /** `web` is absent: libraries that see it fetch ONNX Runtime's files. */
  readonly versions: { readonly common: string; readonly web?: undefined };
  logLevel?: "verbose" | "info" | "warning" | "error" | "fatal";
  debug?: boolean;
  trace?: boolean;
}

/** The global settings. `versions.common` is the version of the API that this module follows. */
export const env: Env = {
  wasm: {},
  webgpu: {} as Env["webgpu"],
  webgl: {},
  versions: { common: "1.31.0" },
  logLevel: "warning",
};

/** The device that Heddle put in `env`, which must not pass for the user's choice once it is lost. */
let published: GpuDevice | undefined;

/** Starts the engine as `env` says. A session's own choice of device comes first. */
export async function start(chosen: GpuDevice | undefined): Promise<void> {
  const { device } = env.webgpu;
  await init({
    threads: env.wasm.numThreads || undefined,
    gpu: chosen ?? (device === published ? undefined : device),
  });
}

/** Shows a session's device in `env`, unless the user has put one there. */
export function publishDevice(device: GpuDevice | null): void {
  if (device && env.webgpu.device === published) env.webgpu.device = published = device;
}
