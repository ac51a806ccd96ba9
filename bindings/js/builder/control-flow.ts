// Branches and loops. A body is called while the graph is built, with the same builder, and may use
// any outer value. The values that it makes are valid only inside it.

import {
  callUser,
  checkArray,
  checkChoice,
  checkInteger,
  checkOptions,
  refuse,
} from "../base/check.js";
import { type Draft, OMITTED } from "./draft.js";
import type { AxisOptions, LabelOptions, ScanResult } from "./options.js";
import { RecurrentMethods } from "./recurrent.js";
import type { Operand, Value } from "./value.js";

/** What a body returned, as values. A number takes the dtype of its counterpart in `like`. */
function resultsOf(
  draft: Draft,
  what: string,
  results: readonly Operand[],
  like?: Value[],
): Value[] {
  const checked = checkArray(draft.argument(what), results, like?.length);
  return Array.from(checked, (result, i) => draft.value(result, like?.[i]?.dtype));
}

/** What the body of a scan returned. A misspelt `outputs` would pass for none. */
export function checkScanned(returned: Partial<ScanResult<Operand>>): Partial<ScanResult<Operand>> {
  return checkOptions("the result of scan's body", returned, ["carried", "outputs"]);
}

/**
 * Methods and users read fixed sizes off values. If a loop's body changes one of those, what it
 * built holds for the first iteration only, and the engine has to call it again with that size free.
 */
function noteChangedShapes(draft: Draft, carried: Value[], next: Value[]): void {
  const shapesOf = (values: Value[]) =>
    JSON.stringify(values.slice(draft.effectCount).map((value) => value.dims));
  if (shapesOf(carried) !== shapesOf(next)) draft.native.builderRelyOnShapes(draft.handle);
}

function idsOf(values: Value[]): number[] {
  return values.map((value) => value.id);
}

/** Branches, loops, and joining what parallel branches give. */
export abstract class ControlFlowMethods extends RecurrentMethods {
  /**
   * Adds an if-else, and returns the results of the branch that is taken. Both functions are called
   * now to build their branches, but a run computes only one.
   *
   * @example
   * ```ts
   * const b = new GraphBuilder();
   * const x = b.input("x", { dtype: "float32", shape: [4] });
   * const [y] = b.cond(b.greater(b.reduceSum(x), 0), () => [b.relu(x)], () => [b.neg(x)]);
   * ```
   */
  cond(
    predicate: Operand,
    thenBranch: () => readonly Operand[],
    elseBranch: () => readonly Operand[],
    options: LabelOptions = {},
  ): Value[] {
    const { draft } = this;
    return draft.method("cond", options, [], () => {
      let first: Value[] | undefined;
      const branch = (build: () => readonly Operand[]) =>
        draft.body("a branch of cond", () => {
          first = resultsOf(draft, "what a branch returns", build(), first);
          return first;
        });
      const { id } = draft.value(predicate, "bool");
      return draft.adding((native, handle) =>
        native.builderIf(handle, id, branch(thenBranch), branch(elseBranch)),
      );
    });
  }

  /**
   * Adds a loop that applies `body` to the loop variables while `condition` is true, and returns
   * their last values.
   *
   * The functions are called now to build the loop, and may be called more than once. If `body`
   * changes a variable's shape, they are called again with the changing sizes left unknown.
   *
   * @example
   * ```ts
   * const b = new GraphBuilder();
   * const x = b.input("x", { dtype: "float32", shape: [] });
   * const [small] = b.whileLoop([x], (v) => b.greater(v, 1), (v) => [b.div(v, 2)]);
   * ```
   */
  whileLoop(
    initial: readonly Operand[],
    condition: (...variables: Value[]) => Operand,
    body: (...variables: Value[]) => readonly Operand[],
    options: LabelOptions & { maxIterations?: number | Value } = {},
  ): Value[] {
    const { draft } = this;
    return draft.method("whileLoop", options, ["maxIterations"], () => {
      const { maxIterations } = options;
      if (typeof maxIterations === "number")
        checkInteger("whileLoop: maxIterations", maxIterations, 0);
      const limit = maxIterations === undefined ? OMITTED : draft.value(maxIterations, "int64").id;
      const start = resultsOf(draft, "the initial values", initial);
      const test = (variables: Value[]) =>
        draft.value(
          callUser("the condition of whileLoop", () => condition(...variables)),
          "bool",
        );
      const step = draft.body("the body of whileLoop", ([_iteration, _condition, ...variables]) => {
        const next = resultsOf(draft, "what the body returns", body(...variables), variables);
        noteChangedShapes(draft, variables, next);
        return [test(next), ...next];
      });
      const { id } = test(start);
      return draft.adding((native, handle) =>
        native.builderLoop(handle, limit, id, idsOf(start), step),
      );
    });
  }

  /**
   * Adds a loop over the first axis of `sequences`. It returns the last carried values, and the
   * outputs of all the steps stacked along a new first axis. If `body` changes the shape of a
   * carried value, it is called again with the changing sizes left unknown.
   *
   * @example
   * ```ts
   * const b = new GraphBuilder();
   * const rows = b.input("rows", { dtype: "float32", shape: ["count", 3] });
   * const { outputs } = b.scan([zeros([3])], [rows], ([sum], [row]) => {
   *   const next = b.add(sum, row);
   *   return { carried: [next], outputs: [next] };
   * });
   * ```
   */
  scan(
    initial: readonly Operand[],
    sequences: readonly Operand[],
    body: (carried: Value[], items: Value[]) => Partial<ScanResult<Operand>>,
    options: LabelOptions = {},
  ): ScanResult {
    const { draft } = this;
    return draft.method("scan", options, [], () => {
      const start = resultsOf(draft, "the initial values", initial);
      const scanned = resultsOf(draft, "the sequences", sequences);
      const step = draft.body("the body of scan", (parameters) => {
        const variables = parameters.slice(0, start.length);
        const returned = body([...variables], parameters.slice(start.length));
        const { carried = [], outputs = [] } = checkScanned(returned);
        const next = resultsOf(draft, "carried", carried, start);
        noteChangedShapes(draft, variables, next);
        return [...next, ...resultsOf(draft, "outputs", outputs)];
      });
      const results = draft.adding((native, handle) =>
        native.builderScan(handle, idsOf(start), idsOf(scanned), step),
      );
      return { carried: results.slice(0, start.length), outputs: results.slice(start.length) };
    });
  }

  /**
   * Combines values into one: by concatenating them along `axis`, by default the last, or by their
   * sum or their mean.
   */
  merge(
    values: readonly Operand[],
    how: "concat" | "add" | "mean",
    options: AxisOptions = {},
  ): Value {
    const { draft } = this;
    return draft.method("merge", options, ["axis"], () => {
      if (checkArray("merge: the values", values).length === 0)
        refuse("merge: the values", "one or more", values);
      if (checkChoice("merge: the way", how, ["concat", "add", "mean"]) === "concat") {
        return draft.op("Concat", values, { axis: options.axis ?? -1 });
      }
      if (how === "mean") return draft.op("Mean", values);
      // ONNX's Sum takes only floats.
      return draft.value(values.reduce((sum, value) => draft.op("Add", [sum, value])));
    });
  }
}
