// The values of a graph under construction.

import { HeddleError } from "../base/error.js";
import type { Variable } from "../graph/variable.js";
import type { DType } from "../tensor/dtype.js";
import { type Dimension, deepFreeze, type ValueSpec } from "../tensor/spec.js";
import type { Tensor } from "../tensor/tensor.js";
import { SizeName } from "./size-name.js";

/**
 * Anything that a builder's operator takes as an input. A tensor is copied into the graph as a
 * constant. A number becomes a scalar with the dtype of the other operand.
 */
export type Operand = Value | Tensor | Variable | number | bigint;

/** The main graph, or the body of a branch or loop. Its values can be used while it is open. */
export interface Scope {
  /** The graph under construction, which decides what `shape` users see of a new value. */
  readonly draft: { presentShape(dims: readonly Dimension[]): readonly Dimension[] };
  isOpen: boolean;
  /** Whether it is a body that is being built again with more sizes free, or lies inside one. */
  readonly isRepeated: boolean;
}

/**
 * Makes arithmetic on a shape's unknown sizes fail. A loop's body is called again when a size turns
 * out to change, and code that saw a number in the first call would otherwise compute with `null`.
 */
function guardingUnknownSizes(shape: readonly Dimension[]): readonly Dimension[] {
  const complaint = "a size that a loop may change is no number: compute with b.dim(x, axis)";
  const guard = () => new SizeName("changing size", complaint) as unknown as string;
  return Object.freeze(shape.map((size) => size ?? guard()));
}

/**
 * A value in a graph that is being built: an input, a constant or the result of an operator. It has
 * a dtype and a shape but no elements, and belongs to one {@link GraphBuilder}.
 */
export class Value {
  /** The element type. */
  readonly dtype: DType;
  /**
   * The size of each dimension, as far as it is known before a run. It is `null` if even the rank
   * is not.
   */
  readonly shape: readonly Dimension[] | null;
  readonly #dims: readonly Dimension[] | null;
  readonly #id: number;
  readonly #scope: Scope;
  /**
   * The name by which a session can feed or return the value. It is generated, such as `"%7"`,
   * until the builder's `named` gives it one.
   */
  #name: string;

  /** Do not call this: get a value from a method of {@link GraphBuilder}. */
  constructor(internal: never);
  /** @internal */
  constructor(scope: Scope, id: number, spec: ValueSpec);
  constructor(scope: Scope, id = 0, spec?: ValueSpec) {
    if (!spec?.dtype)
      throw new HeddleError("invalid-argument", "a Value comes from a GraphBuilder");
    const { name, dtype, shape } = spec;
    this.dtype = dtype;
    this.#dims = deepFreeze(shape);
    this.shape =
      shape && scope.draft.presentShape(scope.isRepeated ? guardingUnknownSizes(shape) : shape);
    this.#id = id;
    this.#scope = scope;
    this.#name = name;
  }

  /** What a session knows the value by. It is made up, such as "%7", until `named` gives one. */
  get name(): string {
    return this.#name;
  }

  /**
   * The shape for Heddle's own code, which copes with sizes that are not known yet. While a module
   * is traced, `shape` guards those.
   * @internal
   */
  get dims(): readonly Dimension[] | null {
    return this.#dims;
  }

  /**
   * Fails, since a comparison such as `i < b.dim(x, 1)` would otherwise just be false.
   * @internal
   */
  valueOf(): never {
    const advice = "use the builder's methods, such as add, lesser, cond and scan";
    const message = `the value "${this.#name}" has no number until a run: ${advice}`;
    throw new HeddleError("invalid-argument", message);
  }

  /** @internal */
  rename(name: string): void {
    this.#name = name;
  }

  /** @internal */
  get id(): number {
    return this.#id;
  }

  /** @internal */
  get scope(): Scope {
    return this.#scope;
  }
}

/** The `dims` of a layer's input, for which a variable or a tensor may stand. */
export function dimsOf(x: Value | Variable | Tensor): readonly Dimension[] | null {
  return x instanceof Value ? x.dims : x?.shape;
}
