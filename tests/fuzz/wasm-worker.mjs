// Loads, compiles and runs each model that it is sent, and answers with how that ended.

import { parentPort, workerData } from "node:worker_threads";
import { HeddleError, init, loadOnnx, memory, ones, Session, shutdown, zeros } from "heddle";

const MOST_FED_ELEMENTS = 2 ** 18;
const RUN_MILLISECONDS = 50;
/** The heap that a small model may need until it runs. */
const MOST_HEAP_BYTES = 2 ** 28;

function feedsOf(inputs, freeSize) {
  const feeds = inputs.map(({ name, dtype, shape, sequence }) => {
    const fixed = (shape ?? [2, 3]).map((size) => (typeof size === "number" ? size : freeSize));
    if (fixed.reduce((a, b) => a * b, 1) > MOST_FED_ELEMENTS) return [];
    const value = (dtype === "string" ? zeros : ones)(fixed, dtype);
    return [[name, sequence ? [value] : value]];
  });
  return Object.fromEntries(feeds.flat());
}

async function attempt(bytes, enter) {
  let graph;
  let session;
  const signal = AbortSignal.timeout(RUN_MILLISECONDS);
  try {
    enter("load");
    graph = await loadOnnx(bytes);
    enter("compile");
    session = await Session.create(graph, { optimize: bytes.length % 4 > 0 });
    enter("run");
    for (const size of [2, 3]) await session.run(feedsOf(graph.inputs, size), { signal });
    return { code: "ran" };
  } catch (error) {
    if (error === signal.reason) return { code: "aborted" };
    const code = error instanceof HeddleError ? error.code : "internal";
    return { code, message: code === "internal" ? (error.cause ?? error).stack : error.message };
  } finally {
    session?.dispose();
    graph?.dispose();
  }
}

const start = () => init({ ...workerData, threads: 1 });
await start();

parentPort.on("message", async (bytes) => {
  let heapBeforeRun;
  const outcome = await attempt(bytes, (phase) => {
    if (phase === "run") heapBeforeRun = memory().heapBytes;
    parentPort.postMessage({ phase });
  });
  const heap = outcome.code === "internal" ? Infinity : memory().heapBytes;
  if (outcome.code !== "internal" && (heapBeforeRun ?? heap) > MOST_HEAP_BYTES) {
    Object.assign(outcome, { code: "greedy", message: "the heap grew before any run" });
  }
  // The heap never shrinks, so only a new one shows what the next model takes.
  if (heap > MOST_HEAP_BYTES / 2) await shutdown().then(start);
  parentPort.postMessage(outcome);
});
