// What can be asked of a session and of a run, and the checks on it.

import { callUser, checkArray, checkName, checkRecord } from "../base/check.js";
import type { Graph } from "../graph/graph.js";
import type { LoadOptions } from "../io/download.js";
import type { ValueSpec } from "../tensor/spec.js";

/**
 * Maps each input that is state to the output whose value it gets in the next run, such as
 * `{ h0: "hn" }`.
 */
export type StateMap = Readonly<Record<string, string>>;

/**
 * The options of `Session.create`. The loading options apply only when the model is a file, not a
 * `Graph`.
 */
export interface SessionOptions extends LoadOptions {
  /**
   * Where to run. The default is `"cpu"`. `"auto"` uses a hardware GPU if there is one and the
   * model is large enough to run faster on it.
   */
  device?: "cpu" | "webgpu" | "auto";
  /** The default is true. With false, the nodes run as they are in the model, without fusion. */
  optimize?: boolean;
  /**
   * The default is `"exact"`. `"fast"` trades accuracy for speed in two cases. On the CPU, a matrix
   * product with 4-bit or 8-bit weights may round its activations to 8 bits. On WebGPU, a float16
   * model keeps its activations in float16, which halves their memory but lets them overflow.
   */
  precision?: "exact" | "fast";
  /**
   * Inputs that the session feeds by itself, from outputs of the previous run, such as an RNN's
   * hidden state. They start as zeros. A function gets the model's inputs and outputs, and returns
   * the map.
   *
   * @example
   * ```ts
   * const session = await Session.create("vad.onnx", { state: { state: "stateN" } });
   * ```
   */
  state?: StateMap | ((inputs: readonly ValueSpec[], outputs: readonly ValueSpec[]) => StateMap);
  /**
   * Compiles and runs the model in a worker, so that the page stays responsive. `runSync`,
   * variables, operators written in JavaScript and `gpuBuffer` then fail with `unsupported`.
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

/** The options of a session's `run`. */
export interface RunOptions {
  /** The names of the values to return. The default is every output that is not state. */
  outputs?: readonly string[];
  /**
   * The names of outputs to return as {@link DeviceTensor}s, without copying them to JavaScript.
   */
  keepOnDevice?: readonly string[];
  /** Cancels the run. With a signal, the run yields to the event loop at least every 50 ms. */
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
