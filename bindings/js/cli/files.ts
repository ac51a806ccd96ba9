// Reading and writing the files that the command line names.

import { randomUUID } from "node:crypto";
import {
  closeSync,
  fsync,
  openSync,
  renameSync,
  rmSync,
  writeFile as writeDescriptor,
} from "node:fs";
import { readFile, realpath, stat, writeFile } from "node:fs/promises";
import { basename, dirname, join } from "node:path";
import { promisify } from "node:util";
import { messageOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";

const INTERRUPTIONS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Parses a file, and names it in any error. */
export async function parseFile<T>(path: string, parse: (bytes: Uint8Array) => T): Promise<T> {
  try {
    return parse(await readFile(path));
  } catch (cause) {
    throw new HeddleError("load-failed", `could not read ${path}: ${messageOf(cause)}`, { cause });
  }
}

/** Calls `cleanUp` if a signal is about to end the process. Gives a function that stops that. */
function whenInterrupted(cleanUp: () => void): () => void {
  const stop = () => {
    for (const signal of INTERRUPTIONS) process.off(signal, onSignal);
  };
  const onSignal = (signal: NodeJS.Signals) => {
    cleanUp();
    stop();
    // With no listener left, the signal ends the process as a shell expects.
    process.kill(process.pid, signal);
  };
  for (const signal of INTERRUPTIONS) process.on(signal, onSignal);
  return stop;
}

async function fillAndClose(descriptor: number, content: Uint8Array | string): Promise<void> {
  try {
    await promisify(writeDescriptor)(descriptor, content);
    await promisify(fsync)(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

/**
 * Writes each file whole or not at all. None is replaced until all have been written. A pipe or a
 * device is written to, never replaced.
 */
export async function writeWhole(files: Iterable<[string, Uint8Array | string]>): Promise<void> {
  // Drafts are created and renamed synchronously, so that a signal finds this list up to date.
  const drafts = new Map<string, string>();
  const removeDrafts = () => {
    for (const draft of drafts.keys()) rmSync(draft, { force: true });
  };
  const stopListening = whenInterrupted(removeDrafts);
  let current = "";
  try {
    for (const [path, content] of files) {
      current = path;
      const existing = await stat(path).catch(() => undefined);
      if (existing && !existing.isFile()) {
        await writeFile(path, content);
        continue;
      }
      const target = existing ? await realpath(path) : path;
      const draft = join(dirname(target), `.${basename(target)}.${randomUUID()}`);
      const descriptor = openSync(draft, "wx", existing?.mode);
      drafts.set(draft, target);
      await fillAndClose(descriptor, content);
    }
    for (const [draft, target] of drafts) {
      current = target;
      renameSync(draft, target);
    }
  } catch (cause) {
    removeDrafts();
    // Node's message goes on to name the draft.
    throw new Error(`could not write ${current}: ${messageOf(cause).split(",")[0]}`, { cause });
  } finally {
    stopListening();
  }
}
