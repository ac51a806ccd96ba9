// Finds where in a structure a run went.
//
// A history names a loop only by its condition, and says nothing of one that made no pass. So that
// the passes of a later loop are not taken for its own, each loop is followed by a marker.

import { fn, type HistoryEntry, type Structure, sequence } from "heddle/nn";

/** The name of the marker: a function that gives what it takes. */
export const LOOP_END = "end of loop";

/** How often a run entered each part, by its place: the indices that lead to it from the top. */
export type Visits = Map<string, number>;

/** The same structure, with the marker after each loop. */
export function markLoops(part: Structure): Structure {
  if (typeof part === "string") return part;
  switch (part.kind) {
    case "fn":
      return part;
    case "sequence":
      return { ...part, steps: part.steps.map(markLoops) };
    case "parallel":
      return { ...part, branches: part.branches.map(markLoops) };
    case "conditional": {
      const ifFalse = part.ifFalse === undefined ? sequence() : markLoops(part.ifFalse);
      return { ...part, ifTrue: markLoops(part.ifTrue), ifFalse };
    }
    case "loop":
      return sequence({ ...part, body: markLoops(part.body) }, fn(LOOP_END));
  }
}

/** Walks a structure as a run of its marked form did, by following the history. */
export function replay(structure: Structure, history: readonly HistoryEntry[]): Visits {
  const visits: Visits = new Map();
  let next = 0;
  function walk(part: Structure | undefined, place: string) {
    visits.set(place, (visits.get(place) ?? 0) + 1);
    if (part === undefined) return;
    if (typeof part === "string" || part.kind === "fn") {
      next++;
    } else if (part.kind === "sequence") {
      for (const [index, step] of part.steps.entries()) walk(step, `${place}.${index}`);
    } else if (part.kind === "parallel") {
      for (const [index, branch] of part.branches.entries()) walk(branch, `${place}.${index}`);
      next++;
    } else if (part.kind === "conditional") {
      const entry = history[next++];
      if (entry?.kind === "branch" && entry.taken) walk(part.ifTrue, `${place}.0`);
      else walk(part.ifFalse, `${place}.1`);
    } else {
      while (history[next++]?.kind === "iteration") walk(part.body, `${place}.0`);
    }
  }
  walk(structure, "");
  return visits;
}
