// Sandboxes that are Node processes.

import { fork } from "node:child_process";
import { once } from "node:events";
import { pathToFileURL } from "node:url";
import { capture } from "../../scripts/lib/process.mjs";

/**
 * @param {string} execPath
 * @param {NodeJS.ProcessEnv | undefined} adapterEnv
 * @returns {Promise<import("./host.mjs").Sandbox>}
 */
async function open(execPath, adapterEnv) {
  const child = fork(new URL("child.mjs", import.meta.url), adapterEnv ? ["webgpu"] : [], {
    execPath,
    env: { ...process.env, ...adapterEnv },
    serialization: "advanced",
    // What an engine prints must stay out of the report.
    stdio: ["ignore", 2, 2, "ipc"],
  });
  const exited = once(child, "exit").then(([status, signal]) => [
    { error: new Error(`its process ended (${signal ?? `exit status ${status}`})`) },
  ]);

  /** @param {unknown[]} message */
  async function call(...message) {
    child.send(message);
    const [{ result, error }] = await Promise.race([once(child, "message"), exited]);
    if (error) throw error;
    return result;
  }

  return {
    call,
    cpuMs: () => call("cpuMs"),
    async close() {
      child.kill();
      await exited;
    },
  };
}

/**
 * @param {string} program which Node
 * @param {import("./host.mjs").Paths} paths
 * @param {NodeJS.ProcessEnv} [adapterEnv] gives the sandboxes WebGPU, on the adapter that it selects
 * @returns {import("./host.mjs").Host}
 */
export function nodeHost(program, { entry, modelsFolder, earlier }, adapterEnv) {
  return {
    name: "node",
    title: `Node ${capture(program, ["--version"]).slice(1)}`,
    entry: pathToFileURL(entry).href,
    earlier: earlier && { ...earlier, entry: pathToFileURL(earlier.entry).href },
    modelsFolder,
    open: () => open(program, adapterEnv),
    close: async () => {},
  };
}
