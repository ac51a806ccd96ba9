// Which modules behave as in training while a `forward` is traced.
//
// The call decides: `run` and `toGraph` ask for inference by default, and a trainer for training.
// What `train()` and `eval()` leave behind only keeps some children out of that training.

import { Variable } from "../graph/variable.js";
import { idOf, MEMBERS, type TreeModule } from "./survey.js";

/** For each module, the ids of those whose `eval()` has reached it since the last `train()` did. */
const evals = new WeakMap<TreeModule, Set<number>>();
/** The modules that a `train()` has reached last. It counts where no pass decides. */
const leftInTraining = new WeakSet<TreeModule>();

/** The modes that a module's loss has seen in modules outside it, such as a teacher. */
class Outsiders {
  readonly #seen = new Map<TreeModule, boolean>();
  #changes = 0;

  /** Grows whenever one of those modes is no longer what was seen. */
  get version(): number {
    if ([...this.#seen].some(([module, trained]) => leftInTraining.has(module) !== trained)) {
      this.#seen.clear();
      this.#changes++;
    }
    return this.#changes;
  }

  trains(module: TreeModule): boolean {
    if (!this.#seen.has(module)) this.#seen.set(module, leftInTraining.has(module));
    return leftInTraining.has(module);
  }
}
const outsidersOf = new WeakMap<TreeModule, Outsiders>();

/** The modes that user code sees. */
interface Modes {
  trains(module: TreeModule): boolean;
  /** Follows a `train()` or an `eval()` that the code itself calls. */
  override(module: TreeModule, isTraining: boolean): void;
}

/** Those of the code that is being called. That is synchronous, so passes cannot interleave. */
let current: Modes | undefined;

function withModes<T>(modes: Modes, work: () => T): T {
  const outer = current;
  current = modes;
  try {
    return work();
  } finally {
    current = outer;
  }
}

/** One run, export or training step of a module. It keeps the modes that it began with. */
export class Pass implements Modes {
  readonly root: TreeModule;
  readonly #isTraining: boolean;
  /** In training: whether each module takes part in it. */
  readonly #modes = new Map<TreeModule, boolean>();
  readonly #outsiders: Outsiders;

  constructor(root: TreeModule, isTraining: boolean) {
    this.root = root;
    this.#outsiders = outsidersOf.get(root) ?? new Outsiders();
    outsidersOf.set(root, this.#outsiders);
    this.#isTraining = isTraining;
    if (isTraining) this.#descend(root);
  }

  trains(module: TreeModule): boolean {
    return this.#isTraining && (this.#modes.get(module) ?? !this.#isKeptOut(module));
  }

  /** The same for passes of one module in which the same parts, and the same outsiders, train. */
  get id(): string {
    return `${Array.from(this.#modes.values(), Number).join("")}/${this.#outsiders.version}`;
  }

  /** Does synchronous work, during which each module's `training` is that of this pass. */
  during<T>(work: () => T): T {
    return withModes(this, work);
  }

  /**
   * The same for code beside `forward`, such as a loss. A module there that is not below the root, such
   * as a teacher, is no part of what is trained, and keeps the mode that it was left in.
   */
  duringCallback<T>(work: () => T): T {
    // A copy, so that a change of mode in a callback applies to `forward` only from the next pass.
    const modes = new Map(this.#modes);
    const trains = (module: TreeModule) =>
      this.#isTraining && (modes.get(module) ?? this.#outsiders.trains(module));
    return withModes({ trains, override: modes.set.bind(modes) }, work);
  }

  override(module: TreeModule, isTraining: boolean): void {
    this.#modes.set(module, isTraining);
  }

  /** An `eval()` that reached the root too was meant for the whole, and the call overrules that. */
  #isKeptOut(module: TreeModule): boolean {
    const ofRoot = evals.get(this.root);
    return [...(evals.get(module) ?? [])].some((target) => !ofRoot?.has(target));
  }

  #descend(module: TreeModule): void {
    if (this.#modes.has(module)) return;
    this.#modes.set(module, !this.#isKeptOut(module));
    for (const [, member] of module[MEMBERS]()) {
      if (!(member instanceof Variable)) this.#descend(member);
    }
  }
}

/** Whether a module's `forward`, if it were called now, should behave as in training. */
export function isInTraining(module: TreeModule): boolean {
  return current ? current.trains(module) : leftInTraining.has(module);
}

/** Records a `train()` or an `eval()` of `target`. `reached` is that and every module below it. */
export function setMode(
  target: TreeModule,
  reached: Iterable<TreeModule>,
  isTraining: boolean,
): void {
  for (const module of reached) {
    if (isTraining) {
      evals.delete(module);
      leftInTraining.add(module);
    } else {
      evals.set(module, new Set(evals.get(module)).add(idOf(target)));
      leftInTraining.delete(module);
    }
    current?.override(module, isTraining);
  }
}
