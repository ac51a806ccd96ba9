// Which modules behave as in training while a `forward` is traced.
//
// The call decides: `run` and `toGraph` ask for inference by default, and a trainer for training.
// What `train()` and `eval()` leave behind only keeps some children out of that training.

import { Variable } from "../variable.js";
import { type AnyModule, idOf, MEMBERS } from "./survey.js";

/** For each module, the ids of those whose `eval()` has reached it since the last `train()` did. */
const evals = new WeakMap<AnyModule, Set<number>>();
/** The modules that a `train()` has reached last. Only a builder of the user's own goes by this. */
const leftInTraining = new WeakSet<AnyModule>();
/** The pass that is being traced. Tracing is synchronous, so passes cannot interleave. */
let current: Pass | undefined;

/** One run, export or training step of a module. It keeps the modes that it began with. */
export class Pass {
  readonly root: AnyModule;
  readonly #isTraining: boolean;
  /** In training: whether each module takes part in it. */
  readonly #modes = new Map<AnyModule, boolean>();

  constructor(root: AnyModule, isTraining: boolean) {
    this.root = root;
    this.#isTraining = isTraining;
    if (isTraining) this.#descend(root);
  }

  trains(module: AnyModule): boolean {
    return this.#isTraining && (this.#modes.get(module) ?? !this.#isKeptOut(module));
  }

  /** Does synchronous work, during which each module's `training` is that of this pass. */
  during<T>(work: () => T): T {
    const outer = current;
    current = this;
    try {
      return work();
    } finally {
      current = outer;
    }
  }

  /** Follows a `train()` or an `eval()` that a `forward` calls. */
  override(module: AnyModule, isTraining: boolean): void {
    this.#modes.set(module, isTraining);
  }

  /** An `eval()` that reached the root too was meant for the whole, and the call overrules that. */
  #isKeptOut(module: AnyModule): boolean {
    const ofRoot = evals.get(this.root);
    return [...(evals.get(module) ?? [])].some((target) => !ofRoot?.has(target));
  }

  #descend(module: AnyModule): void {
    if (this.#modes.has(module)) return;
    this.#modes.set(module, !this.#isKeptOut(module));
    for (const [, member] of module[MEMBERS]()) {
      if (!(member instanceof Variable)) this.#descend(member);
    }
  }
}

/** Whether a module's `forward`, if it were called now, should behave as in training. */
export function isInTraining(module: AnyModule): boolean {
  return current ? current.trains(module) : leftInTraining.has(module);
}

/** Records a `train()` or an `eval()` of `target`. `reached` is that and every module below it. */
export function setMode(
  target: AnyModule,
  reached: Iterable<AnyModule>,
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
