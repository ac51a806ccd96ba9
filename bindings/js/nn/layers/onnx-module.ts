// A graph as a module.

import { checkName, checkOptions, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import { GraphBuilder } from "../../builder/builder.js";
import { Value } from "../../builder/value.js";
import type { CallOptions } from "../../builder/weights.js";
import { Graph } from "../../graph/graph.js";
import { VariableStore } from "../../graph/variable-store.js";
import type { Data } from "../data.js";
import { Module } from "../module.js";
import { MEMBERS, type Member, RELEASE } from "../survey.js";
import { Tracer } from "../tracing/tracer.js";

/** For {@link OnnxModule}. */
export interface OnnxModuleOptions {
  /** Picks the weights that become parameters, under their names in the graph. By default none do. */
  trainable?: CallOptions["trainable"];
  /** The one value to give, which may be any that has a name. The default is the graph's outputs. */
  output?: string;
}

/** A copy of `graph` that reads the variables of `store` in place of the picked weights. */
function withVariables(graph: Graph, options: CallOptions): Graph {
  const b = new GraphBuilder();
  try {
    // In a builder, a name would be a promise of equal sizes, which a file's names are not.
    const inputs = Object.fromEntries(
      graph.inputs.map((input) => {
        const shape = input.shape?.map((dim) => (typeof dim === "number" ? dim : null)) ?? null;
        return [input.name, b.input(input.name, { ...input, shape })];
      }),
    );
    return b.build(b.call(graph, inputs, options));
  } finally {
    b.dispose();
  }
}

/**
 * A loaded model, or any other graph, as a module. It takes and gives a lone value where the graph
 * has only one, and otherwise a record by name. The graph runs as it was written, in either mode.
 */
export class OnnxModule<
  Input extends Data<Value> = Data<Value>,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #graph: Graph;
  readonly #store = new VariableStore();

  constructor(graph: Graph, options: OnnxModuleOptions = {}) {
    super();
    if (!(graph instanceof Graph)) refuse("OnnxModule: the graph", "a Graph", graph);
    const { trainable, output } = checkOptions("OnnxModule", options, ["trainable", "output"]);
    const { native, handle } = graph.owned;
    const part =
      output === undefined
        ? graph
        : new Graph(native.graphWithOutput(handle, checkName("OnnxModule: output", output)));
    try {
      this.#graph = withVariables(part, { trainable, store: this.#store });
    } finally {
      if (part !== graph) part.dispose();
    }
  }

  forward(b: GraphBuilder, x: Input): Output {
    const { inputs, outputs } = this.#graph;
    if (x instanceof Value && inputs.length !== 1) {
      const names = show(inputs.map(({ name }) => name));
      throw new HeddleError(
        "invalid-argument",
        `OnnxModule: the input must be a record of ${names}`,
      );
    }
    // The builder does not see the variables inside a graph that it calls.
    if (b instanceof Tracer)
      for (const name of this.#store.names()) b.used.add(this.#store.get(name));
    const results = b.call(this.#graph, x instanceof Value ? { [inputs[0]!.name]: x } : x);
    return (outputs.length === 1 ? results[outputs[0]!.name] : results) as Output;
  }

  /** @internal */
  override [MEMBERS](): Member[] {
    const store = this.#store;
    return [...store.names().map((name): Member => [name, store.get(name)]), ...super[MEMBERS]()];
  }

  /** @internal */
  override [RELEASE](): void {
    super[RELEASE]();
    this.#graph.dispose();
  }
}
