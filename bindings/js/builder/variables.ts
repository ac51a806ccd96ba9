// Variables, and graphs that are used as parts of another.

import { checkOptions, checkRecord, refuse } from "../base/check.js";
import { Graph } from "../graph/graph.js";
import { Variable } from "../graph/variable.js";
import { ControlFlowMethods } from "./control-flow.js";
import type { Operand, Value } from "./value.js";
import { type CallOptions, withPickedWeights } from "./weights.js";

/** Reading and assigning variables, and calling graphs. */
export abstract class VariableMethods extends ControlFlowMethods {
  /**
   * Returns the value that a variable has at the start of each run. You can also pass the variable
   * itself as an operand.
   */
  variable(variable: Variable): Value {
    if (!(variable instanceof Variable)) refuse("variable: it", "a Variable", variable);
    return this.draft.value(variable);
  }

  /**
   * Sets the variable to this value at the end of each run, replacing any earlier `assign` to it.
   * Every read within the run sees the old value, and a run that fails assigns nothing.
   */
  assign(variable: Variable, value: Operand): void {
    const { draft } = this;
    if (!(variable instanceof Variable)) refuse("assign: the target", "a Variable", variable);
    const { id } = draft.method("assign", {}, [], () => draft.value(value, variable.dtype));
    draft.native.builderAssign(draft.handle, variable.handle, id);
  }

  /** Copies another graph into this one, with its assignments, and returns its outputs by name. */
  call(
    graph: Graph,
    inputs: Readonly<Record<string, Operand>>,
    options: CallOptions = {},
  ): Record<string, Value> {
    const { draft } = this;
    if (!(graph instanceof Graph)) refuse("call: the graph", "a Graph", graph);
    checkOptions("call", options, ["trainable", "store"]);
    draft.expectRoomFor(graph.nodeCount);
    const operands = draft.method("call", {}, [], () =>
      Object.entries(checkRecord("call: the inputs", inputs)).map(([name, operand]) => {
        const dtype = graph.inputs.find((input) => input.name === name)?.dtype;
        return [name, draft.value(operand, dtype).id] as [string, number];
      }),
    );

    const outputs = withPickedWeights(graph, options, (weights) =>
      draft.adding((native, handle) =>
        native.builderCall(handle, graph.owned.handle, operands, weights),
      ),
    );
    return Object.fromEntries(graph.outputs.map(({ name }, i) => [name, outputs[i]!]));
  }
}
