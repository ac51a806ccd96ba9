// What runs a module: stages, each of which is one compiled plan, and the program that orders them.

import type { Device } from "../../base/device.js";
import type { Tensor } from "../../tensor/tensor.js";
import { type Fed, kindOf, leavesOf, type Tree } from "../data.js";
import type { Event } from "../dynamic/history.js";
import type { Pass } from "../mode.js";
import { idOf, Survey, type TreeModule } from "../survey.js";
import { Cache } from "./cache.js";
import { type Build, Fragment } from "./fragment.js";
import { keyTensor, Plan } from "./plan.js";
import { coveringSpecs, freeSpecs, type Patterns, SizeNeeds } from "./shapes.js";
import { KEY, Tracer } from "./tracer.js";
import { traceForward } from "./user-code.js";

/** Enough for the modes, devices and kinds of input that one stage meets. */
const CACHED = 8;

/** How to run a stage. */
export interface StageSettings {
  readonly pass: Pass;
  readonly device: Device;
  readonly signal: AbortSignal | undefined;
  /** Gives the random key. It is called only if the stage draws. */
  key(): readonly number[];
  /** Leaves the buffers as they are. */
  readonly isRehearsal?: boolean;
}

/** What a program reports to as it goes. */
export interface Walker {
  readonly pass: Pass;
  readonly events: Event[];
  readonly signal: AbortSignal | undefined;
  run(stage: Stage, input: Tree<Fed>): Promise<Tree<Tensor>>;
  /** Called before a plain function or combiner makes tensors that no trace accounts for. */
  leavesEngine?(what: string): void;
}

/** The stages of a module, and the JavaScript between them. */
export interface Program {
  /** The one stage, if there is no JavaScript. */
  readonly whole: Stage | undefined;
  walk(input: Tree<Fed>, walker: Walker): Promise<Tree<Fed>>;
}

/** The program of one stage. */
export function programOf(whole: Stage): Program {
  return { whole, walk: (input, walker) => walker.run(whole, input) };
}

/** The plan of a key. One that could not be created is tried afresh. */
export function planIn<T extends Plan>(plans: Cache<T>, key: string, make: () => T): T {
  if (plans.find(key)?.hasFailed) plans.delete(key);
  return plans.get(key, make);
}

/** A stretch of a network with no JavaScript in it, with its traces and its plans. */
export class Stage {
  readonly #name: string;
  readonly #modules: readonly TreeModule[];
  readonly #build: Build;
  /** Whether `build` records events of its own, besides those of the modules. */
  readonly #recordsEvents: boolean;
  readonly #fragments = new Cache<Fragment>(CACHED);
  readonly #plans = new Cache<Plan>(CACHED);
  readonly #patterns: Patterns = {};
  /** The modes and kinds of input for which `build` needs sizes that are numbers. */
  readonly #needsSizes = new SizeNeeds();
  #revision = "";

  /** `modules` are those that `build` uses, and `name` says in errors what it is. */
  constructor(name: string, modules: readonly TreeModule[], build: Build, recordsEvents = false) {
    this.#recordsEvents = recordsEvents;
    this.#name = name;
    this.#modules = modules;
    this.#build = build;
  }

  /** The trace for such an input, in the modes of a pass. It lasts until the next call. */
  fragmentFor(input: Tree<Fed>, pass: Pass): Fragment {
    const survey = pass.during(() => new Survey(this.#modules));
    if (survey.revision !== this.#revision) this.dispose();
    this.#revision = survey.revision;

    const keepsHistory = this.#recordsEvents || survey.keepsHistory;
    const effects = { buffers: survey.buffers, keepsHistory };
    const build: Build = (b, x) => traceForward(b, pass, this.#modules, () => this.#build(b, x));
    const key = `${survey.mode} ${kindOf(input)}`;
    return this.#needsSizes.trace(key, freeSpecs(input), input, (specs) => {
      const trace = () => new Fragment(this.#name, specs, effects, build);
      return this.#fragments.get(survey.mode + JSON.stringify(specs), trace);
    });
  }

  /** Gives the results, and appends to `events`. The input is read before this returns. */
  async run(input: Tree<Fed>, settings: StageSettings, events: Event[]): Promise<Tree<Tensor>> {
    const { pass, device, signal, isRehearsal = false } = settings;
    const fragment = this.fragmentFor(input, pass);
    const patterns = { ...this.#patterns };
    const specs = coveringSpecs(patterns, input);
    const planKey = JSON.stringify([idOf(fragment), device, isRehearsal, specs]);
    const plan = planIn(this.#plans, planKey, () => {
      const b = new Tracer({ buffers: [], keepsHistory: true });
      try {
        const results = fragment.apply(b, b.inputs(specs, "input"), b.key);
        if (!isRehearsal) b.commit();
        return new Plan(b, { result: leavesOf(results) }, device);
      } finally {
        b.dispose();
      }
    });
    const key = keyTensor(fragment.isRandom ? settings.key() : []);
    const outputs = await plan.run({ input, [KEY]: key }, signal, events);
    // Shapes that failed must not make later plans more general.
    Object.assign(this.#patterns, patterns);
    return fragment.resultsAmong(outputs);
  }

  /** Drops the traces and plans. A run that still needs one makes it again. */
  dispose(): void {
    this.#fragments.clear();
    this.#plans.clear();
    this.#needsSizes.clear();
  }
}
