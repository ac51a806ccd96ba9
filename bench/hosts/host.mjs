// Where engines run. Each gets a sandbox of its own, a process or a page, so that it has its own
// thread setting, heap and compiled code.

import { setTimeout } from "node:timers/promises";
import { Failure } from "../../scripts/lib/process.mjs";

/**
 * @typedef {typeof import("../tasks.mjs")} Tasks
 *
 * @typedef {object} Sandbox
 * @property {<Name extends keyof Tasks>(task: Name, ...args: Parameters<Tasks[Name]>) => Promise<Awaited<ReturnType<Tasks[Name]>>>} call
 * @property {() => Promise<number>} cpuMs the processor time that all its threads have used
 * @property {() => Promise<void>} close
 *
 * @typedef {{ entry: string, version: string }} Release
 * @typedef {{ entry: string, modelsFolder: string, earlier?: Release }} Paths
 *
 * @typedef {object} Host
 * @property {string} name
 * @property {string} title with its version
 * @property {string} entry Heddle's URL, as a sandbox reaches it
 * @property {Release} [earlier] another Heddle to compare with, likewise
 * @property {string} modelsFolder as a sandbox reaches it
 * @property {() => Promise<Sandbox>} open
 * @property {() => Promise<void>} close
 */

/** Two ticks of the clock that Chromium reads processor time from. */
const WINDOW_MS = 20;
const PATIENCE_MS = 10_000;

/**
 * Waits until workers have stopped spinning and compilers compiling, which would slow the next turn.
 * @param {Sandbox} sandbox
 */
export async function untilIdle(sandbox) {
  let used = await sandbox.cpuMs();
  for (let waited = 0; waited < PATIENCE_MS; waited += WINDOW_MS) {
    await setTimeout(WINDOW_MS);
    const before = used;
    used = await sandbox.cpuMs();
    if (used - before < WINDOW_MS / 4) return;
  }
  throw new Error(`it is still busy ${PATIENCE_MS / 1000} s after its turn`);
}

/**
 * @template T
 * @param {Host} host
 * @param {(sandbox: Sandbox) => Promise<T>} use
 */
export async function inFreshSandbox(host, use) {
  const sandbox = await host.open();
  try {
    await untilIdle(sandbox);
    return await use(sandbox);
  } finally {
    await sandbox.close();
  }
}

/**
 * The host's WebGPU adapter, if it has one.
 * @param {Host} host
 */
export const findAdapter = (host) => inFreshSandbox(host, ({ call }) => call("describeAdapter"));

/** @param {Host} host */
export async function requireAdapter(host) {
  const adapter = await findAdapter(host);
  if (!adapter) throw new Failure(`WebGPU has no adapter in ${host.title}.`);
  return adapter;
}
