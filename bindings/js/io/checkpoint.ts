// Variables to and from safetensors, for stores, modules and trainers alike.

import { show } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import type { PendingWrite, Variable } from "../graph/variable.js";
import { convertFloats } from "../tensor/convert-floats.js";
import type { Tensor } from "../tensor/tensor.js";
import { encodeSafetensors, type SafetensorsReader } from "./safetensors.js";

/** Variables with their names. A tied weight has several. */
export type NamedVariables = readonly (readonly [variable: Variable, names: readonly string[]])[];

/** The names that did not match when weights were loaded from a safetensors file. */
export interface LoadResult {
  /** The variables that the file has no entry for, and which kept their values. */
  missing: string[];
  /** The file's entries that no variable took. */
  unexpected: string[];
}

/** The most names of one kind that an error lists. */
const LISTED = 10;

/** A file of each variable under all its names, as PyTorch's `state_dict` has it, and of `others`. */
export async function saveVariables(
  variables: NamedVariables,
  others: readonly [string, Tensor][] = [],
): Promise<Uint8Array<ArrayBuffer>> {
  // Every read begins now, so that no run comes between two of them.
  const reads = variables.map(async ([variable, names]) => {
    const value = await variable.read();
    return names.map((name) => [name, value] as const);
  });
  const entries = new Map(others);
  for (const [name, value] of (await Promise.all(reads)).flat()) {
    if (entries.has(name)) {
      throw new HeddleError("invalid-argument", `two variables have the name ${show(name)}`);
    }
    entries.set(name, value);
  }
  return encodeSafetensors(entries);
}

/** Compares the names of variables with those of a file's entries. One name of each is enough. */
export function matchEntries(variables: NamedVariables, entries: readonly string[]): LoadResult {
  const present = new Set(entries);
  const known = new Set(variables.flatMap(([, names]) => names));
  const absent = variables.filter(([, names]) => !names.some((name) => present.has(name)));
  return {
    missing: absent.map(([, names]) => names[0]!),
    unexpected: entries.filter((name) => !known.has(name)),
  };
}

/** Fails if any name is missing or unexpected, and lists those. */
export function expectMatched({ missing, unexpected }: LoadResult): void {
  const list = (fault: string, names: string[]) => {
    const listed = names.slice(0, LISTED).map((name) => show(name));
    const rest = names.length > LISTED ? ` and ${names.length - LISTED} more` : "";
    return names.length > 0 ? [`${fault} ${listed.join(", ")}${rest}`] : [];
  };
  const faults = [...list("no entry for", missing), ...list("the unexpected entries", unexpected)];
  if (faults.length > 0) {
    throw new HeddleError("invalid-argument", `the checkpoint has ${faults.join(", and ")}`);
  }
}

/** Writes each variable that the file has an entry for, or after an error none of them. */
export function loadVariables(variables: NamedVariables, file: SafetensorsReader): void {
  const writes: PendingWrite[] = [];
  try {
    for (const [variable, names] of variables) {
      const name = names.find((candidate) => file.has(candidate));
      if (name === undefined) continue;
      const value = convertFloats(file.read(name), variable.dtype, `the checkpoint's "${name}"`);
      writes.push(variable.prepareWrite(value, `the variable "${name}"`));
    }
    for (const write of writes) write.commit();
  } finally {
    for (const write of writes) write.dispose();
  }
}
