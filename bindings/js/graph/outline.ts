// A model as its file states it, before any shape is inferred or any node is upgraded.

import type { DType } from "../tensor/dtype.js";
import type { ValueSpec } from "../tensor/spec.js";

/** A value's name, and the type that the file declares for it. */
export interface OutlineValue extends Omit<ValueSpec, "dtype"> {
  /** `"undefined"` if the file declares none, or one that Heddle lacks. */
  readonly dtype: DType | "undefined";
}

/** A node as it is written. `Constant` nodes and calls of the model's functions are nodes too. */
export interface OutlineNode {
  /** The node's name, or that of its first output if it has none. */
  readonly name: string;
  /** The operator, after its domain if that is not the default. */
  readonly op: string;
  /** The names of values, with "" for an omitted one. In a subgraph they may be outer values. */
  readonly inputs: readonly string[];
  /** The names of the values that it computes. */
  readonly outputs: readonly string[];
  /**
   * The attributes that the file gives, without defaults. A tensor appears as its dtype and shape.
   */
  readonly attributes: Readonly<
    Record<
      string,
      number | string | readonly number[] | readonly string[] | OutlineValue | GraphOutline
    >
  >;
}

/** A model's main graph, or a branch or body in it. */
export interface GraphOutline {
  /** The inputs that have to be fed. One that has an initializer is left out. */
  readonly inputs: readonly OutlineValue[];
  /** The name, dtype and shape of each output. */
  readonly outputs: readonly OutlineValue[];
  /** The name, dtype and shape of each weight. */
  readonly initializers: readonly OutlineValue[];
  /** The nodes, in an order in which each comes after those that it reads from. */
  readonly nodes: readonly OutlineNode[];
}

/** What `outlineOnnx` gives. */
export interface OnnxOutline extends GraphOutline {
  /** The version of the default domain, or 0 if the model imports none. */
  readonly opset: number;
  /** The names of the files in which the model keeps weights. */
  readonly externalData: readonly string[];
  /** Each operator but `Constant`, counted at every depth. `known` says whether Heddle has it. */
  readonly operators: readonly {
    readonly op: string;
    readonly count: number;
    readonly known: boolean;
  }[];
}
