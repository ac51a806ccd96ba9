// The graphs that the page can make of one model.

import type { QuantizeOptions } from "heddle";

/** What weights can be quantised to. */
export type Target = QuantizeOptions["to"];

/** The original, or what was made from it. */
export type Version = "original" | "frozen" | Target;

/** In the order in which they are listed. */
export const TARGETS: readonly Target[] = ["float16", "int8", "int4"];
export const VERSIONS: readonly Version[] = ["original", "frozen", ...TARGETS];

/** A version's name at the start of a line. A dtype keeps its lower case. */
export function titleOf(version: Version): string {
  return version === "original" ? "Original" : version === "frozen" ? "Frozen" : version;
}
