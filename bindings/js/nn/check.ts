// Checks on the settings of layers and optimisers, and on what users' functions do.

import { checkArray, checkInteger, messageOf, refuse } from "../base/check.js";
import { HeddleError } from "../base/error.js";

/** A finite number, no less than 0 and below `limit`. */
export function checkAmount(what: string, value: unknown, limit = Infinity): number {
  if (typeof value === "number" && value >= 0 && value < limit) return value;
  return refuse(what, limit === Infinity ? "0 or more" : `at least 0 and below ${limit}`, value);
}

/** A height and a width, for which one number may stand. */
export function checkPair(
  what: string,
  value: number | readonly number[],
  least: number,
): number[] {
  const pair = Array.isArray(value) ? checkArray(what, value, 2) : [value, value];
  return pair.map((size) => checkInteger(what, size, least));
}

/** Awaits a function of the user's. Whatever it throws is the cause of a `callback-failed`. */
export async function awaitUser<T>(what: string, call: () => T): Promise<Awaited<T>> {
  try {
    return await call();
  } catch (cause) {
    throw new HeddleError("callback-failed", `${what} failed: ${messageOf(cause)}`, { cause });
  }
}
