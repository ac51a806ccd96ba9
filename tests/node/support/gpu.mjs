// WebGPU for Node, from Dawn. The test scripts point it at an adapter: scripts/lib/adapters.mjs.

/**
 * Has the shader clear its workgroup memory, in a loop. Left to a software driver, that takes ten
 * times as long to compile as the rest of a product.
 */
const OPTIONS = ["disable-dawn-features=use_vulkan_zero_initialize_workgroup_memory_extension"];

/** @param {string[]} features Dawn's toggles. Without the first, it hides shader-f16 on NVIDIA. */
export async function openGpu(...features) {
  const { create, globals } = await import("webgpu");
  Object.assign(globalThis, globals);
  const gpu = create([
    ...OPTIONS,
    `enable-dawn-features=${["vulkan_enable_f16_on_nvidia", ...features]}`,
  ]);
  if (await gpu.requestAdapter()) return gpu;
  if (process.env.CI) throw new Error("CI needs a WebGPU adapter, and Dawn found none");
  return undefined;
}

const isRepeat = process.env.HEDDLE_SIMD === "baseline";

/** A WebGPU `GPU`, unless the tests are to be skipped. */
export const gpu = isRepeat ? undefined : await openGpu();

export const skip =
  !gpu && (isRepeat ? "shaders are the same in every build" : "Dawn found no adapter");

/** A device with WebGPU's default limits, which are what every shader has to live within. */
export const plainDevice = async () => (await gpu.requestAdapter()).requestDevice();
