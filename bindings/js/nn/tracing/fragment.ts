// A traced piece of a network, as a pure function.
//
// Its graph takes the buffers and a random key as inputs, and gives the updated buffers as outputs.
// So it can run once to find a step's path and again within the step, with the same dropout masks
// both times, and with its updates made only by the plan that commits them.

import type { Value } from "../../builder/value.js";
import { Graph } from "../../graph/graph.js";
import type { Variable } from "../../graph/variable.js";
import type { InputSpec } from "../../tensor/spec.js";
import type { Tensor } from "../../tensor/tensor.js";
import { leavesOf, mapTree, namedLeaves, type Tree, treeOf } from "../data.js";
import type { Event } from "../dynamic/history.js";
import { type Effects, KEY, Tracer } from "./tracer.js";

/** Adds the operators of a piece of a network. */
export type Build = (b: Tracer, x: Tree<Value>) => Tree<Value>;

/** The output that lists a run's events. */
export const LOG = "event log";

/** The same graph, with its draws following from the key; or nothing if it makes none. */
function keyed(graph: Graph): Graph | undefined {
  const { native, handle } = graph.owned;
  return native.graphDraws(handle) ? new Graph(native.graphKeyRandomOps(handle, KEY)) : undefined;
}

/** One trace. */
export class Fragment {
  readonly events: readonly Event[];
  readonly uncertain: ReadonlySet<Event>;
  /** Whether its results depend on the key. */
  readonly isRandom: boolean;
  readonly #graph: Graph;
  readonly #buffers: readonly Variable[];
  readonly #assigned: readonly Variable[];
  /** The form of its results. */
  readonly #results: Tree<number>;

  /** `name` says in errors what `build` is. */
  constructor(name: string, specs: Tree<InputSpec>, effects: Effects, build: Build) {
    const b = new Tracer(effects);
    try {
      const x = b.inputs(specs, "input");
      // Inputs cannot be declared inside a body.
      b.key;
      for (const [i, buffer] of effects.buffers.entries()) {
        b.startFrom(buffer, b.input(`buffer.${i}`, buffer));
      }
      const results = b.checkValues(name, build(b, x));

      this.events = b.events;
      this.uncertain = b.uncertain;
      this.#buffers = effects.buffers;
      this.#assigned = [...b.assigned];
      this.#results = mapTree(results, () => 0);
      const written = b.buildTree({
        result: leavesOf(results),
        assigned: this.#assigned.map((variable) => b.latest(variable)),
        ...(b.uncertain.size > 0 && { [LOG]: b.eventLog }),
      });
      const pure = written.owned.complete(() => keyed(written));
      if (pure) written.dispose();
      this.#graph = pure ?? written;
      this.isRandom = pure !== undefined;
    } finally {
      b.dispose();
    }
  }

  /** Adds a copy to another trace, whose shapes it then takes on. */
  apply(b: Tracer, x: Tree<Value>, key: Value): Tree<Value> {
    const buffer = this.#buffers.map((variable) => b.latest(variable));
    const inputs = Object.fromEntries(namedLeaves<Value>({ input: x, buffer, [KEY]: key }));
    const outputs = b.call(this.#graph, inputs);
    for (const [i, variable] of this.#assigned.entries()) {
      b.assign(variable, outputs[`assigned.${i}`]!);
    }
    b.recordAll(this.events, this.uncertain, outputs[LOG]);
    return this.resultsAmong(outputs);
  }

  /** Its results, from outputs that are named as its own are. */
  resultsAmong<T>(outputs: Readonly<Record<string, T>>): Tree<T> {
    const results = leavesOf(this.#results).map((_, i) => outputs[`result.${i}`]!);
    return treeOf(this.#results, results);
  }

  dispose(): void {
    this.#graph.dispose();
  }
}

/** What happened in a run, of the events of its trace. With no log, each did, once and in order. */
export function eventsIn(events: readonly Event[], log: Tensor | undefined): readonly Event[] {
  return log ? Array.from(log.data as Int32Array, (id) => events[id]!) : events;
}
