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

/** The options of {@link OnnxModule}. */
export interface OnnxModuleOptions {
  /**
   * Called for each weight. Return true to make it a parameter, under its name in the graph. By
   * default nothing is trainable.
   */
  trainable?: CallOptions["trainable"];
  /** Adds low-rank adapters, which are then the only parameters. */
  lora?: LoraOptions;
  /**
   * The name of one value to return, which may be an intermediate one. The default is the graph's
   * outputs.
   */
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
 * Wraps a graph, such as a pretrained ONNX model, as a module that can be fine-tuned or used inside
 * a larger network.
 *
 * It takes and returns a single value if the graph has only one, and otherwise an object by name.
 * The graph's nodes behave the same in training and in inference. A decoder's caches need not be
 * fed, and are then empty.
 *
 * @example
 * ```ts
 * const model = new OnnxModule(await loadOnnx("model.onnx"), { lora: { rank: 8 } });
 * console.log([...model.parameters().keys()]);
 * ```
 */
export class OnnxModule<
  Input extends Data<Value> = Data<Value>,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #graph: Graph;
  readonly #store = new VariableStore();
  readonly #caches: Map<string, EmptyCache>;

  /** Wraps the graph. Its weights are frozen, unless `trainable` chooses some. */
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
   * Returns the module as a graph. Without `inputSpec`, the graph has the original model's inputs
   * and outputs, so it can replace that model, for example in a `Decoder`.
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
