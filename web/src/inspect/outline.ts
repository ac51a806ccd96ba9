// A graph as plain data, which a worker can send to the page.

import {
  type Graph,
  type GraphNode,
  type GraphValue,
  type NodeAttribute,
  Tensor,
  type ValueSpec,
} from "heddle";
import { plural, shapeText } from "../shared/format.ts";

/** A value at one end of an item. */
export interface Port extends Pick<GraphValue, "name" | "dtype" | "shape"> {
  /** The index of the item that gives it. A weight has none. */
  source: number | undefined;
}

/** A box of the diagram: an input, an operator or an output. */
export interface Item {
  kind: "input" | "operator" | "output";
  name: string;
  /** The operator, or else the name. */
  title: string;
  inputs: Port[];
  outputs: Port[];
  attributes: [name: string, text: string][];
  /** For an operator: its name, and those of the nodes in its branches or body. */
  nodeNames?: string[];
}

/** What the page knows of a graph. */
export interface Outline {
  /** Each comes after those that it reads. */
  items: Item[];
  inputs: readonly ValueSpec[];
  nodeCount: number;
}

const MOST_LISTED = 12;

function attributeText(value: NodeAttribute): string {
  if (typeof value === "number")
    return String(Number.isInteger(value) ? value : +value.toPrecision(6));
  if (typeof value === "string") return value;
  if (value instanceof Tensor) return `${value.dtype}, ${shapeText(value.shape)}`;
  if ("nodes" in value) return `a graph of ${plural(value.nodes.length, "node")}`;
  const listed = value.slice(0, MOST_LISTED).map(attributeText);
  return `[${listed.join(", ")}${value.length > MOST_LISTED ? ", …" : ""}]`;
}

/** The nodes of a branch or a body, at every depth. */
function nodesIn(attribute: NodeAttribute): GraphNode[] {
  if (typeof attribute !== "object" || !("nodes" in attribute)) return [];
  return attribute.nodes.flatMap((node) => [
    node,
    ...Object.values(node.attributes).flatMap(nodesIn),
  ]);
}

/** Describes a graph. */
export function outlineOf(graph: Graph): Outline {
  const items: Item[] = [];
  const sources = new Map<string, number>();
  const port = (name: string): Port => {
    const { dtype, shape } = graph.value(name);
    return { name, dtype, shape, source: sources.get(name) };
  };
  function add(item: Omit<Item, "inputs" | "outputs">, reads: string[], gives: string[]) {
    const inputs = reads.map(port);
    for (const name of gives) sources.set(name, items.length);
    items.push({ ...item, inputs, outputs: gives.map(port) });
  }

  for (const { name } of graph.inputs) {
    add({ kind: "input", name, title: name, attributes: [] }, [], [name]);
  }
  for (const { name, op, inputs, outputs, attributes } of graph.nodes) {
    const inner = Object.values(attributes).flatMap(nodesIn);
    const captured = new Set(inner.flatMap((node) => node.inputs));
    const outer = [...captured].filter((each) => sources.has(each) && !inputs.includes(each));
    const texts = Object.entries(attributes).map(([key, value]): [string, string] => [
      key,
      attributeText(value),
    ]);
    const nodeNames = [name, ...inner.map((node) => node.name)];
    const item = { kind: "operator", name, title: op, attributes: texts, nodeNames } as const;
    add(item, [...inputs.filter(Boolean), ...outer], outputs.filter(Boolean));
  }
  for (const { name } of graph.outputs) {
    add({ kind: "output", name, title: name, attributes: [] }, [name], []);
  }
  return { items, inputs: graph.inputs, nodeCount: graph.nodeCount };
}
