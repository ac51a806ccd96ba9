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
  /** Its own name, or else that of its first result. */
  readonly name: string;
  /** The operator, after its domain if that is not the default. */
  readonly op: string;
  /** The names of values, with "" for an omitted one. In a subgraph they may be outer values. */
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  /** Those that the file gives, without defaults. A tensor is shown by its type. */
  readonly attributes: Readonly<
    Record<
      string,
      number | string | readonly number[] | readonly string[] | OutlineValue | GraphOutline
    >
  >;
}

/** A model's main graph, or a branch or body in it. */
export interface GraphOutline {
  /** Without those that an initializer supplies. */
  readonly inputs: readonly OutlineValue[];
  readonly outputs: readonly OutlineValue[];
  readonly initializers: readonly OutlineValue[];
  /** In topological order. */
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
