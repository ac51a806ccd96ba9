// Sizes that are not numbers while `forward` is traced. JavaScript would take `i < "length"` for
// false, and a loop over such a size would build nothing, in silence.

import { HeddleError } from "../../error.js";
import type { Dimension } from "../../spec.js";

/** A size's name, which serves in `reshape` and the like, and refuses arithmetic and ordering. */
class SizeName extends String {
  override valueOf(): never {
    const advice = "compute with b.dim(x, axis), loop with b.scan, or fix the size";
    const message = `the size "${this.toString()}" is free in this graph, so it is no number: ${advice}`;
    throw new HeddleError("invalid-argument", message);
  }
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
    if (!names.has(found)) names.set(found, new SizeName(found));
    return names.get(found);
  };
  return (dims) => new Proxy([...dims], { get, set: () => false });
}
