// onnxruntime-web's global settings, and what they mean to Heddle.

import type { GpuDevice } from "../engine/gpu.js";
import { init } from "../engine/init.js";

/**
 * The global settings of onnxruntime-web. They are read when a session is created. Those that are
 * not listed here can be set, and are ignored.
 */
export interface Env {
  /** The settings for the CPU. */
  readonly wasm: {
    /** The most threads to use. With 0, Heddle chooses. */
    numThreads?: number;
    /** Whether sessions run in a worker. */
    proxy?: boolean;
    [ignored: string]: unknown;
  };
  /** The settings for WebGPU. */
  readonly webgpu: {
    /** The `GPUDevice` to use. If none is set, the first session on a GPU puts its own here. */
    device: GpuDevice;
    [ignored: string]: unknown;
  };
  /** Ignored: Heddle does not use WebGL. */
  readonly webgl: Record<string, unknown>;
  /**
   * `common` is the version of onnxruntime-web's API that this follows. `web` is absent, because
   * libraries that see it download ONNX Runtime's files.
   */
  readonly versions: { readonly common: string; readonly web?: undefined };
  /** Accepted for compatibility, and ignored. */
  logLevel?: "verbose" | "info" | "warning" | "error" | "fatal";
  /** Accepted for compatibility, and ignored. */
  debug?: boolean;
  /** Accepted for compatibility, and ignored. */
  trace?: boolean;
}

/**
 * The global settings, as in onnxruntime-web.
 *
 * @example
 * ```ts
 * env.wasm.numThreads = 4;
 * ```
 */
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
