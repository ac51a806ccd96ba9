// Heddle as a backend of onnxruntime-common, for programs that no alias reaches.

import { READS_ALL } from "./open.js";
import { InferenceSession } from "./session.js";

/**
 * What onnxruntime-common's `registerBackend` takes. That package checks the sessions' shape, so
 * these types leave it open.
 */
export interface Backend {
  init(name: string): Promise<void>;
  createInferenceSessionHandler(model: string | Uint8Array, options?: object): Promise<never>;
}

/** Use it as `registerBackend("cpu", backend, 1000)`. */
export const backend: Backend = {
  async init() {},
  async createInferenceSessionHandler(model, options) {
    // The caller copies outputs into tensors of its own class, which it can do only on the CPU.
    const onCpu = { ...options, preferredOutputLocation: "cpu" as const, [READS_ALL]: true };
    const session = await InferenceSession.create(model, onCpu);
    return Object.assign(session, { dispose: () => session.release() }) as never;
  },
};
