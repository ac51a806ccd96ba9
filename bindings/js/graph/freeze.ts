// Freezing graphs for deployment.

import { checkChoice, checkFlag, checkOptions, refuse } from "../base/check.js";
import { whenFetched } from "../engine/gpu.js";
import { Graph } from "./graph.js";

/** What to do to a graph. Each switch defaults to true, and works without the others. */
export interface FreezeOptions {
  /** Drops dropout and assignments, uses running statistics, and makes variables constants. */
  removeTrainingOps?: boolean;
  /** Evaluates whatever does not depend on the inputs. */
  foldConstants?: boolean;
  /** Drops what the outputs do not need, and merges equal nodes and weights. */
  removeDeadCode?: boolean;
  /** Replaces groups of nodes by fewer standard operators. */
  fuse?: boolean;
  /** The target that fusions should suit. The default is "cpu". */
  device?: "cpu" | "webgpu";
}

/** What freezing did, as counted on the graph. */
export interface FreezeStats {
  readonly nodesBefore: number;
  readonly nodesAfter: number;
  readonly trainingOpsRemoved: number;
  readonly constantsFolded: number;
  readonly deadNodesRemoved: number;
  readonly opsFused: number;
  /** The size of the constants and variables. */
  readonly bytesBefore: number;
  readonly bytesAfter: number;
}

/** A frozen graph, and how it differs from the original. */
export interface FreezeResult {
  readonly graph: Graph;
  readonly stats: FreezeStats;
}

const SWITCHES = ["removeTrainingOps", "foldConstants", "removeDeadCode", "fuse"] as const;

/** Makes the smallest graph that serves for inference. The original is unchanged. */
export async function freeze(graph: Graph, options: FreezeOptions = {}): Promise<FreezeResult> {
  if (!(graph instanceof Graph)) refuse("what is frozen", "a Graph", graph);
  const { device = "cpu" } = checkOptions("freeze", options, [...SWITCHES, "device"]);
  const switches: Record<string, boolean> = {
    dispatchBound: checkChoice("device", device, ["cpu", "webgpu"]) === "webgpu",
  };
  for (const name of SWITCHES) switches[name] = checkFlag(name, options[name] ?? true);
  const stats = {};
  const frozen = await whenFetched(() => {
    const { native, handle } = graph.owned;
    return new Graph(native.graphFreeze(handle, switches, stats));
  });
  return { graph: frozen, stats: stats as FreezeStats };
}
