// Noticing that a field which a trace has read has changed since, as in `module.temperature = 4`.
//
// Only the fields that were read count. A module may keep a log or a vocabulary, and those must
// neither be compared in every run nor make it compile again.

import { type Comparison, remember } from "../fields.js";

type Fields = Record<string, unknown>;

/** How many fields a module had, and what those that were read held. */
interface Remembered {
  readonly count: number;
  readonly fields: readonly [key: string, isSame: Comparison][];
}

/** Matches no module, so fields that could not be remembered count as changed. */
const UNKNOWN: Remembered = { count: -1, fields: [] };

let isNoting = true;

/** Does work of Heddle's own that goes through a module's fields, and is no read by a trace. */
export function unwatched<T>(work: () => T): T {
  const wasNoting = isNoting;
  isNoting = false;
  try {
    return work();
  } finally {
    isNoting = wasNoting;
  }
}

/** The fields of one module that its traces depend on. */
export class FieldWatch {
  readonly #fields: Fields;
  readonly #read = new Set<string>();
  /** As of the end of the last trace, so what `forward` itself writes is no change. */
  #remembered: Remembered | undefined;

  constructor(module: object) {
    this.#fields = module as Fields;
  }

  /** Begins to note which fields are read. The function that it gives ends that. */
  begin(): () => void {
    this.#remembered = undefined;
    const restorers = Object.keys(this.#fields).map((key) => this.#intercept(key));
    const count = restorers.length;
    return () => {
      for (const restore of restorers) restore();
      const keys = Object.keys(this.#fields);
      // A field that the trace itself has made, as `this.scale ??= 2` does, could not be intercepted.
      for (const key of keys.slice(count)) this.#read.add(key);
      this.#remembered = UNKNOWN;
    };
  }

  /** Remembers what the fields that were read hold now. That runs the getters in them, so it may throw. */
  settle(): void {
    this.#remembered = {
      count: Object.keys(this.#fields).length,
      fields: Array.from(this.#read, (key) => [key, remember(this.#fields[key])]),
    };
  }

  /** Whether the traces are out of date. It says so once for each change. */
  takeChange(): boolean {
    if (!this.#remembered) return false;
    const { count, fields } = this.#remembered;
    // A trace may have looked for a field that is new.
    const isSameCount = Object.keys(this.#fields).length === count;
    if (isSameCount && fields.every(([key, isSame]) => isSame(this.#fields[key]))) return false;
    this.#remembered = undefined;
    this.#read.clear();
    return true;
  }

  /**
   * Makes a field an accessor, and gives the function that makes it a plain field again. A Proxy of the
   * module would be simpler, but #private fields cannot be reached through one.
   */
  #intercept(key: string): () => void {
    const fields = this.#fields;
    const plain = Object.getOwnPropertyDescriptor(fields, key)!;
    if (!plain.configurable || !plain.writable) {
      this.#read.add(key);
      return () => {};
    }
    const get = () => {
      if (isNoting) this.#read.add(key);
      return plain.value;
    };
    Object.defineProperty(fields, key, { get, set: (value) => (plain.value = value) });
    return () => {
      if (Object.hasOwn(fields, key)) Object.defineProperty(fields, key, plain);
    };
  }
}

/** Does the work of a trace, and notes the fields that it reads. */
export function watching<T>(watches: readonly FieldWatch[], trace: () => T): T {
  const ends = watches.map((watch) => watch.begin());
  try {
    return trace();
  } finally {
    for (const end of ends) end();
    for (const watch of watches) watch.settle();
  }
}
