// The methods of GraphBuilder that are no operator. Each family of operators extends the last in a
// file of its own, and builder.ts ends the chain.

import {
  checkArray,
  checkInteger,
  checkName,
  checkOptions,
  checkRecord,
  refuse,
  show,
} from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { failDisposed, Resource } from "../engine/owned.js";
import { Graph } from "../graph/graph.js";
import { dtypeInfo } from "../tensor/dtype.js";
import type { Dimension, InputSpec } from "../tensor/spec.js";
import { checkTensor, type OrtTensor, type Tensor } from "../tensor/tensor.js";
import { Draft, OMITTED } from "./draft.js";
import type { OpName } from "./op-name.js";
import type { SpellChecked } from "./op-spelling.js";
import type { Attributes, OpOptions } from "./options.js";
import type { Operand, Value } from "./value.js";

function checkDimension(input: string, dim: Dimension): Dimension {
  if (dim === null || dim === -1) return null;
  if ((typeof dim === "string" && dim !== "") || (Number.isSafeInteger(dim) && Number(dim) >= 0)) {
    return dim;
  }
  return refuse(`a dimension of the input "${input}"`, "a size, a name, null or -1", dim);
}

/** An operator's name in the engine, which has its domain before it unless that is the default. */
export function qualifiedName(name: string, domain = ""): string {
  return domain === "" || domain === "ai.onnx" ? name : `${checkName("domain", domain)}.${name}`;
}

/** Inputs, constants, names, untyped operators and the finished graph. */
export abstract class BuilderCore extends Resource {
  #draft = new Draft();
  /** Each input's spec, as text. */
  readonly #specs = new Map<string, string>();

  /** @internal */
  protected get draft(): Draft {
    return this.#draft;
  }

  /** The number of nodes that have been added. */
  get nodeCount(): number {
    return this.#draft.native.builderNodeCount(this.#draft.handle);
  }

  /**
   * Declares an input of the graph. Declaring the same name and spec again returns the same value.
   */
  input(name: string, spec: InputSpec): Value {
    const draft = this.#draft;
    const { native, handle } = draft;
    checkName("an input's name", name);
    const { dtype, shape, sequence, optional } = checkRecord(`the spec of "${name}"`, spec);
    const { code } = dtypeInfo(dtype);
    const dims =
      shape === null
        ? null
        : Array.from(checkArray(`the shape of "${name}"`, shape), (dim) =>
            checkDimension(name, dim),
          );
    const text = `${optional ? "optional " : ""}${sequence ? "sequence of " : ""}${dtype}${show(dims)}`;

    const earlier = this.#specs.get(name);
    if (earlier === undefined) {
      draft.expectOutermost("input");
      const id = native.builderInput(handle, name, code, dims, !!sequence, !!optional);
      draft.inputs.set(name, draft.valueWithId(id));
      this.#specs.set(name, text);
    } else if (earlier !== text) {
      const message = `the input "${name}" is already ${earlier}, so it cannot be ${text}`;
      throw new HeddleError("invalid-argument", message);
    }
    return draft.inputs.get(name)!;
  }

  /** Adds a constant with a copy of the tensor's elements. A number becomes a float32 scalar. */
  constant(data: Tensor | OrtTensor | number): Value {
    return this.#draft.value(typeof data === "number" ? data : checkTensor(data, "a constant"));
  }

  /**
   * Names a value, so that a session can feed or return it. If the value already has a name, it
   * keeps that, and an `Identity` of it with the new name is returned.
   */
  named(name: string, operand: Operand): Value {
    const draft = this.#draft;
    const { native, handle } = draft;
    let value = draft.value(operand);
    if (value.name === checkName("a value's name", name)) return value;
    if (native.builderFind(handle, name) !== OMITTED) {
      throw new HeddleError("invalid-argument", `there is already a value named "${name}"`);
    }
    if (!value.name.startsWith("%") || draft.inputs.has(value.name)) {
      value = draft.helper("Identity", [value]);
    }
    native.builderSetName(handle, value.id, name);
    value.rename(name);
    return value;
  }

  /** Returns the value of this name. It fails if there is none. */
  value(name: string): Value {
    const draft = this.#draft;
    const id = draft.native.builderFind(draft.handle, checkName("a value's name", name));
    if (id !== OMITTED) return draft.valueWithId(id);
    throw new HeddleError("invalid-argument", `the builder has no value named "${name}"`);
  }

  /**
   * Adds an operator by name, and returns its outputs. It may be any ONNX operator, as the newest
   * opset defines it, or one from {@link registerOp}.
   *
   * @param type The operator's name. The compiler refuses one that is nearly a built-in name, such
   * as `"Softmx"`. If an operator of your own has such a name, call `op<string>(...)`.
   * @param inputs The operands in ONNX's order, with `null` for one that is omitted.
   * @param attributes By their ONNX names. One that takes a dtype's number also takes its name.
   * @example
   * ```ts
   * const b = new GraphBuilder();
   * const x = b.input("x", { dtype: "float32", shape: ["batch", 8] });
   * const [unit] = b.op("LpNormalization", [x], { axis: -1, p: 2 });
   * ```
   */
  op<Name extends OpName | (string & {})>(
    type: SpellChecked<Name>,
    inputs: readonly (Operand | null | undefined)[],
    attributes?: Attributes,
    options?: OpOptions,
  ): Value[];
  /** Adds the operator of this name in `options.domain`, and returns its outputs. */
  op(
    type: string,
    inputs: readonly (Operand | null | undefined)[],
    attributes: Attributes | undefined,
    options: OpOptions & { domain: string },
  ): Value[];
  op(
    type: string,
    inputs: readonly (Operand | null | undefined)[],
    attributes: Attributes = {},
    options: OpOptions = {},
  ): Value[] {
    const { outputs, domain } = checkOptions("op", options, ["outputs", "domain", "label"]);
    const name = qualifiedName(checkName("an operator's type", type), domain);
    if (outputs !== undefined) checkInteger(`${name}: outputs`, outputs, 1);
    return this.#draft.method(name, { label: options.label }, [], () =>
      this.#draft.multiOp(name, checkArray(`${name}: the inputs`, inputs), attributes, outputs),
    );
  }

  /**
   * Returns a graph of everything that has been added, with these outputs by name. You can go on
   * using the builder.
   */
  build(outputs: Readonly<Record<string, Operand>>): Graph {
    const draft = this.#draft;
    const { native, handle } = draft;
    draft.expectOutermost("build");
    const names = Object.keys(checkRecord("build: the outputs", outputs));
    if ("dtype" in outputs && typeof outputs.dtype === "string") {
      refuse("build: the outputs", "values by name, as in { y: value }", outputs);
    }
    const ids = draft.method("build", {}, [], () =>
      names.map((name) => {
        checkName("an output's name", name);
        return draft.value(outputs[name]!).id;
      }),
    );
    return new Graph(native.builderBuild(handle, names, ids));
  }

  /** Empties the builder. Its values become invalid, but graphs that it has built stay valid. */
  clear(): void {
    if (!this.#draft.isAlive) failDisposed("GraphBuilder");
    const next = new Draft();
    next.complete(() => this.dispose());
    this.#draft = next;
    this.#specs.clear();
  }

  dispose(): void {
    // The engine is still at work on this builder while a body is being built.
    this.#draft.expectOutermost("dispose or clear");
    this.#draft.dispose();
  }
}
