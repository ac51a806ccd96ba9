// What a tree of modules holds at one moment. Fields, modes and structures may change at any time,
// so each run takes a survey, and finds its traces and plans by that.

import type { Device } from "../base/device.js";
import type { Resource } from "../engine/owned.js";
import { Variable } from "../graph/variable.js";
import type { Found } from "./fields.js";
import type { FieldWatch } from "./tracing/field-watch.js";

// A module's inner methods have symbols for names, so that no field of a subclass hides one.

/** The method that lists a module's members. */
export const MEMBERS = Symbol("members");
/** The method that gives a module's members and revision, and claims the members. */
export const INSPECT = Symbol("inspect");
/** The method that gives what runs a module. */
export const PROGRAM = Symbol("program");
/** The method that frees what a module holds besides its members. */
export const RELEASE = Symbol("release");
/** The property that is true in a module which keeps a history of its runs. */
export const KEEPS_HISTORY = Symbol("keepsHistory");
/** The property that says where a module runs. */
export const DEVICE = Symbol("device");
/** The property that notices changes to a module's fields. */
export const FIELD_WATCH = Symbol("fieldWatch");

/** A module as a node of a tree: the part of `Module` that surveys, modes and traces use. */
export interface TreeModule extends Resource {
  readonly training: boolean;
  readonly [KEEPS_HISTORY]: boolean;
  readonly [FIELD_WATCH]: FieldWatch;
  [DEVICE]: Device;
  [MEMBERS](): Member[];
  [INSPECT](): { members: Member[]; revision: number };
}

/** A variable or a child, under its name in the module. */
export type Member = Found<Variable | TreeModule>;

/**
 * The modules that have yet to claim their members. A subclass sets its fields after the base's
 * constructor, so that is done at a module's first use, or before another frees anything.
 */
export const uninspected = new Set<WeakRef<TreeModule>>();

/** Has those modules claim their members now. */
export function inspectNewModules(): void {
  for (const reference of uninspected) reference.deref()?.[INSPECT]();
  uninspected.clear();
}

/** For errors: the class of a module that holds a variable, and the variable's name there. */
export const owners = new WeakMap<Variable, { kind: string; name: string }>();

/** Records a module as the owner of the variables among its members. */
export function noteOwner(module: TreeModule, members: readonly Member[]): void {
  const kind = module.constructor.name || "a Module";
  for (const [name, member] of members) {
    if (member instanceof Variable) owners.set(member, { kind, name });
  }
}

/** The trainable variables that `requiresGrad(false)` has set aside. */
export const frozen = new WeakSet<Variable>();

/** Whether training changes a variable by its gradient. */
export function isParameter(variable: Variable): boolean {
  return variable.trainable && !frozen.has(variable);
}

const ids = new WeakMap<object, number>();
let lastId = 0;

/** A number that no other object has, for the keys of caches. */
export function idOf(object: object): number {
  if (!ids.has(object)) ids.set(object, ++lastId);
  return ids.get(object)!;
}

/** The modules and variables at and below some roots. */
export class Survey {
  readonly modules = new Set<TreeModule>();
  /** Each variable's dotted names. One that is shared has several. */
  readonly variables = new Map<Variable, string[]>();
  /** The variables that are reached only through collected members. Files of 0.1.0 lack these. */
  readonly collected = new Set<Variable>();
  /** The variables that a run may update: those of modules in training that are not trainable. */
  readonly buffers: Variable[] = [];
  /** Changes when a member or a field is changed or a module is invalidated, which outdates every trace. */
  revision = "";
  /** Which of the modules are in training. */
  mode = "";
  keepsHistory = false;

  /** `descends` says which modules to look into. */
  constructor(
    roots: readonly TreeModule[],
    descends: (module: TreeModule) => boolean = () => true,
  ) {
    const ancestors = new Set<TreeModule>();
    const visit = (module: TreeModule, prefix: string, isBelowCollected: boolean): void => {
      // A field may point back to a parent.
      if (ancestors.has(module) || !descends(module)) return;
      const { members, revision } = module[INSPECT]();
      this.modules.add(module);
      this.revision += `${idOf(module)}.${revision} `;
      this.mode += module.training ? "t" : "e";
      this.keepsHistory ||= module[KEEPS_HISTORY];
      ancestors.add(module);
      for (const [name, member, isCollectedHere = false] of members) {
        const isCollected = isBelowCollected || isCollectedHere;
        if (member instanceof Variable) this.#add(member, prefix + name, module, isCollected);
        else visit(member, `${prefix}${name}.`, isCollected);
      }
      ancestors.delete(module);
    };
    for (const root of roots) visit(root, "", false);
  }

  /** What training changes, each under its first name. */
  parameters(): Map<string, Variable> {
    const trained = [...this.variables].filter(([variable]) => isParameter(variable));
    return new Map(trained.map(([variable, names]) => [names[0]!, variable]));
  }

  #add(variable: Variable, name: string, owner: TreeModule, isCollected: boolean): void {
    this.revision += `${idOf(variable)} `;
    const names = this.variables.get(variable);
    if (names) {
      names.push(name);
      if (!isCollected) this.collected.delete(variable);
    } else {
      this.variables.set(variable, [name]);
      if (isCollected) this.collected.add(variable);
      if (owner.training && !variable.trainable) this.buffers.push(variable);
    }
  }
}
