// Sizes that are not numbers while `forward` is traced. Their names serve in `reshape` and the like.

import { SizeName } from "../../builder/size-name.js";
import type { Dimension } from "../../spec.js";

function freeSize(name: string): SizeName {
  const advice = "compute with b.dim(x, axis), loop with b.scan, or fix the size";
  return new SizeName(
    name,
    `the size "${name}" is free in this graph, so it is no number: ${advice}`,
  );
}

/** Makes shapes that call `onRead` when one of their free sizes is read. A rank is read freely. */
export function freeSizeGuard(
  onRead: () => void,
): (dims: readonly Dimension[]) => readonly Dimension[] {
  // With one object for each name, `===` still tells whether two sizes are the same.
  const names = new Map<string, SizeName>();
  const get = (dims: Dimension[], key: string | symbol) => {
    const found: unknown = Reflect.get(dims, key);
    if (typeof found !== "string" && found !== null) return found;
    onRead();
    if (found === null) return null;
    if (!names.has(found)) names.set(found, freeSize(found));
    return names.get(found);
  };
  return (dims) => new Proxy([...dims], { get, set: () => false });
}
