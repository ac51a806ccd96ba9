// Sizes that are not numbers while `forward` is traced.
//
// No stand-in for such a size is safe to hand out: `x.shape[0] === 1` would be false in silence, and
// JavaScript cannot intercept that comparison. So reading one is an error.

import { show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { Dimension } from "../../tensor/spec.js";

/** An iterator that reads a size only when its value is taken, so `const [, c] = shape` skips the first. */
function iterateLazily(shape: readonly Dimension[]): IterableIterator<Dimension> {
  const axes = shape.keys();
  const next = (): IteratorResult<Dimension> => {
    const axis = axes.next();
    if (axis.done) return axis;
    return {
      done: false,
      get value() {
        return shape[axis.value] as Dimension;
      },
    };
  };
  const iterator: IterableIterator<Dimension> = { next, [Symbol.iterator]: () => iterator };
  return iterator;
}

/** Guards the shapes of one trace. A rank and a fixed size are read freely. */
export class FreeSizeGuard {
  #fault: HeddleError | undefined;
  #isOver = false;

  /** A shape that fails when one of its free sizes is read. */
  present(dims: readonly Dimension[]): readonly Dimension[] {
    const get = (target: Dimension[], key: string | symbol, shape: readonly Dimension[]) => {
      if (key === Symbol.iterator) return () => iterateLazily(shape);
      const found: unknown = Reflect.get(target, key);
      const isSize = typeof key === "string" && /^\d+$/.test(key) && key in target;
      if (!isSize || typeof found === "number" || this.#isOver) return found;
      const size = typeof found === "string" ? `the size ${show(found)}` : "a size";
      const message =
        `shape[${key}] is ${size}, which is no number until a run: use b.dim(x, ${key}), ` +
        "with b.cond to branch on it and b.scan to loop, or fix the size";
      this.#fault ??= new HeddleError("invalid-argument", message);
      throw this.#fault;
    };
    return new Proxy([...dims], { get, set: () => false });
  }

  /** Fails if a free size was read, even if the reader caught the error. */
  expectNoneRead(): void {
    if (this.#fault) throw this.#fault;
  }

  /** Ends the trace. A shape that a module has kept can then be read. */
  end(): void {
    this.#isOver = true;
  }
}
