// Loads the WebGPU backend's JavaScript and WGSL when a GPU is first asked for. Until then no tensor
// is on a GPU, so the functions here call the engine directly.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Gpu } from "../webgpu/gpu.js";
import type * as turns from "../webgpu/turns.js";

/** WebGPU's `GPUDevice`, where TypeScript's libraries declare it. */
export type GpuDevice = typeof globalThis extends { GPUDevice: { prototype: infer T } }
  ? T
  : object;

/** WebGPU's `GPUBuffer`, where TypeScript's libraries declare it. */
export type GpuBuffer = typeof globalThis extends { GPUBuffer: { prototype: infer T } }
  ? T
  : object;

/** @internal */
export const gpus: {
  /** The `gpu` option of `init`. */
  source?: object | undefined;
  backend?: typeof turns;
} = {};

const gpuSource = () => gpus.source ?? globalThis.navigator?.gpu;

/**
 * Whether a session for this `device` option may turn out to run on a GPU.
 * @internal
 */
export function mayUseGpu(device: "cpu" | "webgpu" | "auto"): boolean {
  return device === "webgpu" || (device === "auto" && Boolean(gpuSource()));
}

/**
 * The device for new sessions, or `device-unavailable`.
 * @internal
 */
export async function acquireGpu(hardwareOnly = false): Promise<Gpu> {
  const source = gpuSource();
  if (!source) {
    const message = "this host has no WebGPU: there is no navigator.gpu, and init() got no gpu";
    throw new HeddleError("device-unavailable", message);
  }
  gpus.backend ??= await import("../webgpu/turns.js").catch((cause) => {
    const message = `could not load the WebGPU backend: ${messageOf(cause)}`;
    throw new HeddleError("device-unavailable", message, { cause });
  });
  return gpus.backend.acquire(source as GPU | GPUDevice, hardwareOnly);
}

/**
 * Calls the engine, and then waits for all that this has asked of any GPU.
 * @internal
 */
export function takeTurn<T>(work: () => T): T | Promise<T> {
  return gpus.backend ? gpus.backend.takeTurn(work) : work();
}

/**
 * Calls the engine. If that needs tensors that are on a GPU, reads them back and calls it again.
 * @internal
 */
export function whenFetched<T>(work: () => T): T | Promise<T> {
  return gpus.backend ? gpus.backend.whenFetched(work) : work();
}
