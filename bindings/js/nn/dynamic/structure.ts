// The structure of a DynamicGraph, which is JSON data, and the parts that it names.

import {
  checkArray,
  checkChoice,
  checkInteger,
  checkName,
  checkOptions,
  refuse,
} from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import type { Tensor } from "../../tensor/tensor.js";
import type { Data, Like } from "../data.js";

/** How the parts of a network are connected. A string names a module. */
export type Structure =
  | string
  | { readonly kind: "sequence"; readonly steps: readonly Structure[] }
  | {
      readonly kind: "conditional";
      readonly condition: string;
      readonly ifTrue: Structure;
      readonly ifFalse?: Structure;
    }
  | {
      readonly kind: "parallel";
      readonly branches: readonly Structure[];
      readonly combiner: string;
    }
  | {
      readonly kind: "loop";
      readonly body: Structure;
      readonly condition: string;
      readonly maxIterations: number;
    }
  | { readonly kind: "fn"; readonly name: string };

/** A plain function on tensors, or `build`, which is compiled and gives one `bool`. */
export type Condition<X extends Data<Value> = Value> =
  ((x: Like<X, Tensor>) => boolean | Promise<boolean>) | { build(b: GraphBuilder, x: X): Value };

/** A plain function on tensors, or `build`, which is compiled and can be trained through. */
export type Transform<X extends Data<Value> = Value> =
  | ((x: Like<X, Tensor>) => Data<Tensor> | Promise<Data<Tensor>>)
  | { build(b: GraphBuilder, x: X): Data<Value> };

/** The same for the results of parallel branches. */
export type Combiner<X extends Data<Value> = Value> =
  | ((xs: Like<X, Tensor>[]) => Data<Tensor> | Promise<Data<Tensor>>)
  | { build(b: GraphBuilder, xs: X[]): Data<Value> };

/** Each step takes what the last gave. With none, the input passes through. */
export function sequence(...steps: Structure[]): Structure {
  return { kind: "sequence", steps };
}

/** One branch or the other, by a condition on the input. With no `ifFalse`, the input passes through. */
export function conditional(condition: string, ifTrue: Structure, ifFalse?: Structure): Structure {
  return { kind: "conditional", condition, ifTrue, ...(ifFalse !== undefined && { ifFalse }) };
}

/** Every branch takes the input, and a combiner joins the results: "concat", "add", "mean" or yours. */
export function parallel(branches: readonly Structure[], combiner = "concat"): Structure {
  return { kind: "parallel", branches, combiner };
}

/** Applies `body` for as long as a condition holds, which is tested before each pass. */
export function loop(body: Structure, condition: string, maxIterations = 100): Structure {
  return { kind: "loop", body, condition, maxIterations };
}

/** The function of this name. */
export function fn(name: string): Structure {
  return { kind: "fn", name };
}

/** Far deeper than a structure that someone wrote, and well within the stack. */
const MAX_DEPTH = 200;

/** What each kind of structure has besides its `kind`. */
const FIELDS = {
  sequence: ["steps"],
  conditional: ["condition", "ifTrue", "ifFalse"],
  parallel: ["branches", "combiner"],
  loop: ["body", "condition", "maxIterations"],
  fn: ["name"],
};

/** A copy of a structure whose form has been checked. Its names are looked up when it runs. */
export function checkStructure(structure: Structure, depth = 0): Structure {
  if (typeof structure === "string") return checkName("a module's name", structure);
  if (typeof structure !== "object" || structure === null || !("kind" in structure)) {
    return refuse("a structure", "a module's name, or an object with a kind", structure);
  }
  if (depth === MAX_DEPTH) {
    const message = `a structure nests more than ${MAX_DEPTH} deep, or contains itself`;
    throw new HeddleError("limit-exceeded", message);
  }
  const inner = (part: Structure) => checkStructure(part, depth + 1);
  checkChoice("a structure's kind", structure.kind, Object.keys(FIELDS));
  checkOptions<Record<string, unknown>>(`a ${structure.kind}`, structure, [
    "kind",
    ...FIELDS[structure.kind],
  ]);
  switch (structure.kind) {
    case "sequence":
      return {
        kind: "sequence",
        steps: Array.from(checkArray("a sequence's steps", structure.steps), inner),
      };
    case "conditional": {
      const { condition, ifTrue, ifFalse } = structure;
      const name = checkName("a conditional's condition", condition);
      return conditional(name, inner(ifTrue), ifFalse === undefined ? undefined : inner(ifFalse));
    }
    case "parallel": {
      const branches = checkArray("a parallel's branches", structure.branches);
      if (branches.length === 0) refuse("a parallel's branches", "one or more", branches);
      const combiner = checkName("a parallel's combiner", structure.combiner);
      return parallel(Array.from(branches, inner), combiner);
    }
    case "loop":
      return loop(
        inner(structure.body),
        checkName("a loop's condition", structure.condition),
        checkInteger("a loop's maxIterations", structure.maxIterations, 0),
      );
    case "fn":
      return fn(checkName("a function's name", structure.name));
  }
}
