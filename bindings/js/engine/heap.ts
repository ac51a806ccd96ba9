// Puts the wait for a model's download to use.

import { currentEngine } from "./engine.js";

/** Each step has the engine survey its heap, which is too slow for every chunk. */
const STEP_BYTES = 4 << 20;

/**
 * A listener for the bytes that a load has received. It has the engine's heap grow and touch as
 * many, so that the weights are later copied into pages that are ready.
 */
export function preparingHeap(): (received: number) => void {
  let prepared = 0;
  return (received) => {
    if (received < prepared + STEP_BYTES) return;
    prepared = received;
    currentEngine()?.native.heapPrepare(received);
  };
}
