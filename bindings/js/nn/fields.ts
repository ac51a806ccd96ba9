// What a module's fields hold: variables and children, and settings that `forward` may read.

import { Value } from "../builder/value.js";
import { Resource } from "../owned.js";
import { VariableStore } from "../variable-store.js";

/** Whether an object is a plain one, an array, a Map, a Set or a store, as opposed to any other class's. */
export function isCollection(value: object): boolean {
  const prototype = Object.getPrototypeOf(value);
  if (prototype === Object.prototype || prototype === null || Array.isArray(value)) return true;
  return value instanceof Map || value instanceof Set || value instanceof VariableStore;
}

/** What an object holds, by key. The keys of a Set are positions. */
export function entriesOf(value: object): Iterable<readonly [key: unknown, item: unknown]> {
  if (Array.isArray(value) || value instanceof Map) return value.entries();
  if (value instanceof Set) return [...value].entries();
  if (value instanceof VariableStore) return value.names().map((name) => [name, value.get(name)]);
  return Object.entries(value);
}

/** Tells whether a value is the one that was remembered, with the same contents. */
export type Comparison = (value: unknown) => boolean;

/** Remembers a value to any depth. Modules, variables and the like count by identity alone. */
export function remember(value: unknown, seen = new Set<object>()): Comparison {
  const isOpaque = value instanceof Resource || value instanceof Value;
  if (typeof value !== "object" || value === null || isOpaque || seen.has(value)) {
    return (now) => Object.is(now, value);
  }
  seen.add(value);
  const isUnchanged = ArrayBuffer.isView(value)
    ? rememberBytes(value)
    : rememberEntries(value, seen);
  return (now) => now === value && isUnchanged();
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

function rememberEntries(value: object, seen: Set<object>): () => boolean {
  const before = Array.from(entriesOf(value), ([key, item]) => ({
    key,
    isSame: remember(item, seen),
  }));
  return () => {
    let count = 0;
    for (const [key, item] of entriesOf(value)) {
      const entry = before[count++];
      if (!entry || !Object.is(entry.key, key) || !entry.isSame(item)) return false;
    }
    return count === before.length;
  };
}
