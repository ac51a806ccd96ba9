// WebGPU for Node, from Dawn.

import { describeAdapter } from "../adapter.mjs";

/** Dawn hides `shader-f16` on NVIDIA's Vulkan driver unless it is asked for. */
const ENABLED = ["vulkan_enable_f16_on_nvidia"];
/** Dawn would round timestamps to more than a small dispatch takes. */
const DISABLED = ["timestamp_quantization"];
/** A software driver takes ten times as long to compile a product if it also clears its tiles. */
const DISABLED_IN_SOFTWARE = ["use_vulkan_zero_initialize_workgroup_memory_extension"];

/**
 * Gives Node what a page has: `navigator.gpu` and WebGPU's classes.
 * @param {typeof import("webgpu")} dawn
 */
export async function installDawn({ create, globals }) {
  Object.assign(globalThis, globals);
  // Node 20 has no navigator.
  if (!globalThis.navigator) Object.assign(globalThis, { navigator: {} });

  const install = (/** @type {string[]} */ disabled) => {
    const gpu = create([`enable-dawn-features=${ENABLED}`, `disable-dawn-features=${disabled}`]);
    Object.assign(navigator, { gpu });
  };
  install(DISABLED);
  if ((await describeAdapter())?.isSoftware) install([...DISABLED, ...DISABLED_IN_SOFTWARE]);
}
