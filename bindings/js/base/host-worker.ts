// Workers, as browsers and Node both provide them.

/** The part of a worker that Heddle uses. In Node it does not keep the program alive until `ref`. */
export interface HostWorker {
  postMessage(message: unknown, transfer?: ArrayBuffer[]): void;
  terminate(): unknown;
  ref?(): void;
  unref?(): void;
}

/** Starts a worker. The first message may be sent more than once, so it must not transfer buffers. */
export type StartWorker = (
  onFailure: (reason: string) => void,
  onMessage?: (message: unknown) => void,
) => HostWorker;
