// The names of the entries that a trainer adds to its module's in a checkpoint.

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
