// The builder that modules are traced with.
//
// Besides computing its results, a forward pass has effects: batch norm updates its statistics, and
// a DynamicGraph tells where it went. A body of a branch or loop can have none, so this builder
// holds the effects as values, and carries those through every body beside the body's own.

import { checkArray, refuse } from "../../base/check.js";
import { GraphBuilder } from "../../builder/builder.js";
import { checkScanned } from "../../builder/control-flow.js";
import { OMITTED } from "../../builder/draft.js";
import type { LabelOptions, ScanResult } from "../../builder/options.js";
import { type Operand, Value } from "../../builder/value.js";
import type { Graph } from "../../graph/graph.js";
import { Variable } from "../../graph/variable.js";
import type { InputSpec } from "../../tensor/spec.js";
import { tensor } from "../../tensor/tensor.js";
import { mapTree, namedLeaves, rootName, type Tree } from "../data.js";
import type { Event } from "../dynamic/history.js";
import { FedValues } from "./fed-values.js";
import { FreeSizeGuard } from "./free-sizes.js";

/** The input that all random draws of a traced graph follow from. */
export const KEY = "random key";

/** The effects that a trace may have inside a branch or loop. */
export interface Effects {
  readonly buffers: readonly Variable[];
  readonly keepsHistory: boolean;
}

/** A variable's value after the updates that have been traced so far. */
export function latest(b: GraphBuilder, variable: Variable): Value {
  return b instanceof Tracer ? b.latest(variable) : b.variable(variable);
}

/** A builder that gathers assignments and events. */
export class Tracer extends GraphBuilder {
  /** All that may happen in a run. The log lists what did, by its place here. */
  readonly events: Event[] = [];
  /** The events inside a branch or loop. */
  readonly uncertain = new Set<Event>();
  /** The variables that have been read, and those that have been assigned to. */
  readonly used = new Set<Variable>();
  readonly assigned = new Set<Variable>();
  readonly fed = new FedValues(this.draft);
  readonly #effects: Effects;
  readonly #latest = new Map<Variable, Value>();
  readonly #sizes = new FreeSizeGuard();
  #log: Value | undefined;
  /** The events that are yet to be appended to the log. */
  #pending: number[] = [];
  #depth = 0;

  constructor(effects: Effects) {
    super();
    this.#effects = effects;
    this.draft.presentShape = (dims) => this.#sizes.present(dims);
    this.draft.onRead = (variable) => {
      this.used.add(variable);
      this.fed.exclude(this.variable(variable));
    };
    this.draft.effectCount = effects.buffers.length + Number(effects.keepsHistory);
  }

  /** The key, an int32 vector of any length. */
  get key(): Value {
    return this.input(KEY, { dtype: "int32", shape: [null] });
  }

  /** The gradient of each weight that the loss depends on. The other weights are left out. */
  weightGradients(loss: Value, weights: readonly Variable[]): [Variable, Value][] {
    const { draft } = this;
    const y = draft.value(loss).id;
    const sources = weights.map((weight) => draft.value(weight).id);
    let reached: Variable[] = [];
    // The backward pass of a deep model is large, and is no sign of a mistake.
    draft.warnsOfSize = false;
    draft.expectRoomFor(1);
    const gradients = draft.adding((native, handle) => {
      const ids = native.builderGradients(handle, y, sources, OMITTED, false);
      reached = weights.filter((_, i) => ids[i] !== OMITTED);
      return ids.filter((id) => id !== OMITTED);
    });
    return reached.map((weight, i) => [weight, gradients[i]!]);
  }

  /** The events that have happened, as an int32 vector. */
  get eventLog(): Value {
    if (this.#log && this.#pending.length === 0) return this.#log;
    const added = this.constant(tensor(Int32Array.from(this.#pending.splice(0))));
    this.#log = this.#log ? this.draft.helper("Concat", [this.#log, added], { axis: 0 }) : added;
    return this.#log;
  }

  /** An input for each leaf, under its dotted name. */
  inputs(specs: Tree<InputSpec>, name: string): Tree<Value> {
    return mapTree(specs, (spec: InputSpec, path) => this.input(path, spec), name);
  }

  /** A graph whose outputs are the leaves. */
  buildTree(outputs: Tree<Value>): Graph {
    return this.build(Object.fromEntries(namedLeaves(outputs, rootName(outputs, "output"))));
  }

  /** What `callback` returned, if that is values and it read no free size. */
  checkValues(callback: string, results: Tree<Value>): Tree<Value> {
    this.#sizes.expectNoneRead();
    return mapTree(results, (leaf: Value | Variable) => {
      if (leaf instanceof Value || leaf instanceof Variable) return this.draft.value(leaf);
      return refuse(`what ${callback} returns`, "a Value or a record of them", leaf);
    });
  }

  /** Gives the nodes that `build` adds this name, which errors and profiles show. */
  labelled<T>(label: string, build: () => T): T {
    return this.draft.method("the builder", { label }, [], build);
  }

  /** Names a variable's value, unless it is unused or the name is taken. */
  nameIfRead(name: string, variable: Variable): void {
    const { draft } = this;
    if (!draft.reads(variable) || draft.native.builderFind(draft.handle, name) !== OMITTED) return;
    if (this.variable(variable).name.startsWith("%")) this.named(name, variable);
  }

  latest(variable: Variable): Value {
    return this.#latest.get(variable) ?? this.variable(variable);
  }

  /** Has the updates of a buffer start from this value. */
  startFrom(variable: Variable, value: Value): void {
    this.#latest.set(variable, value);
  }

  override assign(variable: Variable, value: Operand): void {
    const isCarried = this.#depth === 0 || this.#effects.buffers.includes(variable);
    if (!isCarried || !(variable instanceof Variable)) {
      // This says what is wrong.
      super.assign(variable, value);
    }
    this.#latest.set(variable, this.draft.value(value, variable.dtype));
    this.assigned.add(variable);
  }

  /** Makes the gathered assignments those of the graph. */
  commit(): void {
    for (const variable of this.assigned) super.assign(variable, this.latest(variable));
  }

  /** Notes that a run which gets here has had this event. */
  record(event: Event): void {
    if (!this.#effects.keepsHistory) return;
    this.#pending.push(this.events.push(event) - 1);
    if (this.#depth > 0) this.uncertain.add(event);
  }

  /** Takes over the events of another trace, and the log of them if it needed one. */
  recordAll(events: readonly Event[], uncertain: ReadonlySet<Event>, log?: Value): void {
    if (!log) {
      for (const event of events) this.record(event);
      return;
    }
    const renumbered = this.draft.helper("Add", [log, this.events.length]);
    this.#log = this.draft.helper("Concat", [this.eventLog, renumbered], { axis: 0 });
    for (const event of events) this.events.push(event);
    for (const event of uncertain) this.uncertain.add(event);
  }

  override cond(
    predicate: Operand,
    thenBranch: () => readonly Operand[],
    elseBranch: () => readonly Operand[],
    options?: LabelOptions,
  ): Value[] {
    const effects = this.#carried();
    const branch = (build: () => readonly Operand[]) => () => this.#body(effects, build);
    return this.#resume(super.cond(predicate, branch(thenBranch), branch(elseBranch), options));
  }

  override whileLoop(
    initial: readonly Operand[],
    condition: (...variables: Value[]) => Operand,
    body: (...variables: Value[]) => readonly Operand[],
    options?: LabelOptions & { maxIterations?: number | Value },
  ): Value[] {
    const effects = this.#carried();
    const own = (variables: Value[]) => variables.slice(effects.length);
    const results = super.whileLoop(
      [...effects, ...checkArray("whileLoop: the initial values", initial)],
      (...variables) => condition(...own(variables)),
      (...variables) => this.#body(variables, () => body(...own(variables))),
      options,
    );
    return this.#resume(results);
  }

  override scan(
    initial: readonly Operand[],
    sequences: readonly Operand[],
    body: (carried: Value[], items: Value[]) => Partial<ScanResult<Operand>>,
    options?: LabelOptions,
  ): ScanResult {
    const effects = this.#carried();
    const step = (variables: Value[], items: Value[]) => {
      let outputs: Operand[] | undefined;
      const carried = this.#body(variables, () => {
        const returned = body(variables.slice(effects.length), items);
        outputs = checkScanned(returned).outputs;
        return returned.carried ?? [];
      });
      return { carried, outputs };
    };
    const start = [...effects, ...checkArray("scan: the initial values", initial)];
    const { carried, outputs } = super.scan(start, sequences, step, options);
    return { carried: this.#resume(carried), outputs };
  }

  override dispose(): void {
    this.#sizes.end();
    super.dispose();
  }

  /** The effects so far, as values. */
  #carried(): Value[] {
    const { buffers, keepsHistory } = this.#effects;
    return [
      ...buffers.map((buffer) => this.latest(buffer)),
      ...(keepsHistory ? [this.eventLog] : []),
    ];
  }

  /** Goes on from the effects that `values` begin with, and gives the rest. */
  #resume(values: readonly Value[]): Value[] {
    const { buffers, keepsHistory } = this.#effects;
    for (const [i, buffer] of buffers.entries()) this.#latest.set(buffer, values[i]!);
    if (keepsHistory) this.#log = values[buffers.length];
    return values.slice(this.draft.effectCount);
  }

  /** The effects after a body, and then its results. */
  #body(effects: readonly Value[], build: () => readonly Operand[]): Operand[] {
    this.#resume(effects);
    this.#depth++;
    try {
      const results = checkArray("what a branch or loop returns", build());
      return [...this.#carried(), ...results];
    } finally {
      this.#depth--;
    }
  }
}
