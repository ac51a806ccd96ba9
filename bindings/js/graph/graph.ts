// Graphs, as users inspect and save them.

import { checkFlag, checkName, checkOptions, refuse, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { whenFetched } from "../engine/gpu.js";
import type { Handle, NativeNode } from "../engine/native.js";
import { Owned, Resource } from "../engine/owned.js";
import { Parcel } from "../engine/parcel.js";
import { dtypeInfo } from "../tensor/dtype.js";
import { allocateElements } from "../tensor/element.js";
import { deepFreeze, type ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";

/**
 * The value of a node's attribute. A subgraph, such as a branch of `If`, is an object with its
 * `nodes`.
 */
export type NodeAttribute =
  | number
  | string
  | readonly number[]
  | readonly string[]
  | Tensor
  | { readonly nodes: readonly GraphNode[] };

/** One node of a graph: an operator with its inputs, outputs and attributes. */
export interface GraphNode {
  /** The node's name, which errors and profiles quote. */
  readonly name: string;
  /**
   * The operator's ONNX name. One outside the default domain has its domain in front, as in
   * `com.microsoft.Gelu`.
   */
  readonly op: string;
  /** The names of the values that it reads, with `""` for an optional one that is omitted. */
  readonly inputs: readonly string[];
  /** The names of the values that it computes. */
  readonly outputs: readonly string[];
  /** Its attributes by name, with the defaults filled in. */
  readonly attributes: Readonly<Record<string, NodeAttribute>>;
}

/** A value in a graph, with the nodes that compute and read it. */
export interface GraphValue extends ValueSpec {
  /** The name of the node that computes it, or `null` for an input, a constant or a variable. */
  readonly producer: string | null;
  /** The names of the nodes that read it. */
  readonly consumers: readonly string[];
  /** The name that `nodes` uses for the value, if it is another. An output may rename a value. */
  readonly sameAs?: string;
}

/** The options of a graph's `toOnnx`. */
export interface ExportOptions {
  /**
   * Writes only operators of ONNX's default domain, for runtimes that lack `com.microsoft` and
   * `ai.onnx.ml`. The default is false.
   */
  standard?: boolean;
}

/** Attributes as users see them. */
export function presentAttributes(
  attributes: NativeNode["attributes"],
  tensors: Parcel,
): GraphNode["attributes"] {
  const present = (value: NativeNode["attributes"][string]): NodeAttribute => {
    if (typeof value !== "object" || Array.isArray(value)) return value;
    if ("tensor" in value) return tensors.read(value.tensor) as Tensor;
    return { nodes: value.nodes.map((inner) => presentNode(inner, tensors)) };
  };
  return Object.fromEntries(
    Object.entries(attributes).map(([name, value]) => [name, present(value)]),
  );
}

function presentNode(node: NativeNode, tensors: Parcel): GraphNode {
  return { ...node, attributes: presentAttributes(node.attributes, tensors) };
}

/**
 * A model's nodes and weights, before it is compiled. Get one from {@link loadOnnx} or a
 * {@link GraphBuilder}, and then inspect it, run it in a {@link Session}, or save it. It never
 * changes.
 *
 * @example
 * ```ts
 * const graph = await loadOnnx("model.onnx");
 * console.log(graph.inputs, graph.nodes.map((node) => node.op));
 * const session = await Session.create(graph);
 * ```
 */
export class Graph extends Resource {
  /** The name, dtype and shape of each input. */
  readonly inputs: readonly ValueSpec[];
  /** The name, dtype and shape of each output. */
  readonly outputs: readonly ValueSpec[];
  /**
   * The key-value pairs that the model's author stored in the file (ONNX's `metadata_props`).
   * Freezing, quantising and export keep them.
   */
  readonly metadata: Readonly<Record<string, string>>;
  /** The number of nodes. Inputs and constants do not count. */
  readonly nodeCount: number;
  readonly #owned: Owned<Handle<"Graph">>;
  /** The nodes, in an order in which each comes after those that it reads from. */
  #nodes: readonly GraphNode[] | undefined;
  #values: Map<string, GraphValue> | undefined;

  /** Do not call this: get a graph from {@link loadOnnx} or from a builder's `build`. */
  constructor(internal: never);
  /** @internal */
  constructor(handle: Handle<"Graph">);
  constructor(handle: Handle<"Graph">) {
    super();
    if (typeof handle?.delete !== "function") {
      throw new HeddleError("invalid-argument", "a Graph comes from GraphBuilder or loadOnnx");
    }
    this.#owned = new Owned(handle, "Graph");
    const { native } = this.owned;
    [this.inputs, this.outputs, this.metadata] = this.owned.complete(() =>
      deepFreeze([
        native.graphInputs(handle),
        native.graphOutputs(handle),
        Object.fromEntries(native.graphMetadata(handle)),
      ] as const),
    );
    this.nodeCount = native.graphNodeCount(handle);
  }

  /** @internal */
  get owned(): Owned<Handle<"Graph">> {
    return this.#owned;
  }

  /** The operators, in topological order. */
  get nodes(): readonly GraphNode[] {
    const { native, handle } = this.owned;
    this.#nodes ??= Parcel.temporary((tensors) =>
      deepFreeze(native.graphNodes(handle, tensors.handle).map((n) => presentNode(n, tensors))),
    );
    return this.#nodes;
  }

  /**
   * Looks up an input, a constant, an intermediate value or an output by name. It fails if there is
   * none.
   */
  value(name: string): GraphValue {
    const { native, handle } = this.owned;
    this.#values ??= new Map(native.graphValues(handle).map((v) => [v.name, deepFreeze(v)]));
    const value = this.#values.get(name);
    if (value) return value;
    throw new HeddleError("invalid-argument", `the graph has no value named ${show(name)}`);
  }

  /** A copy of the constant of this name, such as a weight. It needs no session. */
  constant(name: string): Tensor {
    const { native, handle } = this.owned;
    checkName("a constant's name", name);
    return Parcel.temporary((tensors) => {
      if (native.graphConstant(handle, name, tensors.handle)) return tensors.read(0) as Tensor;
      throw new HeddleError("invalid-argument", `the graph has no constant named ${show(name)}`);
    });
  }

  /**
   * A branch or the body of one of {@link nodes}, as a graph of its own. Its inputs are `input_0`,
   * `input_1` and so on: the body's parameters, and then the outer values that it reads, which are
   * the node's last inputs. Its outputs are `output_0` and so on.
   *
   * @example
   * const graph = await loadOnnx("model.onnx");
   * const choice = graph.nodes.find(({ op }) => op === "If");
   * if (choice) console.log(graph.subgraph(choice, "then_branch").nodeCount);
   */
  subgraph(node: GraphNode, attribute: string): Graph {
    const index = this.nodes.indexOf(node);
    if (index < 0) refuse("the node", "one of this graph's nodes", node);
    if (!Object.hasOwn(Object(node.attributes[attribute]), "nodes")) {
      refuse("the attribute", `one of ${node.op}'s that holds a graph`, attribute);
    }
    return new Graph(this.owned.native.graphSubgraph(this.owned.handle, index, attribute));
  }

  /** Lists the graph as text, with a line for each input, constant, node and output. */
  override toString(): string {
    return this.owned.native.graphToString(this.owned.handle);
  }

  /** Returns a diagram of the graph in Graphviz's DOT language. */
  toDot(): string {
    return this.owned.native.graphToDot(this.owned.handle);
  }

  /**
   * Returns the bytes of an ONNX file, at opset 21 unless a node needs a newer one. A variable is
   * written as an initializer with its current value. A graph that assigns to variables must go
   * through {@link freeze} first.
   */
  async toOnnx(options: ExportOptions = {}): Promise<Uint8Array<ArrayBuffer>> {
    const { standard = false } = checkOptions("toOnnx", options, ["standard"]);
    checkFlag("standard", standard);
    return (await whenFetched(() => this.write(standard))).file;
  }

  /**
   * The file, with the number of nodes in its main graph and the size of its weights.
   * @internal
   */
  write(standard: boolean): { file: Uint8Array<ArrayBuffer>; nodes: number; weightBytes: number } {
    const { engine, handle } = this.owned;
    let file = new Uint8Array();
    let written = 0;
    const sink = {
      reserve: engine.callback((size: number) => {
        file = allocateElements(dtypeInfo("uint8"), size) as Uint8Array<ArrayBuffer>;
      }),
      write: engine.callback((bytes: Uint8Array) => {
        file.set(bytes, written);
        written += bytes.length;
      }),
    };
    const counts = engine.native.graphWrite(handle, sink, standard);
    return { file, ...counts };
  }

  dispose(): void {
    this.owned.dispose();
  }
}
