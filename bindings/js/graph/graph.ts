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

/** The value of an attribute. A subgraph is shown by its nodes. */
export type NodeAttribute =
  | number
  | string
  | readonly number[]
  | readonly string[]
  | Tensor
  | { readonly nodes: readonly GraphNode[] };

/** One operator of a graph. */
export interface GraphNode {
  readonly name: string;
  /** ONNX's name for the operator, after its domain if that is not the default. */
  readonly op: string;
  /** The names of values, with "" for an omitted one. */
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** With the defaults filled in. */
  readonly attributes: Readonly<Record<string, NodeAttribute>>;
}

/** A value of a graph, with the names of the nodes around it. */
export interface GraphValue extends ValueSpec {
  /** `null` for an input, a constant or a variable. */
  readonly producer: string | null;
  readonly consumers: readonly string[];
  /** The name that `nodes` uses for the value, if it is another. An output may rename a value. */
  readonly sameAs?: string;
}

/** How to write a model. */
export interface ExportOptions {
  /** Uses ONNX's default domain only, for runtimes that lack `com.microsoft` and `ai.onnx.ml`. */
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

/** An immutable graph, from `GraphBuilder.build` or `loadOnnx`. It keeps the nodes as written. */
export class Graph extends Resource {
  readonly inputs: readonly ValueSpec[];
  readonly outputs: readonly ValueSpec[];
  /** The model's `metadata_props`. Freezing and export keep them. */
  readonly metadata: Readonly<Record<string, string>>;
  /** The number of operators. Inputs and constants do not count. */
  readonly nodeCount: number;
  readonly #owned: Owned<Handle<"Graph">>;
  #nodes: readonly GraphNode[] | undefined;
  #values: Map<string, GraphValue> | undefined;

  /** A graph comes from `GraphBuilder.build` or `loadOnnx`. */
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

  /** The input, constant, result or output of this name. */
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

  /** A listing, with a line for each input, constant, node and output. */
  override toString(): string {
    return this.owned.native.graphToString(this.owned.handle);
  }

  /** A diagram in Graphviz's DOT language. */
  toDot(): string {
    return this.owned.native.graphToDot(this.owned.handle);
  }

  /**
   * The graph as an ONNX model, at opset 21 unless a node needs a newer one.
   * A variable becomes an initializer with its current value. Assignments must be frozen away first.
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
