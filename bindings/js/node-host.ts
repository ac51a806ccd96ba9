// Replaces the browser's functions in host.ts with Node's. Only the entry points for Node import
// this file, so a bundler that builds a page never sees Node's modules.

import { closeSync, fstatSync, openSync, readSync } from "node:fs";
import { availableParallelism } from "node:os";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { Worker } from "node:worker_threads";
import { type Bytes, host } from "./base/host.js";
import type { StartWorker } from "./base/host-worker.js";

/** Node refuses to read 2 GiB at once. */
const MAX_READ = 2 ** 30;

function openFile(path: string): Bytes {
  const descriptor = openSync(path, "r");
  return {
    path,
    size: fstatSync(descriptor).size,
    read(target, offset) {
      for (let done = 0; done < target.length; ) {
        const length = Math.min(target.length - done, MAX_READ);
        const count = readSync(descriptor, target, done, length, offset + done);
        if (count === 0) throw new Error("the file ended early");
        done += count;
      }
    },
    close: () => closeSync(descriptor),
  };
}

host.files = {
  pathOf(location) {
    const text = String(location);
    if (text.startsWith("file:")) return fileURLToPath(text);
    return location instanceof URL || /^(https?|data|blob):/i.test(text) ? undefined : text;
  },
  beside: (path, name) => join(dirname(path), name),
  open: openFile,
};
// Node 20 has no such method.
host.freeChunk = ({ buffer }) => (buffer as ArrayBuffer).transfer?.(0);
host.nextTask = () => new Promise((resolve) => setImmediate(resolve));
host.cores = availableParallelism;
host.obstacleToThreads = () => undefined;

/** Bundlers find a worker's script by the literals in `create`. */
function starter(create: () => Worker): StartWorker {
  return (onFailure, onMessage) => {
    const worker = create().on("error", (error) => onFailure(error.message));
    if (onMessage) {
      worker
        .on("message", onMessage)
        .on("exit", (code) => onFailure(`it exited with code ${code}`));
    }
    worker.unref();
    return worker;
  };
}

// The program's own options, such as --import and --input-type, are not meant for these scripts.
host.startWorker = starter(
  () => new Worker(new URL("./node-worker.js", import.meta.url), { execArgv: [], env: {} }),
);
host.startSessionWorker = starter(
  () => new Worker(new URL("./node-session-worker.js", import.meta.url), { execArgv: [], env: {} }),
);
