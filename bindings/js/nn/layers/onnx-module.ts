// A graph as a module.

import { checkName, checkOptions, checkRecord, refuse, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import { GraphBuilder } from "../../builder/builder.js";
import { Value } from "../../builder/value.js";
import type { CallOptions } from "../../builder/weights.js";
import { Graph } from "../../graph/graph.js";
import { VariableStore } from "../../graph/variable-store.js";
import type { InputSpec } from "../../tensor/spec.js";
import type { Data, Like } from "../data.js";
import { Module, type ModuleGraphOptions } from "../module.js";
import { MEMBERS, type Member, RELEASE } from "../survey.js";
import { Tracer } from "../tracing/tracer.js";
import { type EmptyCache, emptyCachesOf } from "./empty-caches.js";
import { type LoraOptions, withAdapters } from "./lora.js";

/** For {@link OnnxModule}. */
export interface OnnxModuleOptions {
  /** Picks the weights that become parameters, under their names in the graph. By default none do. */
  trainable?: CallOptions["trainable"];
  /** Adds low-rank adapters, which are then the only parameters. */
  lora?: LoraOptions;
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
 * A decoder's caches that are not fed are empty.
 */
export class OnnxModule<
  Input extends Data<Value> = Data<Value>,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #graph: Graph;
  readonly #store = new VariableStore();
  readonly #caches: Map<string, EmptyCache>;

  constructor(graph: Graph, options: OnnxModuleOptions = {}) {
    super();
    if (!(graph instanceof Graph)) refuse("OnnxModule: the graph", "a Graph", graph);
    checkOptions("OnnxModule", options, ["trainable", "lora", "output"]);
    const { trainable, lora, output } = options;
    if (lora !== undefined && trainable !== undefined) {
      throw new HeddleError("invalid-argument", "OnnxModule: give lora or trainable, not both");
    }
    this.#caches = emptyCachesOf(graph);
    const { native, handle } = graph.owned;
    const part =
      output === undefined
        ? graph
        : new Graph(native.graphWithOutput(handle, checkName("OnnxModule: output", output)));
    try {
      this.#graph =
        lora === undefined
          ? withVariables(part, { trainable, store: this.#store })
          : withAdapters(part, lora, this.#store);
    } finally {
      if (part !== graph) part.dispose();
    }
  }

  forward(b: GraphBuilder, x: Input): Output {
    const { inputs, outputs } = this.#graph;
    const needed = inputs.map(({ name }) => name).filter((name) => !this.#caches.has(name));
    if (x instanceof Value && needed.length !== 1) {
      const message = `OnnxModule: the input must be a record of ${show(needed)}`;
      throw new HeddleError("invalid-argument", message);
    }
    const given =
      x instanceof Value ? { [needed[0]!]: x } : checkRecord("OnnxModule: the input", x);
    const fed = { ...given } as Record<string, Value>;
    const example = fed[needed[0]!];
    for (const { name } of inputs) {
      const empty = this.#caches.get(name);
      if (empty && example) fed[name] ??= empty(b, example);
    }
    // The builder does not see the variables inside a graph that it calls.
    if (b instanceof Tracer)
      for (const name of this.#store.names()) b.used.add(this.#store.get(name));
    const results = b.call(this.#graph, fed);
    return (outputs.length === 1 ? results[outputs[0]!.name] : results) as Output;
  }

  /**
   * With no `inputSpec`, the graph has the model's own inputs and outputs, so it can take the model's
   * place, as in a `Decoder`.
   */
  override toGraph(inputSpec?: Like<Input, InputSpec>, options?: ModuleGraphOptions): Graph {
    if (inputSpec !== undefined) return super.toGraph(inputSpec, options);
    const { native, handle } = this.#graph.owned;
    return new Graph(native.graphWithAdapters(handle, [], 1));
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
