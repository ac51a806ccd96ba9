// The structure of a DynamicGraph, which is JSON data, and the parts that it names.

import {
  checkArray,
  checkChoice,
  checkInteger,
  checkName,
  refuse,
  show,
} from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import type { Value } from "../../builder/value.js";
import type { Tensor } from "../../tensor/tensor.js";
import type { Data, Like } from "../data.js";

/**
 * Describes how the parts of a {@link DynamicGraph} are connected. A string is the name of a
 * module. Make the other forms with {@link sequence}, {@link conditional}, {@link parallel},
 * {@link loop} and {@link fn}.
 */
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

/**
 * A test for a branch or a loop. It is either a plain function of tensors, or an object whose
 * `build` adds operators that compute one `bool`. Only the second can be compiled and exported.
 */
export type Condition<X extends Data<Value> = Value> =
  ((x: Like<X, Tensor>) => boolean | Promise<boolean>) | { build(b: GraphBuilder, x: X): Value };

/**
 * A step of a {@link DynamicGraph} that has no weights. It is either a plain function of tensors,
 * or an object whose `build` adds operators. Only the second can be compiled and trained through.
 */
export type Transform<X extends Data<Value> = Value> =
  | ((x: Like<X, Tensor>) => Data<Tensor> | Promise<Data<Tensor>>)
  | { build(b: GraphBuilder, x: X): Data<Value> };

/**
 * Merges the results of parallel branches. It is either a plain function of tensors, or an object
 * whose `build` adds operators. Only the second can be compiled and trained through.
 */
export type Combiner<X extends Data<Value> = Value> =
  | ((xs: Like<X, Tensor>[]) => Data<Tensor> | Promise<Data<Tensor>>)
  | { build(b: GraphBuilder, xs: X[]): Data<Value> };

/**
 * A structure that runs its steps in order, each on the output of the one before. With no steps, it
 * returns its input.
 */
export function sequence(...steps: Structure[]): Structure {
  return { kind: "sequence", steps };
}

/**
 * A structure that runs `ifTrue` or `ifFalse`, as the named condition decides from the input.
 * Without `ifFalse`, a false condition returns the input unchanged.
 */
export function conditional(condition: string, ifTrue: Structure, ifFalse?: Structure): Structure {
  return { kind: "conditional", condition, ifTrue, ...(ifFalse !== undefined && { ifFalse }) };
}

/**
 * A structure that runs every branch on the input, and merges the results. `combiner` is `"concat"`
 * (the default), `"add"`, `"mean"`, or a name that you gave to `addCombiner`.
 */
export function parallel(branches: readonly Structure[], combiner = "concat"): Structure {
  return { kind: "parallel", branches, combiner };
}

/**
 * A structure that applies `body` while the named condition is true, at most `maxIterations` times
 * (100 by default). The condition is tested before each iteration.
 */
export function loop(body: Structure, condition: string, maxIterations = 100): Structure {
  return { kind: "loop", body, condition, maxIterations };
}

/** A structure that applies the function that you gave this name with `addFunction`. */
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
const KINDS = Object.keys(FIELDS) as (keyof typeof FIELDS)[];

/** Where the paths in errors begin, as in `structure.steps[1].condition`. */
export const ROOT = "structure";

/** Fails unless a part has a known kind, every field that its kind needs, and no other. */
function checkFields(part: Exclude<Structure, string>, path: string): void {
  const fields = FIELDS[checkChoice(`${path}.kind`, part.kind, KINDS)];
  const given = Object.keys(part).filter((key) => Reflect.get(part, key) !== undefined);
  const unknown = given.find((key) => key !== "kind" && !fields.includes(key));
  const missing = fields.find((key) => key !== "ifFalse" && Reflect.get(part, key) === undefined);
  if (unknown === undefined && missing === undefined) return;
  const fault =
    unknown === undefined ? `.${missing} is missing` : ` has an unknown field ${show(unknown)}`;
  const message = `${path}${fault}; a ${part.kind} has ${fields.join(", ")}`;
  throw new HeddleError("invalid-argument", message);
}

/**
 * A copy of a structure whose form has been checked. An error names the field at fault by its path.
 * The names of modules and callbacks are looked up later, when the structure runs.
 */
export function checkStructure(structure: Structure, path = ROOT, depth = 0): Structure {
  if (typeof structure === "string") return checkName(path, structure);
  if (typeof structure !== "object" || structure === null || Array.isArray(structure)) {
    return refuse(path, "a module's name, or an object with a kind", structure);
  }
  if (depth === MAX_DEPTH) {
    const message = `a structure nests more than ${MAX_DEPTH} deep, or contains itself`;
    throw new HeddleError("limit-exceeded", message);
  }
  const name = (field: string, value: string) => checkName(`${path}.${field}`, value);
  const inner = (field: string, part: Structure) =>
    checkStructure(part, `${path}.${field}`, depth + 1);
  const list = (field: string, parts: readonly Structure[]) =>
    Array.from(checkArray(`${path}.${field}`, parts), (part, i) => inner(`${field}[${i}]`, part));

  checkFields(structure, path);
  switch (structure.kind) {
    case "sequence":
      return { kind: "sequence", steps: list("steps", structure.steps) };
    case "conditional": {
      const { condition, ifTrue, ifFalse } = structure;
      return conditional(
        name("condition", condition),
        inner("ifTrue", ifTrue),
        ifFalse === undefined ? undefined : inner("ifFalse", ifFalse),
      );
    }
    case "parallel": {
      const branches = list("branches", structure.branches);
      if (branches.length === 0) refuse(`${path}.branches`, "one or more", branches);
      return parallel(branches, name("combiner", structure.combiner));
    }
    case "loop":
      return loop(
        inner("body", structure.body),
        name("condition", structure.condition),
        checkInteger(`${path}.maxIterations`, structure.maxIterations, 0),
      );
    case "fn":
      return fn(name("name", structure.name));
  }
}
