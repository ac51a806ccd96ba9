// A structure with its names looked up: pieces that can each be compiled, or walked in JavaScript.
//
// A piece with no plain callback in it has a `build`. One that has walks its parts, and each longest
// stretch among them that can be built is one stage.

import { callUser, checkSignal, refuse } from "../../base/check.js";
import { nextSlice } from "../../base/schedule.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import type { Tensor } from "../../tensor/tensor.js";
import { awaitUser } from "../check.js";
import { checkFed, type Fed, leavesLike, leavesOf, type Tree, treeOf } from "../data.js";
import type { AnyModule } from "../module.js";
import type { Stage, Walker } from "../tracing/stage.js";
import { Tracer } from "../tracing/tracer.js";
import type { Event } from "./history.js";

type Build = (b: GraphBuilder, x: Tree<Value>) => Tree<Value>;
type Walk = (x: Tree<Fed>, walker: Walker) => Promise<Tree<Fed>>;

/** A part of a network that the engine can run by itself. */
export interface Compiled {
  /** What it is called in errors. */
  readonly name: string;
  readonly modules: readonly AnyModule[];
  readonly build: Build;
  /** Set if it only reports events, and so needs no plan of its own. */
  readonly reports?: readonly Event[];
}

/** A part that needs JavaScript. */
export interface Walked {
  /** The first plain callback in it. */
  readonly name: string;
  readonly walk: Walk;
}

/** A part of a network. A sequence keeps its steps, so that stretches can join across its ends. */
export type Piece = (Compiled | Walked) & { readonly steps?: readonly Piece[] };

/** A condition, function or combiner, as the user gave it. */
export type Callback = ((x: never) => unknown) | { build(b: GraphBuilder, x: never): unknown };

/** Whether a piece has no JavaScript in it. */
export function isCompiled(piece: Piece): piece is Compiled {
  return "build" in piece;
}

/** The same piece or callback, with the nodes that it builds named `label`. */
export function labelled<T extends Piece | Callback>(label: string, part: T): T {
  if (typeof part === "function" || !("build" in part)) return part;
  const build = (b: GraphBuilder, x: never) =>
    b instanceof Tracer ? b.labelled(label, () => part.build(b, x)) : part.build(b, x);
  return { ...part, build };
}

function record(b: GraphBuilder, event: Event): void {
  if (b instanceof Tracer) b.record(event);
}

async function callPlain(
  name: string,
  callback: (x: never) => unknown,
  x: Tree<Fed>,
  walker: Walker,
) {
  // A loop of nothing but callbacks would never let an abort in.
  if (walker.signal) await nextSlice();
  checkSignal(walker.signal);
  // A tensor that stayed on a device has to come back for JavaScript.
  const reads = leavesOf(x).map((leaf) => ("read" in leaf ? leaf.read() : leaf));
  const tensors = treeOf(x, await Promise.all(reads));
  return awaitUser(name, () => walker.pass.duringCallback(() => callback(tensors as never)));
}

/** Makes pieces, and the stages that they run in. */
export class Pieces {
  readonly #makeStage: (piece: Compiled) => Stage;

  constructor(makeStage: (piece: Compiled) => Stage) {
    this.#makeStage = makeStage;
  }

  /** How to run a piece from JavaScript. */
  walkOf(piece: Piece): Walk {
    if (!isCompiled(piece)) return piece.walk;
    const { reports } = piece;
    if (reports) {
      return async (x, walker) => {
        walker.events.push(...reports);
        return x;
      };
    }
    const stage = this.#makeStage(piece);
    return (x, walker) => walker.run(stage, x);
  }

  /** Reports an event, and passes its input on. */
  report(event: Event): Piece {
    const build: Build = (b, x) => {
      record(b, event);
      return x;
    };
    return { name: "the network", modules: [], build, reports: [event] };
  }

  module(name: string, module: AnyModule): Piece {
    const build: Build = (b, x) => callUser(name, () => module.forward(b, x as Value));
    return { name, modules: [module], build };
  }

  /** A function or a combiner. */
  transform(name: string, callback: Callback): Piece {
    if (typeof callback !== "function") return this.#built(name, callback);
    const walk: Walk = async (x, walker) => {
      walker.leavesEngine?.(name);
      const result = await callPlain(name, callback, x, walker);
      return checkFed(`what ${name} returns`, result as Tree<Fed>);
    };
    return { name, walk };
  }

  sequence(parts: readonly Piece[]): Piece {
    const steps = parts.flatMap((part) => part.steps ?? [part]);
    const plain = steps.find((step) => !isCompiled(step));
    if (!plain) return { ...this.#chain(steps as Compiled[]), steps };

    const walks: Walk[] = [];
    let stretch: Compiled[] = [];
    for (const step of [...steps, undefined]) {
      if (step && isCompiled(step)) {
        stretch.push(step);
        continue;
      }
      if (stretch.length > 0) walks.push(this.walkOf(this.#chain(stretch)));
      if (step) walks.push(step.walk);
      stretch = [];
    }
    const walk: Walk = async (x, walker) => {
      let current = x;
      for (const next of walks) current = await next(current, walker);
      return current;
    };
    return { name: plain.name, walk, steps };
  }

  conditional(name: string, condition: Callback, ifTrue: Piece, ifFalse: Piece): Piece {
    if (typeof condition !== "function" && isCompiled(ifTrue) && isCompiled(ifFalse)) {
      const predicate = this.#predicate(name, condition);
      const build: Build = (b, x) => {
        let form: Tree<Value> | undefined;
        const branch = (piece: Compiled) => () => {
          const results = piece.build(b, x);
          form ??= results;
          return leavesLike(form, results, `what each branch of ${name} gives`);
        };
        const results = b.cond(predicate.build(b, x) as Value, branch(ifTrue), branch(ifFalse));
        return treeOf(form!, results);
      };
      return { name, modules: [...ifTrue.modules, ...ifFalse.modules], build };
    }
    const holds = this.#test(name, condition);
    const [yes, no] = [this.walkOf(ifTrue), this.walkOf(ifFalse)];
    const walk: Walk = async (x, walker) => ((await holds(x, walker)) ? yes : no)(x, walker);
    return { name: firstPlain([ifTrue, ifFalse], condition, name), walk };
  }

  loop(name: string, condition: Callback, body: Piece, maxIterations: number): Piece {
    if (typeof condition !== "function" && isCompiled(body)) {
      const predicate = this.#predicate(name, condition);
      const build: Build = (b, x) => {
        const results = b.whileLoop(
          leavesOf(x),
          (...values) => predicate.build(b, treeOf(x, values)) as Value,
          (...values) =>
            leavesLike(x, body.build(b, treeOf(x, values)), "what a loop's body gives"),
          { maxIterations },
        );
        return treeOf(x, results);
      };
      return { name, modules: body.modules, build };
    }
    const holds = this.#test(name, condition);
    const pass = this.walkOf(body);
    const walk: Walk = async (x, walker) => {
      let current = x;
      for (let i = 0; i < maxIterations && (await holds(current, walker)); i++) {
        current = await pass(current, walker);
      }
      return current;
    };
    return { name: firstPlain([body], condition, name), walk };
  }

  /** Gives an array, with what each branch makes of the input. */
  fanOut(branches: readonly Piece[]): Piece {
    if (branches.every(isCompiled)) {
      const build: Build = (b, x) => branches.map((branch) => branch.build(b, x));
      return { name: "a parallel", modules: branches.flatMap(({ modules }) => modules), build };
    }
    const walks = branches.map((branch) => this.walkOf(branch));
    const walk: Walk = async (x, walker) => {
      const results: Tree<Fed>[] = [];
      // One after another, so that the history and the random draws have one order.
      for (const branch of walks) results.push(await branch(x, walker));
      return results;
    };
    return { name: branches.find((branch) => !isCompiled(branch))!.name, walk };
  }

  #chain(steps: readonly Compiled[]): Compiled {
    const isIdle = steps.every((step) => step.reports);
    return {
      name: steps.at(-1)?.name ?? "the network",
      modules: steps.flatMap((step) => step.modules),
      build: (b, x) => steps.reduce((current, step) => step.build(b, current), x),
      reports: isIdle ? steps.flatMap((step) => step.reports!) : undefined,
    };
  }

  #built(name: string, callback: Exclude<Callback, (x: never) => unknown>): Compiled {
    const build: Build = (b, x) => {
      const results = callUser(name, () => callback.build(b, x as never)) as Tree<Value>;
      return b instanceof Tracer ? b.checkValues(name, results) : results;
    };
    return { name, modules: [], build };
  }

  /** A compiled condition, as a piece that gives a scalar. */
  #predicate(name: string, condition: Exclude<Callback, (x: never) => unknown>): Compiled {
    const built = this.#built(name, condition);
    const build: Build = (b, x) => {
      const value = built.build(b, x) as Value;
      if (value.dtype !== "bool") refuse(`what ${name} returns`, "one bool", value.dtype ?? value);
      return value.shape?.length === 0 ? value : b.reshape(value, [], { label: name });
    };
    return { ...built, build };
  }

  /** A condition of either kind, for JavaScript to ask. */
  #test(name: string, condition: Callback): (x: Tree<Fed>, walker: Walker) => Promise<boolean> {
    if (typeof condition !== "function") {
      const run = this.walkOf(this.#predicate(name, condition));
      return async (x, walker) => ((await run(x, walker)) as Tensor).data[0] === 1;
    }
    return async (x, walker) => {
      const result = await callPlain(name, condition, x, walker);
      if (typeof result === "boolean" || typeof result === "number") return Boolean(result);
      return refuse(`what ${name} returns`, "true or false", result);
    };
  }
}

function firstPlain(parts: readonly Piece[], condition: Callback, name: string): string {
  return typeof condition === "function" ? name : parts.find((part) => !isCompiled(part))!.name;
}
