// Makes the outline of a graph, with its branches and loops.

import { Tensor } from "heddle";
import { firstElements } from "./elements.ts";
import { drawingOrder } from "./order.ts";
import type { Item, Outline, Scope } from "./outline.ts";
import { listText, numberText, typeText } from "./text.ts";
import type { Attribute, NodeView, View } from "./views.ts";

/** An outline, and how to read each weight in it, by its item. */
export interface Survey {
  outline: Outline;
  weights: Map<number, () => Tensor>;
}

const MOST_LISTED = 12;

function attributeText(value: Attribute): string {
  if (typeof value === "number") return numberText(value);
  if (typeof value === "string") return value;
  if (value instanceof Tensor) {
    return `${typeText(value)}: ${listText(firstElements(value, MOST_LISTED), value.size)}`;
  }
  if ("dtype" in value) return typeText(value);
  return `[${listText(value.slice(0, MOST_LISTED), value.length)}]`;
}

/** Heddle numbers the values that have no name, such as those in a branch. */
const isNumbered = (name: string) => /^([#%]|output_)\d+$/.test(name);

/** Adds one graph to a survey. */
class ScopeOutliner {
  readonly #survey: Survey;
  readonly #view: View;
  readonly #unknown: ReadonlySet<string>;
  readonly #parent: ScopeOutliner | undefined;
  readonly #scope: Scope = { name: "", owner: undefined, boxes: [], nodeCount: 0 };
  readonly #index: number;
  /** The values by the names that this graph uses for them. */
  readonly #values = new Map<string, number>();
  /** The box that stands for each value from outside. */
  readonly #outerBoxes = new Map<number, number>();

  constructor(survey: Survey, view: View, unknown: ReadonlySet<string>, parent?: ScopeOutliner) {
    this.#survey = survey;
    this.#view = view;
    this.#unknown = unknown;
    this.#parent = parent;
    this.#index = survey.outline.scopes.push(this.#scope) - 1;
  }

  addAll(): void {
    for (const { title, value } of this.#view.inputs) {
      const input = this.#addItem("input", title);
      this.#give(input, value, title);
      this.#scope.boxes.push(input);
    }
    for (const node of this.#view.nodes) this.#addNode(node);
    for (const { title, value } of this.#view.outputs) {
      const output = this.#addItem("output", title);
      this.#read(output, value);
      this.#scope.boxes.push(output);
    }
    this.#scope.boxes = drawingOrder(this.#survey.outline.items, this.#scope.boxes);
  }

  #addNode({ name, op, inputs, outputs, attributes, bodies }: NodeView): void {
    const index = this.#addItem("operator", name);
    const item = this.#item(index);
    item.title = op;
    item.isUnknown = this.#unknown.has(op);
    item.attributes = attributes.map(([key, value]) => [key, attributeText(value)]);
    for (const input of inputs.filter(Boolean)) this.#read(index, input);
    // "then_branch" goes before "else_branch".
    for (const [key, view] of bodies.toSorted(([a], [b]) => b.localeCompare(a))) {
      const body = new ScopeOutliner(this.#survey, view, this.#unknown, this);
      Object.assign(body.#scope, { name: key, owner: index });
      body.addAll();
      item.bodies.push(body.#index);
      this.#scope.nodeCount += body.#scope.nodeCount;
      for (const value of body.#outerBoxes.keys()) {
        if (!item.inputs.includes(value)) this.#connect(index, value);
      }
    }
    for (const [i, output] of outputs.entries()) {
      const made = outputs.length > 1 ? `Result ${i} of ${name}` : `Result of ${name}`;
      if (output) this.#give(index, output, isNumbered(output) ? made : output);
    }
    this.#scope.nodeCount++;
    this.#scope.boxes.push(index);
  }

  #item(index: number): Item {
    return this.#survey.outline.items[index]!;
  }

  #addItem(kind: Item["kind"], name: string): number {
    const lists = { inputs: [], outputs: [], sources: [], attributes: [], bodies: [] };
    const item = { kind, name, title: name, scope: this.#index, ...lists };
    return this.#survey.outline.items.push(item) - 1;
  }

  /** Adds the value that the graph calls `key`, and the page `name`. */
  #give(source: number, key: string, name: string): number {
    const spec = this.#view.typeOf(key);
    const [type, shape] = [spec ? typeText(spec) : "", spec?.shape ?? null];
    const value =
      this.#survey.outline.values.push({ name, key, type, shape, source, readers: [] }) - 1;
    this.#values.set(key, value);
    this.#item(source).outputs.push(value);
    return value;
  }

  /** A value that nothing has given yet comes from outside, or else is a weight. */
  #valueNamed(key: string): number {
    const known = this.#values.get(key);
    if (known !== undefined) return known;
    const outer = this.#view.outerName(key);
    if (this.#parent && outer !== undefined) return this.#parent.#valueNamed(outer);

    const name = isNumbered(key) ? "Constant" : key;
    const weight = this.#addItem("weight", name);
    const { read } = this.#view;
    if (read) this.#survey.weights.set(weight, () => read(key));
    return this.#give(weight, key, name);
  }

  #read(reader: number, key: string): void {
    const value = this.#valueNamed(key);
    const { readers } = this.#survey.outline.values[value]!;
    if (readers.at(-1) !== reader) readers.push(reader);
    this.#connect(reader, value);
  }

  #connect(reader: number, value: number): void {
    const { inputs, sources } = this.#item(reader);
    inputs.push(value);
    const { source } = this.#survey.outline.values[value]!;
    if (this.#item(source).kind === "weight") return;
    const box = this.#item(source).scope === this.#index ? source : this.#outerBox(value);
    if (!sources.includes(box)) sources.push(box);
  }

  #outerBox(value: number): number {
    let box = this.#outerBoxes.get(value);
    if (box === undefined) {
      box = this.#addItem("outer", this.#survey.outline.values[value]!.name);
      this.#item(box).outputs.push(value);
      this.#outerBoxes.set(value, box);
      this.#scope.boxes.push(box);
    }
    return box;
  }
}

/** Describes a graph. Nodes of the `unknown` operators are marked. */
export function survey(view: View, unknown: readonly string[] = []): Survey {
  const made: Survey = { outline: { items: [], values: [], scopes: [] }, weights: new Map() };
  new ScopeOutliner(made, view, new Set(unknown)).addAll();
  return made;
}
