// Tensors that graphs read and assign to.

import { checkFlag, checkOptions, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { currentEngine } from "../engine/engine.js";
import type { Handle } from "../engine/native.js";
import { failDisposed, Owned, Resource } from "../engine/owned.js";
import { Parcel } from "../engine/parcel.js";
import type { DType } from "../tensor/dtype.js";
import { checkTensor, copyOf, Tensor } from "../tensor/tensor.js";

/** The options for making a {@link Variable}. */
export interface VariableOptions {
  /** Whether a trainer updates it. The default is true. */
  trainable?: boolean;
}

/** A write of which all that can fail has been done. */
export interface PendingWrite {
  commit(): void;
  dispose(): void;
}

/** Fails unless a tensor has the variable's dtype and shape. `what` names the variable. */
function expectFits(what: string, variable: Variable, { dtype, shape }: Tensor): void {
  const wanted = variable.dtype + show(variable.shape);
  if (wanted === dtype + show(shape)) return;
  throw new HeddleError(
    dtype === variable.dtype ? "shape-mismatch" : "invalid-argument",
    `${what} is ${wanted}, so it cannot take ${dtype}${show(shape)}`,
  );
}

/**
 * A tensor that graphs can read and assign to, and that keeps its value between runs, such as a
 * weight in training. Its dtype and shape are fixed. Every session that uses it sees its current
 * value.
 *
 * @example
 * ```ts
 * await init();
 * const count = new Variable(tensor(0));
 * const b = new GraphBuilder();
 * const next = b.add(count, 1);
 * b.assign(count, next);
 * const session = await Session.create(b.build({ next }));
 * await session.run({});
 * console.log((await count.read()).toArray()); // 1
 * ```
 */
export class Variable<out D extends DType = DType> extends Resource {
  /** The element type. */
  readonly dtype: D;
  /** The size of each dimension. */
  readonly shape: readonly number[];
  /** Whether a trainer updates it. */
  readonly trainable: boolean;
  /** A variable may be made before `init()`, and then moves into the engine when it is first used. */
  #home: Tensor | Owned<Handle<"Variable">> | undefined;

  /** Makes a variable that starts as a copy of `initial`. */
  constructor(initial: Tensor<D>, options: VariableOptions = {}) {
    super();
    const { trainable = true } = checkOptions("Variable", options, ["trainable"]);
    checkFlag("trainable", trainable);
    const checked = checkTensor(initial, "a variable's value");
    this.dtype = checked.dtype as D;
    this.shape = Object.freeze([...checked.shape]);
    this.trainable = trainable;
    this.#home = currentEngine() ? this.#inEngine(checked) : copyOf(checked);
  }

  #inEngine(value: Tensor): Owned<Handle<"Variable">> {
    return Parcel.temporary((parcel) => {
      parcel.add(value, "variable", this.dtype + show(this.shape));
      return new Owned(parcel.native.variableCreate(parcel.handle, this.trainable), "Variable");
    });
  }

  /** @internal */
  get handle(): Handle<"Variable"> {
    if (this.#home instanceof Tensor) this.#home = this.#inEngine(this.#home);
    return (this.#home ?? failDisposed("Variable")).handle;
  }

  /** Returns a copy of the current value. */
  async read(): Promise<Tensor<D>> {
    if (this.#home instanceof Tensor) return copyOf(this.#home) as Tensor<D>;
    const { handle } = this;
    const parcel = new Parcel("Variable");
    try {
      parcel.native.variableRead(handle, parcel.handle);
      return (await parcel.fetch(0)) as Tensor<D>;
    } finally {
      parcel.dispose();
    }
  }

  /**
   * Replaces the value with a copy of a tensor of the same dtype and shape. A run that has already
   * started keeps the old value.
   */
  write(value: Tensor): void {
    const write = this.prepareWrite(value, "the variable");
    write.commit();
    write.dispose();
  }

  /** @internal */
  prepareWrite(value: Tensor, what: string): PendingWrite {
    const checked = checkTensor(value, "a variable's value");
    expectFits(what, this, checked);
    if (this.#home instanceof Tensor) {
      const copy = copyOf(checked);
      return { commit: () => (this.#home = copy), dispose() {} };
    }
    const { handle } = this;
    const staged = this.#inEngine(checked);
    return {
      commit: () => staged.native.variableCopy(handle, staged.handle),
      dispose: () => staged.dispose(),
    };
  }

  dispose(): void {
    if (this.#home instanceof Owned) this.#home.dispose();
    this.#home = undefined;
  }
}
