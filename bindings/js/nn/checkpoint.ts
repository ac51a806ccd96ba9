// Variables to and from safetensors, where one variable may have several names.

import { show } from "../check.js";
import { HeddleError } from "../error.js";
import { encodeSafetensors, type SafetensorsReader } from "../safetensors.js";
import type { Tensor } from "../tensor.js";
import type { Variable } from "../variable.js";
import { VariableStore } from "../variable-store.js";

type Named = Iterable<readonly [variable: Variable, names: readonly string[]]>;

/** The entry that says where a trainer stands. */
export const PROGRESS_ENTRY = "trainer/progress";

/** The entry for a part of an optimiser's state. */
export function stateEntry(weight: string, part: string): string {
  return `optimizer/${weight}/${part}`;
}

/** Whether an entry is a trainer's own, of this version or a later one, and so no module's. */
export function isTrainerEntry(name: string): boolean {
  return name.startsWith("trainer/") || name.startsWith("optimizer/");
}

/** The most names of one kind that an error lists. */
const LISTED = 10;

/** A file of each variable under all its names, as PyTorch's `state_dict` has it, and of `others`. */
export async function saveVariables(
  variables: Named,
  others: readonly [string, Tensor][] = [],
): Promise<Uint8Array> {
  // Every read begins now, so that no run comes between two of them.
  const reads = Array.from(variables, async ([variable, names]) => {
    const value = await variable.read();
    return names.map((name) => [name, value] as const);
  });
  return encodeSafetensors(new Map([...(await Promise.all(reads)).flat(), ...others]));
}

/** Fails unless the file has an entry for each variable, and no other but those that it `mayHave`. */
export function expectEntries(
  file: SafetensorsReader,
  variables: Named,
  mayHave: (name: string) => boolean,
): void {
  const wanted = Array.from(variables, ([, names]) => names);
  const known = new Set(wanted.flat());
  const missing = wanted.filter((names) => !names.some((name) => file.has(name)));
  const unexpected = file.names().filter((name) => !known.has(name) && !mayHave(name));
  const list = (fault: string, names: string[]) => {
    const rest = names.length > LISTED ? ` and ${names.length - LISTED} more` : "";
    return names.length > 0 ? [`${fault} ${show(names.slice(0, LISTED))}${rest}`] : [];
  };
  const faults = [
    ...list(
      "has no entries for",
      missing.map((names) => names[0]!),
    ),
    ...list("has the unexpected entries", unexpected),
  ];
  if (faults.length > 0) {
    throw new HeddleError("invalid-argument", `the checkpoint ${faults.join(", and ")}`);
  }
}

/** Loads all the variables or none. One name of each is enough, as tied weights are often saved. */
export function loadVariables(variables: Named, file: SafetensorsReader): void {
  const store = new VariableStore();
  for (const [variable, names] of variables) {
    store.adopt(names.find((name) => file.has(name)) ?? names[0]!, variable);
  }
  store.loadFrom(file);
}
