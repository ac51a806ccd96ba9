// Operators that users write in JavaScript. bindings/embind/custom_op.cpp is the other half.

import {
  checkArray,
  checkFlag,
  checkName,
  checkOptions,
  checkRecord,
  messageOf,
  refuse,
  show,
} from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { GraphBuilder } from "../builder/builder.js";
import { qualifiedName } from "../builder/core.js";
import type { Operand, Value } from "../builder/value.js";
import { currentEngine, customOpNames, type Engine, engine, startHooks } from "../engine/engine.js";
import type { NativeFailure } from "../engine/native.js";
import { Parcel } from "../engine/parcel.js";
import { type DType, dtypeInfo } from "../tensor/dtype.js";
import type { Dimension } from "../tensor/spec.js";
import { checkTensor, MAX_RANK, type Tensor } from "../tensor/tensor.js";
import { type NodeAttribute, presentAttributes } from "./graph.js";

/** The dtype and shape of an input or output of a custom operator. */
export interface OpSpec {
  /** The element type. */
  readonly dtype: DType;
  /**
   * The size of each dimension, with a name for one that is not known yet. It is `null` if the rank
   * is not known either.
   */
  readonly shape: readonly Dimension[] | null;
}

/** The attributes of a custom operator's node, by name. */
export type OpAttributes = Readonly<Record<string, NodeAttribute>>;

/** What a custom operator's `gradient` gets to build from. */
export interface GradientContext {
  /** The node's inputs. */
  readonly inputs: Value[];
  /** The node's outputs. */
  readonly outputs: Value[];
  /** The gradient with respect to each output. */
  readonly gradients: Value[];
  /** The node's attributes. */
  readonly attributes: OpAttributes;
}

/**
 * A custom operator that a JavaScript function computes. In each callback, an omitted input is
 * `null`.
 */
export interface ComputedOp {
  /** The operator's ONNX domain, such as `"com.example"`. The default is ONNX's own. */
  domain?: string;
  /**
   * Returns the dtype and shape of each output. It is called while a graph is built, and again
   * before each `run`.
   */
  infer(specs: OpSpec[], attributes: OpAttributes): readonly OpSpec[];
  /** Computes the outputs. It cannot be async. */
  run(tensors: Tensor[], attributes: OpAttributes): readonly Tensor[];
  /**
   * Builds the gradient for each input, or returns `null` for one whose gradient is zero. A
   * gradient may have the shape that its input was broadcast to.
   */
  gradient?(b: GraphBuilder, context: GradientContext): readonly (Operand | null)[];
  /**
   * Set this if equal inputs always give equal outputs. Heddle may then fold a node into a
   * constant, or merge duplicates.
   */
  pure?: boolean;
}

/** A custom operator that is built from other operators. An omitted input is `null`. */
export interface ExpandedOp {
  /** The operator's ONNX domain, such as `"com.example"`. The default is ONNX's own. */
  domain?: string;
  /**
   * Builds the outputs with `b`. It is called several times, and must build the same thing each
   * time.
   */
  expand(b: GraphBuilder, inputs: Value[], attributes: OpAttributes): readonly Operand[];
}

/** Calls one of the user's functions, which must return an array. */
function resultsOf<T>(callback: string, call: () => readonly T[]): readonly T[] {
  let results: readonly T[];
  try {
    results = call();
  } catch (cause) {
    // A builder's refusal is as much to the point inside a callback that builds as outside.
    if (["expand", "gradient"].includes(callback) && cause instanceof HeddleError) throw cause;
    throw new HeddleError("callback-failed", `${callback} failed: ${messageOf(cause)}`, { cause });
  }
  if (Array.isArray(results) && results.length > 0) return Array.from(results);
  const message = `${callback} must return an array of one or more, not ${show(results)}`;
  throw new HeddleError("callback-failed", message);
}

/** What arithmetic on the name of a size gives is a size that is not known. */
function checkDimension(dim: Dimension): Dimension {
  if (dim === null || dim === -1 || Number.isNaN(dim)) return null;
  if (typeof dim === "string" || (Number.isSafeInteger(dim) && dim >= 0)) return dim;
  return refuse("each dimension that infer returns", "a size, a name or null", dim);
}

function inferred(op: ComputedOp, specs: OpSpec[], attributes: OpAttributes): OpSpec[] {
  return resultsOf("infer", () => op.infer(specs, attributes)).map((spec) => {
    const { dtype, shape } = checkRecord("each spec that infer returns", spec);
    if (shape === null) return { dtype, shape };
    if (checkArray("each shape that infer returns", shape).length > MAX_RANK) {
      refuse("each shape that infer returns", `of rank ${MAX_RANK} or less`, shape);
    }
    return { dtype, shape: Array.from(shape, checkDimension) };
  });
}

function expectInferred(result: Tensor, { dtype, shape }: OpSpec): void {
  const fits = (dim: Dimension, axis: number) =>
    typeof dim !== "number" || dim === result.shape[axis];
  const isShaped = !shape || (shape.length === result.shape.length && shape.every(fits));
  if (isShaped && result.dtype === dtype) return;
  throw new HeddleError(
    isShaped ? "callback-failed" : "shape-mismatch",
    `run gave ${result.dtype}${show(result.shape)}, where infer gave ${dtype}${show(shape)}`,
  );
}

/** Copies of the tensors that the engine has for the operands of the present call. */
function knownOperands(count: number): (Tensor | null)[] {
  return Parcel.temporary((parcel) => {
    parcel.native.callOperands(parcel.handle);
    return Array.from({ length: count }, (_, i) => parcel.read(i) as Tensor | null);
  });
}

function infer(op: ComputedOp, specs: OpSpec[], attributes: OpAttributes): void {
  for (const { dtype, shape } of inferred(op, specs, attributes)) {
    engine().native.callGiveType(dtypeInfo(dtype).code, shape);
  }
}

function run(op: ComputedOp, count: number, attributes: OpAttributes): void {
  const tensors = knownOperands(count);
  // The engine can check only the sizes that were known when the graph was built.
  const actual = tensors.map(
    (tensor) => tensor && { dtype: tensor.dtype, shape: [...tensor.shape] },
  );
  const specs = inferred(op, actual as OpSpec[], attributes);
  const results = resultsOf("run", () => op.run(tensors as Tensor[], attributes));
  if (results.length !== specs.length) {
    const message = `run gave ${results.length} results, where infer gave ${specs.length}`;
    throw new HeddleError("callback-failed", message);
  }
  Parcel.temporary((parcel) => {
    for (const [i, spec] of specs.entries()) {
      const result = checkTensor(results[i], "each result of run");
      expectInferred(result, spec);
      parcel.add(result, "result", String(i));
    }
    parcel.native.callGiveTensors(parcel.handle);
  });
}

/** Hands the engine a graph of what `outputsOf` builds from operands of these types. */
function giveGraph(
  specs: OpSpec[],
  outputsOf: (b: GraphBuilder, operands: Value[]) => [string, Operand][],
): void {
  const b = new GraphBuilder();
  try {
    const operands = knownOperands(specs.length).map((constant, i) =>
      constant ? b.constant(constant) : specs[i] && b.input(`operand ${i}`, specs[i]),
    );
    const graph = b.build(Object.fromEntries(outputsOf(b, operands as Value[])));
    graph.owned.native.callGiveGraph(graph.owned.handle);
    graph.dispose();
  } finally {
    b.dispose();
  }
}

function expand(op: ExpandedOp, specs: OpSpec[], attributes: OpAttributes): void {
  giveGraph(specs, (b, inputs) =>
    resultsOf("expand", () => op.expand(b, inputs, attributes)).map((value, i) => [
      `result ${i}`,
      value,
    ]),
  );
}

/** `specs` describe a node's operands, then its `count` results, and then their gradients. */
function gradient(op: ComputedOp, count: number, specs: OpSpec[], attributes: OpAttributes): void {
  giveGraph(specs, (b, inputs) => {
    const outputs = inputs.splice(-2 * count);
    const gradients = outputs.splice(count);
    const { length } = inputs;
    const given = resultsOf("gradient", () =>
      op.gradient!(b, { inputs, outputs, gradients, attributes }),
    );
    if (given.length !== length) {
      const message = `gradient must return one entry for each of ${length} inputs, not ${given.length}`;
      throw new HeddleError("callback-failed", message);
    }
    return given.flatMap((value, i) => (value === null ? [] : [[`gradient ${i}`, value]]));
  });
}

/** One of the functions above, as the engine calls it. */
function forEngine<Op, Argument>(
  op: Op,
  serve: (op: Op, argument: Argument, attributes: OpAttributes) => void,
): (argument: Argument) => NativeFailure | undefined {
  return engine().reporting((argument) => {
    const attributes = Parcel.temporary((tensors) =>
      presentAttributes(tensors.native.callAttributes(tensors.handle), tensors),
    );
    serve(op, argument, attributes);
  });
}

function checkDefinition(name: string, op: Partial<ComputedOp & ExpandedOp>): void {
  const isExpanded = op.expand !== undefined;
  const required = isExpanded ? (["expand"] as const) : (["infer", "run"] as const);
  for (const key of ["infer", "run", "gradient", "expand"] as const) {
    const what = `registerOp: the ${key} of ${name}`;
    const isRequired = (required as readonly string[]).includes(key);
    if (!isRequired && op[key] === undefined) continue;
    if (!isRequired && isExpanded) refuse(what, "left out beside expand", op[key]);
    if (typeof op[key] !== "function") refuse(what, "a function", op[key]);
  }
  checkFlag("pure", op.pure ?? false);
}

/**
 * Adds a custom operator, for a builder's `op` and for ONNX models. It returns a function that
 * removes the operator again. Nodes that were built or loaded before the removal keep working.
 *
 * Registering a built-in operator's name replaces that operator in models and builders, but not
 * inside the definitions of other operators.
 *
 * @example
 * ```ts
 * registerOp("Cube", { expand: (b, [x]) => [b.mul(x, b.mul(x, x))] });
 * const session = await Session.create("uses-cube.onnx");
 * ```
 */
export function registerOp(name: string, definition: ComputedOp | ExpandedOp): () => void {
  const { domain, pure = false } = checkOptions(
    "registerOp",
    definition as ComputedOp & ExpandedOp,
    ["domain", "infer", "run", "gradient", "pure", "expand"],
  );
  const fullName = qualifiedName(checkName("an operator's name", name), domain);
  checkDefinition(fullName, definition);

  // The registration outlives any one engine, and may come before the first.
  let registration: number | undefined;
  const install = ({ native }: Engine) => {
    const op = definition as ComputedOp & ExpandedOp;
    const gradientFor = (count: number) =>
      forEngine(op, (_, specs: OpSpec[], attributes) => gradient(op, count, specs, attributes));
    const callbacks =
      op.expand === undefined
        ? {
            infer: forEngine(op, infer),
            run: forEngine(op, run),
            gradientFor: op.gradient && gradientFor,
          }
        : { expand: forEngine(op, expand) };
    registration = native.opRegister(fullName, callbacks, pure);
  };
  if (currentEngine()) install(engine());
  startHooks.add(install);
  customOpNames.set(install, fullName);
  return () => {
    const running = startHooks.has(install) && currentEngine();
    if (running && !running.hasCrashed) running.native.opUnregister(registration!);
    startHooks.delete(install);
    customOpNames.delete(install);
  };
}
