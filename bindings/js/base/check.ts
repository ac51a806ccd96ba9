// Checks on arguments, for callers whom no compiler has checked.

import { HeddleError } from "./error.js";

/** The kind of an object, such as "Float32Array", whichever realm made it. */
export function tagOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice(8, -1);
}

/** A short description of any value, for a message. */
export function show(value: unknown, depth = 0): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  // An object's own `constructor` may be anything, as in one that was parsed from a file.
  const kind = Object.getPrototypeOf(value)?.constructor?.name ?? "Object";
  if (!Array.isArray(value)) return `an instance of ${kind}`;
  if (value.length > 20 || depth > 1) return `an array of ${value.length}`;
  return `[${value.map((item) => show(item, depth + 1)).join(", ")}]`;
}

/** What a thrown value has to say. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : show(error);
}

/** Fails with `invalid-argument`, saying what was expected and what came. */
export function refuse(what: string, expected: string, actual: unknown): never {
  let found = show(actual);
  // "Must be a Tensor, not an instance of Tensor" would explain nothing.
  const kind = found.replace("an instance of ", "");
  if (expected.split(/, | or /).includes(`a ${kind}`)) {
    found = `another class named ${kind}, from a different module or a second copy of Heddle`;
  }
  throw new HeddleError("invalid-argument", `${what} must be ${expected}, not ${found}`);
}

/** A string that is not empty. */
export function checkName(what: string, value: unknown): string {
  return typeof value === "string" && value !== "" ? value : refuse(what, "a name", value);
}

/** A whole number, no less than `least`. */
export function checkInteger(what: string, value: unknown, least = -Infinity): number {
  if (Number.isSafeInteger(value) && (value as number) >= least) return value as number;
  return refuse(what, least === -Infinity ? "an integer" : `an integer of ${least} or more`, value);
}

/** True or false. */
export function checkFlag(what: string, value: unknown): boolean {
  return typeof value === "boolean" ? value : refuse(what, "true or false", value);
}

/** An array, of `length` items if that is given. */
export function checkArray<T>(what: string, value: readonly T[], length?: number): readonly T[] {
  if (Array.isArray(value) && (length === undefined || value.length === length)) return value;
  return refuse(what, length === undefined ? "an array" : `an array of ${length}`, value);
}

/** One of a few strings. */
export function checkChoice<T extends string>(what: string, value: T, choices: readonly T[]): T {
  return choices.includes(value) ? value : refuse(what, `one of ${JSON.stringify(choices)}`, value);
}

/** An object whose properties are its contents: no array, Map or typed array. */
export function checkRecord<T extends object>(what: string, value: T): T {
  const isRecord = typeof value === "object" && value !== null && !(Symbol.iterator in value);
  return isRecord ? value : refuse(what, "a plain object", value);
}

/** An options object with none but the `known` keys, since a misspelt one would go unnoticed. */
export function checkOptions<T extends object>(
  method: string,
  options: T,
  known: readonly (keyof T & string)[],
): T {
  for (const key in checkRecord(`${method}: the options`, options)) {
    if (known.includes(key) || options[key] === undefined) continue;
    const message = `${method}: there is no option "${key}"; the options are ${known.join(", ")}`;
    throw new HeddleError("invalid-argument", message);
  }
  return options;
}

/** An AbortSignal that has not been aborted, or nothing. */
export function checkSignal(signal: AbortSignal | undefined): void {
  if (signal === undefined) return;
  if (typeof signal?.addEventListener !== "function") refuse("signal", "an AbortSignal", signal);
  if (signal.aborted) throw signal.reason;
}

/** Calls a function of the user's. Whatever it throws, except Heddle's own errors, is the cause. */
export function callUser<T>(what: string, call: () => T): T {
  try {
    return call();
  } catch (cause) {
    if (cause instanceof HeddleError) throw cause;
    throw new HeddleError("callback-failed", `${what} failed: ${messageOf(cause)}`, { cause });
  }
}
