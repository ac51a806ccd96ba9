// Teaches Comlink to carry an AbortSignal, so that a page can cancel a call to its worker.

import { transferHandlers } from "comlink";

transferHandlers.set("AbortSignal", {
  canHandle: (value): value is AbortSignal => value instanceof AbortSignal,
  serialize(signal: AbortSignal) {
    const { port1, port2 } = new MessageChannel();
    const tell = () => port1.postMessage("abort");
    if (signal.aborted) tell();
    else signal.addEventListener("abort", tell);
    return [port2, [port2]];
  },
  deserialize(port: MessagePort) {
    const controller = new AbortController();
    port.onmessage = () => {
      controller.abort();
      port.close();
    };
    return controller.signal;
  },
});
