// The process of a Node sandbox: it answers each message with the result of a task. With the
// argument "webgpu", it has WebGPU as a page does.

import * as tasks from "../tasks.mjs";
import { installDawn } from "./dawn.mjs";

const ready = process.argv.includes("webgpu") && import("webgpu").then(installDawn);

function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

process.on("message", async (/** @type {[string, ...unknown[]]} */ [task, ...args]) => {
  try {
    await ready;
    process.send?.({ result: await Reflect.get({ ...tasks, cpuMs }, task)(...args) });
  } catch (error) {
    process.send?.({ error });
  }
});
process.on("disconnect", () => process.exit());
