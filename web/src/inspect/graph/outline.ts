// A model as plain data, which a worker can send to the page. Its parts refer to each other by
// their positions in the outline's lists.

import type { Dimension } from "heddle";

/** What flows along an edge. A branch that reads an outer value shares that value's entry. */
export interface Value {
  name: string;
  /** What its graph calls it, which may be only a number. */
  key: string;
  /** Its dtype and shape in words, or "" if they are not known. */
  type: string;
  shape: readonly Dimension[] | null;
  /** The item that gives it. */
  source: number;
  /** The items that read it, at any depth. */
  readers: number[];
}

/**
 * Something that can be picked. All but weights are boxes of a diagram. An "outer" item stands, in a
 * branch or a loop, for a value that comes from outside it.
 */
export interface Item {
  kind: "input" | "outer" | "weight" | "operator" | "output";
  name: string;
  /** The operator, or else the name. */
  title: string;
  scope: number;
  inputs: number[];
  outputs: number[];
  /** The boxes of its own scope that it reads from, each once. */
  sources: number[];
  attributes: [name: string, text: string][];
  /** The scopes of its branches, or of its body. */
  bodies: number[];
  /** Heddle lacks its operator. */
  isUnknown?: boolean;
}

/** The main graph, a branch or a loop's body. Each has a diagram of its own. */
export interface Scope {
  /** The attribute that holds it, or "" for the main graph. */
  name: string;
  /** The item that it belongs to. */
  owner: number | undefined;
  /** Its items from top to bottom. Each comes after those that it reads. */
  boxes: number[];
  /** Its operators, with those in its own branches and loops. */
  nodeCount: number;
}

/** What the page knows of a graph. The first scope is the main graph. */
export interface Outline {
  items: Item[];
  values: Value[];
  scopes: Scope[];
}

/** The scopes from the main graph down to this one. */
export function pathTo({ items, scopes }: Outline, scope: number): number[] {
  const path = [scope];
  for (let owner = scopes[scope]!.owner; owner !== undefined; owner = scopes[path[0]!]!.owner) {
    path.unshift(items[owner]!.scope);
  }
  return path;
}

/** How often each operator occurs, at any depth. */
export function operatorCounts({ items }: Outline): Map<string, number> {
  const counts = new Map<string, number>();
  for (const { kind, title } of items) {
    if (kind === "operator") counts.set(title, (counts.get(title) ?? 0) + 1);
  }
  return counts;
}
