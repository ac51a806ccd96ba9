// A graph under construction: what the builder's methods are written with.

import { callUser, checkArray, checkName, checkOptions, refuse, show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Handle, Native, NativeBody } from "../engine/native.js";
import { Owned } from "../engine/owned.js";
import { Parcel } from "../engine/parcel.js";
import { Variable } from "../graph/variable.js";
import { type DType, dtypeInfo } from "../tensor/dtype.js";
import type { Dimension } from "../tensor/spec.js";
import { Tensor, tensor } from "../tensor/tensor.js";
import { encodeAttributes } from "./attributes.js";
import type { Attributes, LabelOptions } from "./options.js";
import { type Operand, type Scope, Value } from "./value.js";

/** The id of an omitted operand. */
export const OMITTED = -1;

/** More than any model has; it keeps a mistaken count from filling the heap. */
const MAX_OUTPUTS = 1 << 16;

/** A builder warns at the first of these counts, and refuses to pass the second. */
const SUSPECT_NODE_COUNT = 50_000;
const MAX_NODE_COUNT = 500_000;

type MaybeOperand = Operand | null | undefined;

/** Whether an operand is a plain number, whose dtype is yet to be chosen. */
export function isNumber(operand: unknown): operand is number | bigint {
  return typeof operand === "number" || typeof operand === "bigint";
}

/** The engine's builder, and the `Value` for each of its values that a user has seen. */
export class Draft extends Owned<Handle<"Builder">> {
  /** The inputs by name. */
  readonly inputs = new Map<string, Value>();
  /** Gives the `shape` that users see of a new value. */
  presentShape = (dims: readonly Dimension[]) => dims;
  /** Is told of each variable when it is first used as an operand. */
  onRead = (_variable: Variable) => {};
  /** How many of each loop's carried values are a tracer's own, which no body gets to see. */
  effectCount = 0;
  readonly #values = new Map<number, Value>();
  readonly #variables = new WeakMap<Handle<"Variable">, Value>();
  readonly #root: Scope = { draft: this, isOpen: true, isRepeated: false };
  /** Carries a call's tensors. Making one for each call would cost as much as adding a node. */
  readonly #parcel: Parcel;
  #scope = this.#root;
  #method = "the builder";
  #label = "";
  /** Whether passing {@link SUSPECT_NODE_COUNT} would still print a warning. */
  warnsOfSize = true;
  /** Whether the engine is adding a node, and so may be calling a custom operator's callback. */
  #isAdding = false;

  constructor() {
    const parcel = new Parcel("GraphBuilder");
    super(parcel.complete(parcel.native.builderCreate), "GraphBuilder");
    this.#parcel = parcel;
  }

  override get handle(): Handle<"Builder"> {
    this.#expectIdle();
    return super.handle;
  }

  override dispose(): void {
    this.#parcel.dispose();
    super.dispose();
  }

  #expectIdle(): void {
    if (!this.#isAdding) return;
    const message = "a custom operator's callback cannot use the builder that is adding its node";
    throw new HeddleError("invalid-argument", message);
  }

  /** Makes a call into the engine that adds nodes, and gives their results. */
  adding(add: (native: Native, handle: Handle<"Builder">) => number[]): Value[] {
    const { native, handle } = this;
    let ids: number[];
    this.#isAdding = true;
    try {
      ids = add(native, handle);
    } finally {
      this.#isAdding = false;
    }
    return this.valuesWithIds(ids);
  }

  /** Fails if this many more nodes would be too many, and warns once well before that. */
  expectRoomFor(added: number): void {
    const count = this.native.builderNodeCount(this.handle) + added;
    if (count < SUSPECT_NODE_COUNT) return;
    const advice =
      "A graph is probably being built inside a loop: build it once and run it many times, or clear() the builder";
    if (count > MAX_NODE_COUNT) {
      throw new HeddleError(
        "limit-exceeded",
        `a builder takes at most ${MAX_NODE_COUNT} nodes. ${advice}`,
      );
    }
    if (this.warnsOfSize) console.warn(`Heddle: a GraphBuilder has ${count} nodes. ${advice}.`);
    this.warnsOfSize = false;
  }

  /** Fails inside the body of a branch or loop. */
  expectOutermost(method: string): void {
    this.#expectIdle();
    if (this.#scope === this.#root) return;
    throw new HeddleError("invalid-argument", `${method} cannot be called inside a branch or loop`);
  }

  /** Does the work of a typed method: checks its options, and names its nodes by their `label`. */
  method<Options extends LabelOptions, Result>(
    name: string,
    options: Options,
    known: readonly (keyof Options & string)[],
    build: () => Result,
  ): Result {
    const { label } = checkOptions(name, options, [...known, "label"]);
    const [outerMethod, outerLabel] = [this.#method, this.#label];
    if (label) this.#setLabel(checkName(`${name}: label`, label));
    this.#method = name;
    try {
      return build();
    } finally {
      this.#method = outerMethod;
      if (label) this.#setLabel(outerLabel);
    }
  }

  #setLabel(label: string): void {
    this.native.builderSetNodeName(this.handle, label);
    this.#label = label;
  }

  /** A typed method that is one node, and whose options are attributes of the same names. */
  node<Options extends LabelOptions>(
    op: string,
    operands: readonly MaybeOperand[],
    options: Options,
    known: readonly (keyof Options & string)[] = [],
  ): Value {
    return this.method(op, options, known, () => {
      const attributes = Object.fromEntries(known.map((key) => [key, options[key]]));
      return this.op(op, operands, attributes as Attributes);
    });
  }

  /** How a message names an argument of the present method. */
  argument(name: string): string {
    return `${this.#method}: ${name}`;
  }

  /** The value with this id. */
  valueWithId(id: number, scope = this.#scope): Value {
    let value = this.#values.get(id);
    if (value === undefined) {
      value = new Value(scope, id, this.native.builderDescribe(this.handle, id));
      this.#values.set(id, value);
    }
    return value;
  }

  /** The same for several. */
  valuesWithIds(ids: number[]): Value[] {
    return ids.map((id) => this.valueWithId(id));
  }

  /** An operand as a value of this graph. A number becomes a scalar of `dtype`. */
  value(operand: Operand, dtype?: DType): Value {
    if (isNumber(operand)) return this.constant(tensor(operand, [], dtype));
    if (operand instanceof Tensor) return this.constant(operand);
    if (operand instanceof Variable) return this.#read(operand);
    if (!(operand instanceof Value)) {
      refuse(this.argument("an operand"), "a Value, a Tensor, a Variable or a number", operand);
    }
    const { draft, isOpen } = operand.scope;
    if (draft === this && isOpen) return operand;
    const cause =
      draft === this
        ? "belongs to the body of a branch or loop: return it from there"
        : "belongs to another builder, or to this one before clear()";
    const message = this.argument(`the value "${operand.name}" ${cause}`);
    throw new HeddleError("invalid-argument", message);
  }

  /** A variable has one value, which is valid everywhere, even if a body is the first to use it. */
  #read(variable: Variable): Value {
    const { handle } = variable;
    let value = this.#variables.get(handle);
    if (value === undefined) {
      value = this.valueWithId(this.native.builderVariable(this.handle, handle), this.#root);
      this.#variables.set(handle, value);
      this.onRead(variable);
    }
    return value;
  }

  /** Whether a variable has been used as an operand. */
  reads(variable: Variable): boolean {
    return this.#variables.has(variable.handle);
  }

  /** A copy of a tensor, as a constant. */
  constant(data: Tensor): Value {
    const { native, handle } = this;
    this.#parcel.clear();
    this.#parcel.add(data, "constant", `${data.dtype}${show(data.shape)}`);
    return this.valueWithId(native.builderConstant(handle, this.#parcel.handle));
  }

  /** A constant int64 vector. */
  ints(name: string, values: readonly (number | bigint)[]): Value {
    const isWhole = (value: unknown) => Number.isSafeInteger(value) || typeof value === "bigint";
    if (!Array.from(checkArray(this.argument(name), values)).every(isWhole)) {
      refuse(this.argument(name), "an array of integers", values);
    }
    return this.constant(tensor(values, [values.length], "int64"));
  }

  /** Adds a node. An `outputCount` of 0 asks for the results that are not optional. */
  multiOp(
    op: string,
    operands: readonly MaybeOperand[],
    attributes: Attributes = {},
    outputCount = 0,
    isHelper = false,
  ): Value[] {
    const { native, handle } = this;
    if (outputCount > MAX_OUTPUTS) {
      throw new HeddleError("limit-exceeded", `${op}: ${outputCount} outputs are too many`);
    }
    this.expectRoomFor(1);
    const known = Array.from(operands, (operand) =>
      operand === undefined || operand === null || isNumber(operand)
        ? OMITTED
        : this.value(operand).id,
    );
    const ids = known.map((id, position) => {
      const operand = operands[position];
      if (!isNumber(operand)) return id;
      return this.#number(op, operand, native.builderNumberDType(handle, op, known, position)).id;
    });
    const tensors = this.#parcel;
    tensors.clear();
    const encoded = encodeAttributes(attributes, tensors);
    return this.adding(() =>
      native.builderOp(handle, op, ids, encoded, tensors.handle, outputCount, isHelper),
    );
  }

  #number(op: string, number: number | bigint, dtype: DType): Value {
    try {
      return this.value(number, dtype);
    } catch (error) {
      if (!(error instanceof HeddleError) || error.code !== "invalid-argument") throw error;
      const message = `${op}: the number ${number} does not fit the dtype ${dtype} that it takes here`;
      throw new HeddleError(error.code, message);
    }
  }

  /** Adds a node with one result. */
  op(op: string, operands: readonly MaybeOperand[], attributes?: Attributes): Value {
    return this.multiOp(op, operands, attributes, 1)[0]!;
  }

  /** Adds a node that a method needs but its author did not write, so it is always the built-in. */
  helper(op: string, operands: readonly MaybeOperand[], attributes?: Attributes): Value {
    return this.multiOp(op, operands, attributes, 1, true)[0]!;
  }

  /** The shape of a value whose rank is known, and is `rank` if that is given. */
  shapeOf(x: Value, rank?: number): readonly Dimension[] {
    if (x.dims && (rank === undefined || x.dims.length === rank)) return x.dims;
    const wanted = rank === undefined ? "a known rank" : `rank ${rank}`;
    const actual = `${x.dtype}${x.dims ? show(x.dims) : "[...]"}`;
    throw new HeddleError(
      "shape-mismatch",
      this.argument(`an operand needs ${wanted}, and is ${actual}`),
    );
  }

  /** An axis of `x`, which may count from the end, as an index. */
  axisOf(x: Value, axis: number): number {
    const rank = this.shapeOf(x).length;
    if (Number.isInteger(axis) && axis >= -rank && axis < rank) return (axis + rank) % rank;
    return refuse(this.argument("an axis"), `one of the ${rank} of ${show(x.dims)}`, axis);
  }

  /** `x` with its axes in this order; `x` itself if they are already. */
  transpose(x: Value, perm: readonly number[]): Value {
    return perm.every((axis, i) => axis === i) ? x : this.helper("Transpose", [x], { perm });
  }

  /** `x` as `dtype`; `x` itself if it has it. */
  cast(x: Value, dtype: DType): Value {
    return x.dtype === dtype ? x : this.helper("Cast", [x], { to: dtypeInfo(dtype).code });
  }

  /** Wraps a function that builds the body of a branch or loop, for a call within `adding`. */
  body(what: string, build: (parameters: Value[]) => Value[]): NativeBody {
    let calls = 0;
    return this.engine.callback((parameters: number[], results: number[]) => {
      const outer = this.#scope;
      this.#scope = { draft: this, isOpen: true, isRepeated: ++calls > 1 || outer.isRepeated };
      this.#isAdding = false;
      try {
        const built = callUser(what, () => build(this.valuesWithIds(parameters)));
        for (const value of built) results.push(this.value(value).id);
        this.expectRoomFor(1);
      } finally {
        this.#scope.isOpen = false;
        this.#scope = outer;
        this.#isAdding = true;
      }
    });
  }
}
