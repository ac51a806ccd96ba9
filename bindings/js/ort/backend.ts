// Heddle as a backend of onnxruntime-common, for programs that no alias reaches.

import { InferenceSession } from "./session.js";
import { changeClass, type Tensor } from "./tensor.js";

/**
 * The interface that onnxruntime-common's `registerBackend` takes. That package calls its methods,
 * and you need not.
 */
export interface Backend {
  /** Does nothing: the engine starts with the first session. */
  init(name: string): Promise<void>;
  /** Creates a session for onnxruntime-common to wrap. */
  createInferenceSessionHandler(model: string | Uint8Array, options?: object): Promise<never>;
}

/** Whether a feed is a cache that is not empty, in a tensor of onnxruntime-common. */
function isFedBack([name, feed]: [string, unknown]): boolean {
  return name.startsWith("past") && "dataLocation" in Object(feed) && (feed as Tensor).size > 0;
}

/**
 * The caller reads each output into a tensor of its own class, unless it has that class already.
 * A program may hold several copies of the class, so it is learnt from a cache that is fed back.
 */
function keepingCaches({ run }: InferenceSession) {
  let prototype: object | undefined;
  return async (feeds: InferenceSession.FeedsType, fetches?: InferenceSession.FetchesType) => {
    const outputs = await run(feeds, fetches ?? {});
    const past = Object.entries(feeds).find(isFedBack);
    if (past) prototype = Object.getPrototypeOf(past[1]);
    if (prototype) for (const output of Object.values(outputs)) changeClass(output, prototype);
    return outputs;
  };
}

/**
 * Heddle as a backend of onnxruntime-common, for a library whose import you cannot redirect.
 * Register it with `registerBackend("cpu", backend, 1000)`.
 */
export const backend: Backend = {
  async init() {},
  async createInferenceSessionHandler(model, options) {
    // The caller copies outputs into tensors of its own class, which it can do only on the CPU.
    const onCpu = { ...options, preferredOutputLocation: "cpu" as const };
    const session = await InferenceSession.create(model, onCpu);
    return Object.assign(session, {
      run: keepingCaches(session),
      dispose: session.release,
    }) as never;
  },
};
