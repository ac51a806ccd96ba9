// What can be asked of a session and of a run, and the checks on it.

import { callUser, checkArray, checkName, checkRecord } from "../base/check.js";
import type { Graph } from "../graph/graph.js";
import type { LoadOptions } from "../io/download.js";
import type { ValueSpec } from "../tensor/spec.js";

/** For each input that is state, the output that feeds it in the next run. */
export type StateMap = Readonly<Record<string, string>>;

/** How to make a session. The options for loading apply to a source, not to a `Graph`. */
export interface SessionOptions extends LoadOptions {
  /** The default is "cpu". "auto" takes a hardware GPU if the model is large enough to gain. */
  device?: "cpu" | "webgpu" | "auto";
  /** If false, the nodes run as they were written. */
  optimize?: boolean;
  /**
   * The default is "exact". With "fast", a product by weights of 4 or 8 bits on the CPU may round
   * its activations to 8 bits, and a float16 model on WebGPU keeps its activations in float16, which
   * halves their memory and lets subgroup matrices multiply them. They can then overflow.
   */
  precision?: "exact" | "fast";
  state?: StateMap | ((inputs: readonly ValueSpec[], outputs: readonly ValueSpec[]) => StateMap);
  /**
   * Compiles and runs in a worker, which leaves this thread free. `runSync`, variables, JavaScript
   * operators and `gpuBuffer` are then `unsupported`.
   */
  worker?: boolean;
}

/**
 * The options that remain once a graph is at hand.
 * @internal
 */
export type CompileOptions = Required<
  Pick<SessionOptions, "device" | "optimize" | "precision" | "state">
> & {
  /** In place of `state`, the session lends a decoder's caches to its caller; see ort/caches.ts. */
  lendsCaches?: boolean;
};

/** How to run. */
export interface RunOptions {
  /** The values to return. The default is the declared outputs, less those that are state. */
  outputs?: readonly string[];
  /** The outputs to return as `DeviceTensor`s. */
  keepOnDevice?: readonly string[];
  /** Lets the event loop in at least every 50 ms, and stops the run when it is aborted. */
  signal?: AbortSignal;
}

/** @internal */
export const RUN_OPTIONS = ["outputs", "keepOnDevice", "signal"] as const;

/** @internal */
export function checkNames(option: string, names: readonly string[]): string[] {
  return Array.from(checkArray(option, names), (name) => checkName(`each of ${option}`, name));
}

/**
 * The option `state`, as [input, output] pairs.
 * @internal
 */
export function stateLinks(
  graph: Pick<Graph, "inputs" | "outputs">,
  state: CompileOptions["state"],
): string[][] {
  const links =
    typeof state === "function"
      ? callUser("the state function", () => state(graph.inputs, graph.outputs))
      : state;
  return Object.entries(checkRecord("state", links)).map(([input, output]) => [
    input,
    checkName(`the output for the state "${input}"`, output),
  ]);
}
