// What differs between hosts. This file has the versions for browsers, and node-host.ts replaces them.

import { startWebPoolWorker } from "../web-worker.js";
import type { StartWorker } from "./host-worker.js";

/** A file that is open. */
export interface Bytes {
  readonly size: number;
  /** Where another thread can open it too. */
  readonly path?: string;
  /** Fills `target` with the bytes from `offset` on. */
  read(target: Uint8Array, offset: number): void;
  /** Says that the bytes before `offset` will not be read again. */
  release?(offset: number): void;
  close?(): void;
}

interface Host {
  files?: {
    /** The path that a location stands for, or nothing if it has to be fetched. */
    pathOf(location: string | URL): string | undefined;
    beside(path: string, name: string): string;
    open(path: string): Bytes;
  };
  /**
   * Frees a chunk of a download at once. It is for a host that allocates each chunk even if it is
   * offered a buffer to fill. A browser fills that buffer, and would keep a chunk's memory anyway.
   */
  freeChunk?(chunk: Uint8Array): void;
  /** Resolves in a later task of the event loop. */
  nextTask(): Promise<void>;
  cores(): number;
  /** Why there can be no workers that share memory, if that is so. */
  obstacleToThreads(): string | undefined;
  /** Starts a worker that runs pool-worker.ts. */
  startWorker: StartWorker;
  /** Starts a worker that runs worker/server.ts. Browsers load their version on first use. */
  startSessionWorker?: StartWorker;
}

/** The present host. */
export const host: Host = {
  // A timer would be held to 4 ms, and to a second in a background tab.
  nextTask: () =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = () => {
        port1.close();
        resolve();
      };
      port2.postMessage(null);
    }),
  cores: () => globalThis.navigator?.hardwareConcurrency ?? 1,
  obstacleToThreads() {
    if (typeof Worker !== "function") return "this context cannot start workers";
    if (!globalThis.crossOriginIsolated) return "the page is not cross-origin isolated";
    // WebKitGTK isolates a page, and still lets it share no memory.
    return globalThis.SharedArrayBuffer ? undefined : "this host has no SharedArrayBuffer";
  },
  startWorker: startWebPoolWorker,
};
