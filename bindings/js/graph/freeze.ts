// Freezing graphs for deployment.

import { checkChoice, checkFlag, checkOptions, refuse } from "../base/check.js";
import { whenFetched } from "../engine/gpu.js";
import { Graph } from "./graph.js";

/** The options of {@link freeze}. Each switch is true by default, and works without the others. */
export interface FreezeOptions {
  /**
   * Removes dropout and assignments, has batch norms use their running statistics, and turns
   * variables into constants.
   */
  removeTrainingOps?: boolean;
  /** Computes ahead of time whatever does not depend on the inputs. */
  foldConstants?: boolean;
  /** Removes the nodes that no output needs, and merges duplicate nodes and weights. */
  removeDeadCode?: boolean;
  /** Replaces groups of nodes with fewer standard operators. */
  fuse?: boolean;
  /** The device that the fusions should suit. The default is `"cpu"`. */
  device?: "cpu" | "webgpu";
}

/** What {@link freeze} changed. */
export interface FreezeStats {
  /** The number of nodes in the original graph. */
  readonly nodesBefore: number;
  /** The number of nodes in the frozen graph. */
  readonly nodesAfter: number;
  /**
   * The number of dropouts, assignments and other nodes for training that were removed, plus the
   * batch norms that switched to their running statistics.
   */
  readonly trainingOpsRemoved: number;
  /** The number of nodes that were replaced by their constant results. */
  readonly constantsFolded: number;
  /** The number of unused or duplicate nodes that were removed. */
  readonly deadNodesRemoved: number;
  /** The number of nodes that fusion saved. */
  readonly opsFused: number;
  /** The size of the original graph's constants and variables. */
  readonly bytesBefore: number;
  /** The size of the frozen graph's constants and variables. */
  readonly bytesAfter: number;
}

/** What {@link freeze} resolves to. */
export interface FreezeResult {
  /** The frozen graph. */
  readonly graph: Graph;
  /** How it differs from the original. */
  readonly stats: FreezeStats;
}

const SWITCHES = ["removeTrainingOps", "foldConstants", "removeDeadCode", "fuse"] as const;

/**
 * Simplifies a graph for inference: it removes what only training needs, folds constants and fuses
 * nodes. It returns a new graph, and leaves the original unchanged.
 *
 * @example
 * ```ts
 * const { graph, stats } = await freeze(await loadOnnx("model.onnx"));
 * console.log(`${stats.nodesBefore} nodes became ${stats.nodesAfter}`);
 * const bytes = await graph.toOnnx();
 * ```
 */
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
