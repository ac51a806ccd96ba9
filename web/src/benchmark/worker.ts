// Times workloads on one build. An engine starts once, so each build gets a worker of its own.

import { GraphBuilder, manualSeed, randn, Session } from "heddle";
import { type Device, serve } from "../shared/serve.ts";
import { WORKLOADS } from "./workloads.ts";

/** The median time of a workload, and what it computed. */
export interface Timing {
  ms: number;
  runs: number;
  output: Float32Array;
}

const WARM_UP_MS = 200;
const MEASURE_MS = 400;

async function measure(index: number, device: Device): Promise<Timing> {
  const { shape, build } = WORKLOADS[index]!;
  manualSeed(index);
  const b = new GraphBuilder();
  const weight = (shape: number[], terms: number) => b.mul(b.constant(randn(shape)), terms ** -0.5);
  const graph = b.build({ y: build(b, b.input("x", { dtype: "float32", shape }), weight) });
  // #region
  const session = await Session.create(graph, { device });
  const feeds = { x: randn(shape) };

  async function timeRuns(budget: number) {
    const times = [];
    const end = performance.now() + budget;
    do {
      const start = performance.now();
      await session.run(feeds);
      times.push(performance.now() - start);
    } while (performance.now() < end);
    return times.sort((a, b) => a - b);
  }
  // #endregion

  const { y } = await session.run(feeds);
  // The pool's threads join in only once the event loop has had some turns.
  if (index === 0) await new Promise((resolve) => setTimeout(resolve, WARM_UP_MS));
  if (device === "cpu") await timeRuns(WARM_UP_MS);
  const times = await timeRuns(MEASURE_MS);
  session.dispose();
  return { ms: times[times.length >> 1]!, runs: times.length, output: y!.as("float32").data };
}

const api = serve({ measure });

/** What the page can call. */
export type Api = typeof api;
