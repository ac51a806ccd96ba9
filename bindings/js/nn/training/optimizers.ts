// Optimisers: PyTorch's rules, written as operators, so that the update is part of a step's plan.
// An optimiser holds only settings. Its state belongs to the trainer.

import { checkArray, checkOptions, checkRecord, refuse } from "../../base/check.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import { checkAmount } from "../check.js";

/** The options that every optimiser takes. */
export interface OptimizerOptions {
  /** The learning rate. The default is 0.001. */
  lr?: number;
  /** How strongly the weights are pulled toward zero. The default is 0, and 0.01 for AdamW. */
  weightDecay?: number;
  /** Clips the gradients, so that the Euclidean norm of them all together is at most this. */
  clipNorm?: number;
}

/** The options of {@link SGD}. */
export interface SGDOptions extends OptimizerOptions {
  /** The share of the previous update that carries over to the next. The default is 0. */
  momentum?: number;
}

/** The options of {@link Adam} and {@link AdamW}. */
export interface AdamOptions extends OptimizerOptions {
  /**
   * The decay rates of the running means of the gradient and of its square. The default is
   * `[0.9, 0.999]`.
   */
  betas?: readonly [number, number];
  /** Is added to the denominator, to avoid dividing by zero. The default is 1e-8. */
  eps?: number;
}

const COMMON = ["lr", "weightDecay", "clipNorm"] as const;

// An optimiser's inner methods have symbols for names, so that no method of a subclass hides one.

/** @internal */
export const STATE_SHAPES = Symbol("stateShapes");
/** @internal */
export const UPDATE = Symbol("update");
const DECAYED = Symbol("decayed");

/** @internal */
export type State = Readonly<Record<string, Value>>;

/** @internal */
export interface Update {
  readonly weight: Value;
  readonly gradient: Value;
  readonly lr: Value;
  readonly state: State;
}

/**
 * The base class of {@link SGD}, {@link Adam} and {@link AdamW}. Unlike PyTorch's, an optimiser is
 * not given parameters: the {@link Trainer} finds them.
 */
export abstract class Optimizer {
  /** How strongly the weights are pulled toward zero. */
  readonly weightDecay: number;
  /** The limit on the gradients' Euclidean norm, if there is one. */
  readonly clipNorm: number | undefined;
  /**
   * The learning rate. You can change it at any time: it applies to later steps, and nothing is
   * recompiled.
   */
  #lr = 0;

  /** @internal */
  constructor({ lr = 1e-3, weightDecay = 0, clipNorm }: OptimizerOptions) {
    this.lr = lr;
    this.weightDecay = checkAmount("weightDecay", weightDecay);
    if (clipNorm !== undefined && checkAmount("clipNorm", clipNorm) === 0) {
      refuse("clipNorm", "above 0", clipNorm);
    }
    this.clipNorm = clipNorm;
  }

  /** The learning rate. A new one applies to the steps that are asked for later, and compiles nothing. */
  get lr(): number {
    return this.#lr;
  }

  set lr(rate: number) {
    this.#lr = checkAmount("lr", rate);
  }

  /**
   * The shapes of what it keeps for a weight of this shape, by name. All start as zeros.
   * @internal
   */
  abstract [STATE_SHAPES](shape: readonly number[]): Record<string, readonly number[]>;

  /**
   * The weight and the state after a step.
   * @internal
   */
  abstract [UPDATE](b: GraphBuilder, update: Update): { weight: Value; state: State };

  /**
   * The gradient, with that of the penalty on the weight's size.
   * @internal
   */
  protected [DECAYED](b: GraphBuilder, { weight, gradient }: Update): Value {
    return this.weightDecay > 0 ? b.add(gradient, b.mul(weight, this.weightDecay)) : gradient;
  }
}

/** Stochastic gradient descent, with optional momentum. */
export class SGD extends Optimizer {
  /** The share of the previous update that carries over to the next. */
  readonly momentum: number;

  /** Makes the optimiser, to pass to a {@link Trainer}. */
  constructor(options: SGDOptions = {}) {
    super(checkOptions("SGD", options, [...COMMON, "momentum"]));
    this.momentum = checkAmount("momentum", options.momentum ?? 0);
  }

  /** @internal */
  [STATE_SHAPES](shape: readonly number[]): Record<string, readonly number[]> {
    return this.momentum > 0 ? { momentum_buffer: shape } : {};
  }

  /** @internal */
  [UPDATE](b: GraphBuilder, update: Update): { weight: Value; state: State } {
    const { momentum_buffer: last } = update.state;
    const gradient = this[DECAYED](b, update);
    const velocity = last ? b.add(b.mul(last, this.momentum), gradient) : gradient;
    return {
      weight: b.sub(update.weight, b.mul(velocity, update.lr)),
      state: last ? { momentum_buffer: velocity } : {},
    };
  }
}

/** The Adam optimiser. Its weight decay is added to the gradient, as L2 regularisation. */
export class Adam extends Optimizer {
  /** The decay rates of the running means of the gradient and of its square. */
  readonly betas: readonly [number, number];
  /** What is added to the denominator. */
  readonly eps: number;

  /** Makes the optimiser, to pass to a {@link Trainer}. */
  constructor(options: AdamOptions = {}) {
    super(checkOptions(new.target.name, options, [...COMMON, "betas", "eps"]));
    const [first, second] = checkArray("betas", options.betas ?? [0.9, 0.999], 2);
    this.betas = [checkAmount("a beta", first, 1), checkAmount("a beta", second, 1)];
    this.eps = checkAmount("eps", options.eps ?? 1e-8);
  }

  /** @internal */
  [STATE_SHAPES](shape: readonly number[]): Record<string, readonly number[]> {
    return { step: [], exp_avg: shape, exp_avg_sq: shape };
  }

  /** @internal */
  [UPDATE](b: GraphBuilder, update: Update): { weight: Value; state: State } {
    const { weight, lr, state } = update;
    const [first, second] = this.betas;
    const gradient = this[DECAYED](b, update);
    const average = (last: Value, next: Value, beta: number) =>
      b.add(b.mul(last, beta), b.mul(next, 1 - beta));
    const step = b.add(state.step!, 1);
    const mean = average(state.exp_avg!, gradient, first);
    const square = average(state.exp_avg_sq!, b.mul(gradient, gradient), second);

    // The corrections for the averages' start at zero are moved onto scalars, which leaves one
    // square root and one division for each element.
    const correction = (beta: number) => b.sub(1, b.pow(beta, step));
    const root = b.sqrt(correction(second));
    const rate = b.div(b.mul(lr, root), correction(first));
    const change = b.div(b.mul(mean, rate), b.add(b.sqrt(square), b.mul(root, this.eps)));
    return { weight: b.sub(weight, change), state: { step, exp_avg: mean, exp_avg_sq: square } };
  }
}

/** Adam with decoupled weight decay, which shrinks the weights directly. */
export class AdamW extends Adam {
  /** Makes the optimiser, to pass to a {@link Trainer}. The default `weightDecay` is 0.01. */
  constructor(options: AdamOptions = {}) {
    const { weightDecay = 0.01 } = checkRecord("AdamW: the options", options);
    super({ ...options, weightDecay });
  }

  /** @internal */
  override [UPDATE](b: GraphBuilder, update: Update): { weight: Value; state: State } {
    const kept = b.sub(1, b.mul(update.lr, this.weightDecay));
    return super[UPDATE](b, { ...update, weight: b.mul(update.weight, kept) });
  }

  /** @internal */
  protected override [DECAYED](_b: GraphBuilder, { gradient }: Update): Value {
    return gradient;
  }
}
