// Starts workers in a browser. Bundlers find the script of the pool's by the literals here.

import { messageOf } from "./base/check.js";
import type { StartWorker } from "./base/host-worker.js";

/**
 * A worker's script must be of the page's origin, but it may import one from a CDN. In an isolated
 * page WebKit allows only `import()` for that, so messages are held until the script is listening.
 */
function fromAnyOrigin(script: URL): Worker {
  const text = `const held = [];
const hold = (event) => (event.stopImmediatePropagation(), held.push(event.data));
addEventListener("message", hold);
import(${JSON.stringify(script)}).then(() => {
  removeEventListener("message", hold);
  for (const data of held) dispatchEvent(new MessageEvent("message", { data }));
}, reportError);`;
  const url = URL.createObjectURL(new Blob([text], { type: "text/javascript" }));
  try {
    return new Worker(url, { type: "module" });
  } finally {
    URL.revokeObjectURL(url);
  }
}

/** Tries each way in turn. A browser may refuse one at once, or later with an event. */
export function webWorkerStarter(fromOwnOrigin: () => Worker, script: () => URL): StartWorker {
  return (onFailure, onMessage) => {
    const ways = [fromOwnOrigin, () => fromAnyOrigin(script())];
    let worker: Worker | undefined;
    let first: unknown;

    function tryNext(reason: string): void {
      const way = ways.shift();
      if (!way) {
        onFailure(reason);
        return;
      }
      try {
        worker = way();
        worker.onmessage = ({ data }) => onMessage?.(data);
        worker.onerror = (event) => {
          event.preventDefault();
          // Only a script that ran has a message, and it would fail again.
          if (event.message) onFailure(event.message);
          else tryNext("its script did not load");
        };
        if (first) worker.postMessage(first);
      } catch (error) {
        tryNext(messageOf(error));
      }
    }

    tryNext("");
    return {
      postMessage(message, transfer = []) {
        first ??= message;
        worker?.postMessage(message, transfer);
      },
      terminate() {
        ways.length = 0;
        worker?.terminate();
      },
    };
  };
}

/** Starts pool-worker.ts. */
export const startWebPoolWorker = webWorkerStarter(
  () => new Worker(new URL("./pool-worker.js", import.meta.url), { type: "module" }),
  () => new URL("./pool-worker.js", import.meta.url),
);
