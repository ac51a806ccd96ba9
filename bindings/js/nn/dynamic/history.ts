// What a DynamicGraph did in a run.

import type { Variable } from "../../graph/variable.js";

/**
 * One step that a {@link DynamicGraph} took in a run. For a branch or a loop's iteration, `name` is
 * that of the condition.
 */
export type HistoryEntry =
  | { readonly kind: "module" | "function" | "combine"; readonly name: string }
  | { readonly kind: "branch"; readonly name: string; readonly taken: boolean }
  | { readonly kind: "iteration"; readonly name: string; readonly index: number };

/** Where one network keeps the entries of its last run. */
export interface History {
  entries: readonly HistoryEntry[];
}

/** A point in a structure that a run may pass. */
export interface Event {
  readonly history: History;
  /** The start of a network or of a loop has none. */
  readonly entry?: HistoryEntry;
  /** At the start of a loop: the event of its iterations, which count from 0 again. */
  readonly restarts?: Event;
  /** At a module: the variables that it brings into use. */
  readonly variables?: ReadonlySet<Variable>;
}

/** Gives each network that a run has passed through its new history. */
export function publish(events: readonly Event[]): void {
  const histories = new Map<History, HistoryEntry[]>();
  const iterations = new Map<Event, number>();
  for (const event of events) {
    const { history, entry, restarts } = event;
    const entries = histories.get(history) ?? [];
    histories.set(history, entries);
    if (restarts) iterations.set(restarts, 0);
    if (entry?.kind === "iteration") {
      const index = iterations.get(event) ?? 0;
      iterations.set(event, index + 1);
      entries.push({ ...entry, index });
    } else if (entry) {
      entries.push({ ...entry });
    }
  }
  for (const [history, entries] of histories) history.entries = entries;
}
