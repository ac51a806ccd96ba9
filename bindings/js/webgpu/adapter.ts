// Getting a GPUDevice.

import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";

const SOFTWARE = /swiftshader|llvmpipe|lavapipe|software|basic render|\bwarp\b/i;

/** Chromium offers this only behind a flag. */
export const MATRICES = "chromium-experimental-subgroup-matrix" as GPUFeatureName;

/** Those that Heddle uses where an adapter has them. */
const FEATURES = ["shader-f16", "subgroups", "timestamp-query", MATRICES] as const;

const nameOf = (info: GPUAdapterInfo | undefined) =>
  [info?.vendor, info?.architecture, info?.device, info?.description].join(" ");

/** Whether an adapter runs on the CPU. */
export function isSoftware(info: GPUAdapterInfo | undefined): boolean {
  return info?.isFallbackAdapter || SOFTWARE.test(nameOf(info));
}

/** Fails with `device-unavailable` for an adapter that runs on the CPU, which Heddle does better. */
export function refuseSoftware(info: GPUAdapterInfo | undefined): void {
  if (!isSoftware(info)) return;
  throw new HeddleError("device-unavailable", `the adapter is software: ${nameOf(info)}`);
}

/** The device itself, or a new one with buffers and workgroup memory as large as the adapter allows. */
export async function openDevice(
  source: GPU | GPUDevice,
  hardwareOnly: boolean,
): Promise<{ device: GPUDevice; info: GPUAdapterInfo | undefined; isOwn: boolean }> {
  if (!("requestAdapter" in source))
    return { device: source, info: source.adapterInfo, isOwn: false };
  try {
    const adapter = await source.requestAdapter({ powerPreference: "high-performance" });
    if (!adapter) throw new HeddleError("device-unavailable", "WebGPU has no adapter to offer");
    if (hardwareOnly) refuseSoftware(adapter.info);
    const { maxBufferSize, maxStorageBufferBindingSize, maxComputeWorkgroupStorageSize } =
      adapter.limits;
    const device = await adapter.requestDevice({
      label: "Heddle",
      requiredLimits: {
        maxBufferSize,
        maxStorageBufferBindingSize,
        maxComputeWorkgroupStorageSize,
      },
      requiredFeatures: FEATURES.filter((feature) => adapter.features.has(feature)),
    });
    // In Node, the device's own copy lacks the sizes of subgroup matrices.
    return { device, info: adapter.info, isOwn: true };
  } catch (cause) {
    if (cause instanceof HeddleError) throw cause;
    const message = `could not get a GPUDevice: ${messageOf(cause)}`;
    throw new HeddleError("device-unavailable", message, { cause });
  }
}
