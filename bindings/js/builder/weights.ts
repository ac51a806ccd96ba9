// Which weights of a called graph become variables, and when two calls share one.

import { callUser, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Handle } from "../engine/native.js";
import { Parcel } from "../engine/parcel.js";
import type { Graph } from "../graph/graph.js";
import { Variable } from "../graph/variable.js";
import { VariableStore } from "../graph/variable-store.js";
import type { Tensor } from "../tensor/tensor.js";

/** Describes a floating-point constant of a graph, for the callbacks that choose among weights. */
export interface Weight {
  /** The size of each dimension. */
  readonly shape: readonly number[];
  /**
   * The names of the nodes that read it. These are often more telling than the weight's own name.
   */
  readonly consumers: readonly string[];
}

/** The options of a builder's `call`, which can turn the called graph's weights into variables. */
export interface CallOptions {
  /**
   * Called for each weight. Return true to make it a variable. It must choose at least one, and
   * needs `store`.
   */
  trainable?: (name: string, weight: Weight) => boolean;
  /**
   * The store that gets the new variables, under the weights' names. A variable that it already has
   * is reused, unless that came from a different weight with the same name.
   */
  store?: VariableStore;
}

/** For a variable that was made from a weight: that one's graph, and a hash of its elements. */
const origins = new WeakMap<Variable, { graph: WeakRef<Graph>; hash: number }>();

/** The elements have 16 bits or more, in a buffer of their own. */
function hashOf({ data }: Tensor): number {
  const words = new Uint16Array((data as Uint16Array).buffer);
  let hash = 0;
  for (let i = 0; i < words.length; i++) hash = Math.imul(hash ^ words[i]!, 0x1000193) + 1;
  return hash;
}

/** Names recur from graph to graph, so only an equal weight that has a name of its own is the same. */
function expectSameWeight(
  variable: Variable,
  graph: Graph,
  name: string,
  read: () => Tensor,
): void {
  const origin = origins.get(variable);
  if (!origin || origin.graph.deref() === graph) return;
  if (!name.startsWith("%") && origin.hash === hashOf(read())) return;
  throw new HeddleError(
    "invalid-argument",
    `call: the store's "${name}" is a weight of another graph. Give each graph its own store.namespace(), or to share the weight, create it in the store first`,
  );
}

/**
 * Gives `call` the id and the variable of each weight that is picked. The store gets the variables
 * that are new only if that succeeds.
 */
export function withPickedWeights<T>(
  graph: Graph,
  { trainable, store }: CallOptions,
  call: (weights: [number, Handle<"Variable">][]) => T,
): T {
  if (trainable === undefined) return call([]);
  if (typeof trainable !== "function") refuse("call: trainable", "a function", trainable);
  if (!(store instanceof VariableStore)) refuse("call: store", "a VariableStore", store);
  const made = new Map<string, Variable>();
  const variableFor = (name: string, read: () => Tensor): Variable => {
    const known = store.find(name);
    if (known) {
      expectSameWeight(known, graph, name, read);
      return known;
    }
    const initial = read();
    const variable = new Variable(initial);
    origins.set(variable, { graph: new WeakRef(graph), hash: hashOf(initial) });
    made.set(name, variable);
    return variable;
  };

  const tensors = new Parcel("Graph");
  try {
    const weights = tensors.native.graphWeights(graph.owned.handle, tensors.handle);
    const picks = weights.flatMap(({ id, name }, i): [number, Variable][] => {
      const { shape, consumers } = graph.value(name);
      const weight = { shape: shape as number[], consumers };
      if (!callUser("trainable", () => trainable(name, weight))) return [];
      return [[id, variableFor(name, () => tensors.read(i) as Tensor)]];
    });
    if (picks.length === 0) {
      const message = `call: trainable picked none of the graph's ${weights.length} weights`;
      throw new HeddleError("invalid-argument", message);
    }
    const result = call(picks.map(([id, variable]) => [id, variable.handle]));
    for (const [name, variable] of made) store.adopt(name, variable);
    return result;
  } catch (error) {
    for (const variable of made.values()) variable.dispose();
    throw error;
  } finally {
    tensors.dispose();
  }
}
