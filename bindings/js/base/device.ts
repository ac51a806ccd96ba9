// The devices that sessions, decoders, modules and trainers run on.

import { checkChoice } from "./check.js";

/**
 * Where a module or a trainer runs. `"auto"` uses a hardware GPU if the work is large enough to run
 * faster on it.
 */
export type Device = "cpu" | "webgpu" | "auto";

/** Returns the device, or fails if it is none of those. */
export function checkDevice(device: Device): Device {
  return checkChoice("device", device, ["cpu", "webgpu", "auto"]);
}
