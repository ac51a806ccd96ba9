// What a module's fields hold: variables and children, and settings that `forward` may read.

import { Value } from "../builder/value.js";
import { Resource } from "../engine/owned.js";
import { VariableStore } from "../graph/variable-store.js";

/**
 * A member under its dotted name. It is collected if it lies in a plain object, a Map, a Set or a
 * store.
 */
export type Found<Member> = readonly [name: string, member: Member, isCollected?: boolean];

type Entry = readonly [key: unknown, item: unknown];

/** Whether an object is a plain one, an array, a Map, a Set or a store, as opposed to any other class's. */
function isCollection(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null || Array.isArray(value)) return true;
  return value instanceof Map || value instanceof Set || value instanceof VariableStore;
}

/** What an object holds, by key. The keys of a Set are positions. */
function entriesOf(value: object): IterableIterator<Entry> {
  if (Array.isArray(value) || value instanceof Map) return value.entries();
  if (value instanceof Set) return [...value].entries();
  if (!(value instanceof VariableStore)) return Object.entries(value).values();
  const variables = value.names().map((name): Entry => [name, value.get(name)]);
  return variables.values();
}

/** An object whose entries are being searched for members. */
interface Search {
  readonly holder: object;
  readonly prefix: string;
  /** Whether the way to its entries leads through a collection other than an array. */
  readonly isCollected: boolean;
  readonly entries: Iterator<Entry>;
  /** How many members had been found when this search began. */
  readonly foundBefore: number;
  position: number;
}

/**
 * The members in a module's fields and in the collections there, depth first. Fields may also hold
 * linked data of any depth, so the walk keeps its own stack and enters each collection once.
 */
export function findMembers<Member extends object>(
  module: object,
  isMember: (value: object) => value is Member,
): Found<Member>[] {
  const members: Found<Member>[] = [];
  const seen = new Set<object>();
  const stack: Search[] = [];
  const enter = (holder: object, prefix: string, isCollected: boolean) => {
    seen.add(holder);
    const entries = entriesOf(holder);
    stack.push({ holder, prefix, isCollected, entries, foundBefore: members.length, position: -1 });
  };
  const leave = ({ holder, foundBefore }: Search) => {
    stack.pop();
    // An array of members is the exception: checkpoints name its members once for each way to it.
    if (Array.isArray(holder) && members.length > foundBefore) seen.delete(holder);
  };
  const visit = (search: Search, [key, item]: Entry) => {
    search.position++;
    if (typeof item !== "object" || item === null) return;
    // A Map's key may be an object, which has no name.
    const name = search.prefix + String(typeof key === "object" ? search.position : key);
    if (isMember(item)) members.push([name, item, search.isCollected]);
    else if (isCollection(item) && !seen.has(item)) {
      enter(item, `${name}.`, search.isCollected || !Array.isArray(item));
    }
  };

  enter(module, "", false);
  for (let search = stack.at(-1); search; search = stack.at(-1)) {
    const next = search.entries.next();
    if (next.done) leave(search);
    else visit(search, next.value);
  }
  return members;
}

/** Tells whether a value is the one that was remembered, with the same contents. */
export type Comparison = (value: unknown) => boolean;

/** Remembers a value to any depth. Modules, variables and the like count by identity alone. */
export function remember(value: unknown): Comparison {
  const objects = new Set<object>();
  const reach = (item: unknown) => {
    const isOpaque = item instanceof Resource || item instanceof Value;
    if (typeof item === "object" && item !== null && !isOpaque) objects.add(item);
  };
  reach(value);
  const checks: (() => boolean)[] = [];
  // The loop also visits the objects that are reached on the way.
  for (const object of objects) {
    if (ArrayBuffer.isView(object)) {
      checks.push(rememberBytes(object));
    } else {
      const entries = [...entriesOf(object)];
      for (const [, item] of entries) reach(item);
      checks.push(() => hasEntries(object, entries));
    }
  }
  return (now) => Object.is(now, value) && checks.every((isUnchanged) => isUnchanged());
}

function rememberBytes(view: ArrayBufferView): () => boolean {
  // A detached buffer has no length, and no view can be made of it.
  const bytes = () =>
    view.byteLength ? new Uint8Array(view.buffer, view.byteOffset, view.byteLength) : [];
  const before = bytes().slice();
  return () => {
    const now = bytes();
    for (let i = 0; i < before.length; i++) if (now[i] !== before[i]) return false;
    return now.length === before.length;
  };
}

function hasEntries(value: object, entries: readonly Entry[]): boolean {
  let count = 0;
  for (const [key, item] of entriesOf(value)) {
    const entry = entries[count++];
    if (!entry || !Object.is(entry[0], key) || !Object.is(entry[1], item)) return false;
  }
  return count === entries.length;
}
