// A network whose structure is data.

import { callUser, checkName, refuse } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import { deepFreeze } from "../../tensor/spec.js";
import { type Data, leavesLike, type Tree, treeOf } from "../data.js";
import { type AnyModule, Module } from "../module.js";
import {
  INSPECT,
  KEEPS_HISTORY,
  MEMBERS,
  type Member,
  PROGRAM,
  RELEASE,
  Survey,
} from "../survey.js";
import { type Program, programOf, Stage } from "../tracing/stage.js";
import type { Event, History, HistoryEntry } from "./history.js";
import {
  type Callback,
  type Compiled,
  isCompiled,
  labelled,
  type Piece,
  Pieces,
} from "./pieces.js";
import {
  type Combiner,
  type Condition,
  checkStructure,
  ROOT,
  type Structure,
  sequence,
  type Transform,
} from "./structure.js";

/** The parts of one kind, by name. */
class Registry<T> extends Map<string, T> {
  readonly #kind: string;

  constructor(kind: string, entries: readonly [string, T][] = []) {
    super(entries);
    this.#kind = kind;
  }

  /** How errors speak of one. */
  describe(name: string): string {
    return `the ${this.#kind} ${JSON.stringify(name)}`;
  }

  /** `path` is the field of a structure that has the name, if one does. */
  find(name: string, path?: string): T {
    const found = this.get(name);
    if (found) return found;
    const known = Array.from(this.keys(), (key) => JSON.stringify(key)).join(", ");
    const others = known ? `the ${this.#kind}s are ${known}` : `there are no ${this.#kind}s`;
    const message = `there is no ${this.#kind} named ${JSON.stringify(name)}; ${others}`;
    throw new HeddleError("invalid-argument", path ? `${path}: ${message}` : message);
  }
}

/** Branches that give records are merged name by name. */
function merging(how: "concat" | "add" | "mean"): [string, Callback] {
  const build = (b: GraphBuilder, xs: Tree<Value>[]) => {
    const branches = xs.map((x) => leavesLike(xs[0]!, x, "what each parallel branch gives"));
    const merge = (_: Value, leaf: number) =>
      b.merge(
        branches.map((leaves) => leaves[leaf]!),
        how,
      );
    return treeOf(xs[0]!, branches[0]!.map(merge));
  };
  return [how, { build }];
}

/**
 * A network whose structure is data, and can change between runs. You add modules, conditions,
 * functions and combiners by name, and connect them with a {@link Structure}. A change does not
 * affect a run that has already started.
 *
 * @example
 * ```ts
 * const net = new DynamicGraph()
 *   .addModule("left", new Linear(4, 8))
 *   .addModule("right", new Linear(4, 8))
 *   .addModule("head", new Linear(8, 2))
 *   .setGraph(sequence(parallel(["left", "right"], "add"), "head"));
 * const y = await net.run(randn([1, 4]));
 * ```
 */
export class DynamicGraph<
  Input extends Data<Value> = Value,
  Output extends Data<Value> = Value,
> extends Module<Input, Output> {
  readonly #modules = new Registry<AnyModule>("module");
  readonly #conditions = new Registry<Callback>("condition");
  readonly #functions = new Registry<Callback>("function");
  readonly #combiners = new Registry("combiner", (["concat", "add", "mean"] as const).map(merging));
  /**
   * The steps that the last run or training step took, in order. A nested `DynamicGraph` has its
   * own history.
   */
  readonly #history: History = { entries: [] };
  #structure = deepFreeze(sequence());
  #compiled: { revision: string; program: Program; stages: Stage[] } | undefined;
  #isEntered = false;

  /** The current structure. It is read-only: change it with `setGraph` or `modifyGraph`. */
  get graph(): Structure {
    return this.#structure;
  }

  /** What the last run or training step did, in order. A nested network keeps its own. */
  get history(): readonly HistoryEntry[] {
    return this.#history.entries;
  }

  /** Empties `history`. */
  clearHistory(): void {
    this.#history.entries = [];
  }

  /**
   * Sets the structure to a copy of this one. The names in it need not exist until the network
   * runs.
   */
  setGraph(structure: Structure): this {
    this.#structure = deepFreeze(checkStructure(structure));
    return this.#edited();
  }

  /** Calls `edit` with a copy of the structure, and sets the structure to what it returns. */
  modifyGraph(edit: (structure: Structure) => Structure): this {
    return this.setGraph(callUser("the edit", () => edit(checkStructure(this.#structure))));
  }

  /** Adds a module under a new name. */
  addModule(name: string, module: Module<Data<Value>, Data<Value>>): this {
    if (this.#modules.has(checkName("a module's name", name))) {
      const message = `there is already a module named "${name}": use replaceModule`;
      throw new HeddleError("invalid-argument", message);
    }
    // The dotted names of two variables could otherwise be the same.
    if (name.includes(".")) refuse("a module's name", "without a dot", name);
    return this.#setModule(name, module);
  }

  /** Returns the module of this name. You may give its class as `Found`, which is not checked. */
  getModule<Found extends Module<Data<Value>, Data<Value>> = Module>(name: string): Found {
    return this.#modules.find(name) as Found;
  }

  /** Replaces the module of this name. The old one is not disposed. */
  replaceModule(name: string, module: Module<Data<Value>, Data<Value>>): this {
    this.#modules.find(name);
    return this.#setModule(name, module);
  }

  /** Removes a module. The structure must no longer name it by the next run. */
  removeModule(name: string): this {
    this.#modules.find(name);
    this.#modules.delete(name);
    return this.#edited();
  }

  /** Adds a condition for {@link conditional} and {@link loop}, replacing any of the same name. */
  addCondition<X extends Data<Value> = Value>(name: string, condition: Condition<X>): this {
    return this.#setCallback(this.#conditions, name, condition);
  }

  /** Adds a function for {@link fn}, replacing any of the same name. */
  addFunction<X extends Data<Value> = Value>(name: string, transform: Transform<X>): this {
    return this.#setCallback(this.#functions, name, transform);
  }

  /** Adds a combiner for {@link parallel}, replacing any of the same name. */
  addCombiner<X extends Data<Value> = Value>(name: string, combiner: Combiner<X>): this {
    return this.#setCallback(this.#combiners, name, combiner);
  }

  /** Returns the names of the modules. */
  moduleNames(): string[] {
    return [...this.#modules.keys()];
  }

  /** Returns the names of the conditions. */
  conditionNames(): string[] {
    return [...this.#conditions.keys()];
  }

  /** Returns the names of the functions. */
  functionNames(): string[] {
    return [...this.#functions.keys()];
  }

  /** Returns the names of the combiners, including the built-in ones. */
  combinerNames(): string[] {
    return [...this.#combiners.keys()];
  }

  /**
   * Adds the whole network to a graph, with `If` and `Loop` nodes. It fails with `unsupported` if
   * the structure uses a plain function.
   */
  forward(b: GraphBuilder, x: Input): Output {
    const piece = this.#resolve(new Pieces(stageOf));
    if (isCompiled(piece)) return this.#enter(() => piece.build(b, x) as Output);
    const message = `${piece.name} is a plain function, so the network cannot be one graph: give it as { build }`;
    throw new HeddleError("unsupported", message);
  }

  /** @internal */
  override get [KEEPS_HISTORY](): boolean {
    return true;
  }

  /** @internal */
  override [MEMBERS](): Member[] {
    return [...this.#modules, ...super[MEMBERS]()];
  }

  /** @internal */
  override [PROGRAM](): Program {
    // A subclass that wraps `forward` is traced like any other module.
    if (this.forward !== DynamicGraph.prototype.forward) return super[PROGRAM]();
    const { revision } = new Survey([this as AnyModule]);
    if (this.#compiled?.revision === revision) return this.#compiled.program;

    const stages: Stage[] = [];
    const keep = (piece: Compiled) => stages[stages.push(stageOf(piece)) - 1]!;
    const pieces = new Pieces(keep);
    const piece = this.#resolve(pieces);
    const program = isCompiled(piece)
      ? programOf(keep(piece))
      : { whole: undefined, walk: piece.walk };
    this[RELEASE]();
    this.#compiled = { revision, program, stages };
    return program;
  }

  /** @internal */
  override [RELEASE](): void {
    super[RELEASE]();
    for (const stage of this.#compiled?.stages ?? []) stage.dispose();
  }

  #edited(): this {
    this.invalidate();
    this[INSPECT]();
    return this;
  }

  #setModule(name: string, module: AnyModule): this {
    if (!(module instanceof Module)) refuse(this.#modules.describe(name), "a Module", module);
    this.#modules.set(name, module);
    return this.#edited();
  }

  #setCallback(registry: Registry<Callback>, name: string, callback: Callback): this {
    const what = registry.describe(checkName("the name", name));
    if (typeof callback !== "function" && typeof callback?.build !== "function") {
      refuse(what, "a function, or an object with a build function", callback);
    }
    registry.set(name, callback);
    return this.#edited();
  }

  /** The network as it is now, with the networks in it opened up. */
  #resolve(pieces: Pieces, path = ROOT): Piece {
    const start = pieces.report({ history: this.#history });
    return this.#enter(() =>
      pieces.sequence([start, this.#pieceOf(this.#structure, path, pieces)]),
    );
  }

  /** Does work on the network's parts, which must not lead back to the network. */
  #enter<T>(work: () => T): T {
    if (this.#isEntered) {
      throw new HeddleError("invalid-argument", "a DynamicGraph cannot run inside itself");
    }
    this.#isEntered = true;
    try {
      return work();
    } finally {
      this.#isEntered = false;
    }
  }

  /** The piece for the part at `path`. Its nodes are named by their paths, so that errors are too. */
  #pieceOf(structure: Structure, path: string, pieces: Pieces): Piece {
    const history = this.#history;
    const inner = (field: string, part: Structure) =>
      this.#pieceOf(part, `${path}.${field}`, pieces);
    const list = (field: string, parts: readonly Structure[]) =>
      parts.map((part, i) => inner(`${field}[${i}]`, part));
    const after = (event: Omit<Event, "history">, piece: Piece) =>
      pieces.sequence([pieces.report({ history, ...event }), piece]);
    const named = (registry: Registry<Callback>, field: string, name: string) => {
      const place = `${path}.${field}`;
      return [registry.describe(name), labelled(place, registry.find(name, place))] as const;
    };

    if (typeof structure === "string") {
      const module = this.#modules.find(structure, path);
      const entry = { kind: "module", name: structure } as const;
      if (module instanceof DynamicGraph && module.forward === DynamicGraph.prototype.forward) {
        return after({ entry }, module.#resolve(pieces, `${path}.graph`));
      }
      // A network further down tells for itself which of its variables a run uses.
      const used = new Survey([module], (below) => !below[KEEPS_HISTORY]).variables;
      const piece = pieces.module(this.#modules.describe(structure), module);
      return after({ entry, variables: new Set(used.keys()) }, labelled(path, piece));
    }
    switch (structure.kind) {
      case "sequence":
        return pieces.sequence(list("steps", structure.steps));
      case "conditional": {
        const { condition: name, ifTrue, ifFalse = sequence() } = structure;
        const condition = named(this.#conditions, "condition", name);
        const branch = (taken: boolean, part: Structure) =>
          after(
            { entry: { kind: "branch", name, taken } },
            inner(taken ? "ifTrue" : "ifFalse", part),
          );
        const branches = [branch(true, ifTrue), branch(false, ifFalse)] as const;
        return labelled(path, pieces.conditional(...condition, ...branches));
      }
      case "parallel": {
        const { branches, combiner: name } = structure;
        const results = pieces.fanOut(list("branches", branches));
        const combine = pieces.transform(...named(this.#combiners, "combiner", name));
        return pieces.sequence([results, after({ entry: { kind: "combine", name } }, combine)]);
      }
      case "loop": {
        const { body, condition: name, maxIterations } = structure;
        const iteration: Event = { history, entry: { kind: "iteration", name, index: 0 } };
        const pass = pieces.sequence([pieces.report(iteration), inner("body", body)]);
        const condition = named(this.#conditions, "condition", name);
        const passes = labelled(path, pieces.loop(...condition, pass, maxIterations));
        return after({ restarts: iteration }, passes);
      }
      case "fn": {
        const { name } = structure;
        const transform = pieces.transform(...named(this.#functions, "name", name));
        return after({ entry: { kind: "function", name } }, transform);
      }
    }
  }
}

function stageOf({ name, modules, build }: Compiled): Stage {
  return new Stage(name, modules, build, true);
}
