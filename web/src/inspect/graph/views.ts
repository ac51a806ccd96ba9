// One way to read two kinds of graph: one that Heddle has loaded, and one that a file only states.

import type { Graph, GraphNode, GraphOutline, OutlineNode, OutlineValue, Tensor } from "heddle";

/** A node, with the outer values that its bodies read left out of its inputs. */
export interface NodeView extends Pick<GraphNode, "name" | "op" | "inputs" | "outputs"> {
  attributes: [name: string, value: Attribute][];
  bodies: [name: string, body: View][];
}

/** Any attribute but a graph. */
export type Attribute = Exclude<
  (GraphNode | OutlineNode)["attributes"][string],
  { nodes: unknown }
>;

/** An input or an output: what the page calls it, and what the nodes call its value. */
export interface PortView {
  title: string;
  value: string;
}

/** A graph or a subgraph. */
export interface View {
  inputs: PortView[];
  outputs: PortView[];
  nodes: NodeView[];
  typeOf(name: string): OutlineValue | undefined;
  /** For a value from outside a subgraph, its name there. */
  outerName(name: string): string | undefined;
  /** Absent where the weights have not been read. */
  read?(name: string): Tensor;
}

type Entries<Node extends GraphNode | OutlineNode> = [string, Node["attributes"][string]][];

const isGraph = (value: unknown) => typeof value === "object" && "nodes" in value!;
const bodiesOf = <Node extends GraphNode | OutlineNode>({ attributes }: Node) =>
  (Object.entries(attributes) as Entries<Node>).filter(([, value]) => isGraph(value));
const plainAttributesOf = ({ attributes }: GraphNode | OutlineNode) =>
  Object.entries(attributes).filter(([, value]) => !isGraph(value)) as NodeView["attributes"];

/** How many of a node's last inputs are there only for its bodies to read. */
function captureCount(node: GraphNode): number {
  if (bodiesOf(node).length === 0) return 0;
  return node.op === "If" ? node.inputs.length - 1 : Number(node.attributes.captures ?? 0);
}

function loadedNode(graph: Graph, node: GraphNode): NodeView {
  const captures = captureCount(node);
  return {
    ...node,
    inputs: node.inputs.slice(0, node.inputs.length - captures),
    attributes: plainAttributesOf(node).filter(([name]) => name !== "captures"),
    bodies: bodiesOf(node).map(([name]) => [name, loadedView(graph.subgraph(node, name), node)]),
  };
}

/** A loaded graph. A subgraph's ports have only numbers, so they are named after its `owner`'s. */
export function loadedView(graph: Graph, owner?: GraphNode): View {
  const captured = owner?.inputs.slice(owner.inputs.length - captureCount(owner)) ?? [];
  const parameters = graph.inputs.slice(0, graph.inputs.length - captured.length);
  const outer = new Map(captured.map((name, i) => [`input_${parameters.length + i}`, name]));
  const isLoop = owner?.op === "Loop";
  const inputTitles = isLoop ? ["iteration", "condition"] : [];
  const outputTitles = [...(isLoop ? ["condition"] : []), ...(owner?.outputs ?? [])];
  return {
    inputs: parameters.map(({ name }, i) => ({ title: inputTitles[i] ?? name, value: name })),
    outputs: graph.outputs.map(({ name }, i) => ({
      title: outputTitles[i] || name,
      value: graph.value(name).sameAs ?? name,
    })),
    nodes: graph.nodes.map((node) => loadedNode(graph, node)),
    typeOf: (name) => graph.value(name),
    outerName: (name) => outer.get(name),
    read: (name) => graph.constant(name),
  };
}

/** A graph as its file states it. Only its ports and its weights have types. */
export function statedView(graph: GraphOutline): View {
  const weights = new Map<string, OutlineValue | undefined>();
  for (const initializer of graph.initializers) weights.set(initializer.name, initializer);
  for (const { op, outputs, attributes } of graph.nodes) {
    if (op === "Constant") weights.set(outputs[0]!, attributes.value as OutlineValue | undefined);
  }
  const ports = new Map([...graph.outputs, ...graph.inputs].map((port) => [port.name, port]));
  const portView = ({ name }: OutlineValue) => ({ title: name, value: name });
  return {
    inputs: graph.inputs.map(portView),
    outputs: graph.outputs.map(portView),
    nodes: graph.nodes
      .filter(({ op }) => op !== "Constant")
      .map((node) => ({
        ...node,
        attributes: plainAttributesOf(node),
        bodies: bodiesOf(node).map(([name, body]) => [name, statedView(body as GraphOutline)]),
      })),
    typeOf: (name) => weights.get(name) ?? ports.get(name),
    outerName: (name) => (weights.has(name) ? undefined : name),
  };
}
