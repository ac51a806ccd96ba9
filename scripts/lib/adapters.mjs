// The WebGPU adapters that tests and benchmarks can run on. Dawn and Firefox find them as Vulkan drivers.

import { existsSync, readdirSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { findChromium } from "./chromium.mjs";
import { installEnvironment } from "./install.mjs";
import { Failure } from "./process.mjs";

/** Chromium's own, with its Vulkan loader. */
function swiftShader() {
  const chromium = findChromium();
  if (!chromium) return {};
  // Linux distributions put a script on the PATH, and the browser itself elsewhere.
  const driver = [dirname(realpathSync(chromium)), join("/usr/lib", basename(chromium))]
    .map((folder) => join(folder, "vk_swiftshader_icd.json"))
    .find(existsSync);
  return driver ? { VK_ICD_FILENAMES: driver, LD_LIBRARY_PATH: dirname(driver) } : {};
}

/** Mesa's, which is software too, but has `shader-f16` and runs large models faster. */
export function lavapipe() {
  const prefix = installEnvironment("lavapipe", ["mesa-lavapipe=26", "libvulkan-loader=1"]);
  const folder = join(prefix, "share/vulkan/icd.d");
  const [driver = ""] = readdirSync(folder);
  return { VK_ICD_FILENAMES: join(folder, driver), LD_LIBRARY_PATH: join(prefix, "lib") };
}

/** @type {Record<string, () => NodeJS.ProcessEnv>} */
const ADAPTERS = { swiftshader: swiftShader, lavapipe, hardware: () => ({}) };

/**
 * The environment in which Dawn uses the adapter that HEDDLE_GPU names.
 * @param {string} [fallback] the adapter, if it names none
 */
export function adapterEnv(fallback = "swiftshader") {
  const name = process.env.HEDDLE_GPU || fallback;
  const adapter = ADAPTERS[name];
  if (adapter) return adapter();
  throw new Failure(`HEDDLE_GPU is "${name}", and not one of ${Object.keys(ADAPTERS).join(", ")}.`);
}
