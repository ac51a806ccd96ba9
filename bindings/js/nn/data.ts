// What modules take and give: one tensor or value, or a record of them.

import { show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { Value } from "../builder/value.js";
import { ANY_TENSOR, unwrapped } from "../engine/parcel.js";
import { DeviceTensor } from "../session/device-tensor.js";
import type { DType } from "../tensor/dtype.js";
import { checkTensor, copyOf, isOrtTensor, type OrtTensor, Tensor } from "../tensor/tensor.js";

/** What a module takes or returns: one `T`, or an object of several by name. */
export type Data<T> = T | { readonly [name: string]: T };

/**
 * The type `Values` with each `Value` in it replaced by `T`. It turns the types of a module's
 * `forward` into those of its `run`.
 */
export type Like<Values, T> = Values extends Value ? T : { [Name in keyof Values]: T };

/** Data as the inner workings see it: nested to any depth, in records and arrays. */
export type Tree<T> = T | readonly Tree<T>[] | { readonly [name: string]: Tree<T> };

/** A tensor that a module or a trainer can be given. */
export type AnyTensor = Tensor | OrtTensor | DeviceTensor;

/** What a run is given, once it has been checked. */
export type Fed = Tensor | DeviceTensor;

function isLeaf(tree: unknown): boolean {
  if (typeof tree !== "object" || tree === null || ArrayBuffer.isView(tree)) return true;
  if (typeof (tree as { dtype?: DType }).dtype === "string") return true;
  return isOrtTensor(tree) || tree instanceof Promise;
}

/** A tree of the same form. `change` is also told each leaf's dotted name, which begins with `name`. */
export function mapTree<T, U>(
  tree: Tree<T>,
  change: (leaf: T, name: string) => U,
  name = "",
): Tree<U> {
  if (isLeaf(tree)) return change(tree as T, name);
  const descend = (branch: Tree<T>, key: string | number) =>
    mapTree(branch, change, name === "" ? String(key) : `${name}.${key}`);
  if (Array.isArray(tree)) return tree.map(descend);
  // An optional input may be given as `undefined`.
  const entries = Object.entries(tree as object).filter(([, branch]) => branch !== undefined);
  return Object.fromEntries(entries.map(([key, branch]) => [key, descend(branch, key)]));
}

/** The leaves by their dotted names. */
export function namedLeaves<T>(tree: Tree<T>, name = ""): [name: string, leaf: T][] {
  const leaves: [string, T][] = [];
  mapTree(tree, (leaf, path) => leaves.push([path, leaf]), name);
  return leaves;
}

/** The leaves, in the order in which {@link mapTree} visits them. */
export function leavesOf<T>(tree: Tree<T>): T[] {
  return namedLeaves(tree).map(([, leaf]) => leaf);
}

/** A tree of the form of `like`, with these leaves. */
export function treeOf<T, U>(like: Tree<T>, leaves: readonly U[]): Tree<U> {
  let next = 0;
  return mapTree(like, () => leaves[next++]!);
}

/** The leaves of `tree` in the order of those of `like`, which must have the same names. */
export function leavesLike<T>(like: Tree<T>, tree: Tree<T>, what: string): T[] {
  const names = namedLeaves(like).map(([name]) => name);
  const leaves = new Map(namedLeaves(tree));
  if (leaves.size === names.length && names.every((name) => leaves.has(name))) {
    return names.map((name) => leaves.get(name)!);
  }
  const form = (keys: string[]) => (keys[0] === "" ? "one value" : `the values ${show(keys)}`);
  const message = `${what} must be ${form(names)}, not ${form([...leaves.keys()])}`;
  throw new HeddleError("invalid-argument", message);
}

/** What the names of a tree's leaves begin with: nothing in a record, and otherwise `lone`. */
export function rootName(tree: unknown, lone: string): string {
  return isLeaf(tree) || Array.isArray(tree) ? lone : "";
}

/** Tensors that have been checked. `what` names them in an error. */
export function checkFed(what: string, data: Tree<Fed>): Tree<Fed> {
  const check = (given: Fed, name: string) => {
    const leaf = unwrapped(given);
    return leaf instanceof DeviceTensor ? leaf : checkTensor(leaf, name, ANY_TENSOR);
  };
  return mapTree(data, check, what);
}

/** A copy that the caller's later writes do not reach, for work that cannot begin at once. */
export function snapshot<T extends Tree<Fed>>(data: T): T {
  return mapTree<Fed, Fed>(data, (leaf) => (leaf instanceof Tensor ? copyOf(leaf) : leaf)) as T;
}

/** The names, dtypes and ranks: all that a trace depends on. */
export function kindOf(data: Tree<Fed>): string {
  return JSON.stringify(mapTree(data, ({ dtype, shape }: Fed) => `${dtype}/${shape.length}`));
}
