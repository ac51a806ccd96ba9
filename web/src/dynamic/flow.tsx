// A structure as a flow chart, with the path of a run on it.

import type { HistoryEntry, Structure } from "heddle/nn";
import type { ComponentChildren } from "preact";

/** How often a run entered each part, by its place: the indices that lead to it from the top. */
type Visits = Map<string, number>;

/** Walks a structure as a run did, by following its history. */
function replay(structure: Structure, history: readonly HistoryEntry[]): Visits {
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
      for (let pass = 0; pass < part.maxIterations; pass++) {
        const entry = history[next];
        if (entry?.kind !== "iteration" || entry.name !== part.condition || entry.index !== pass)
          break;
        next++;
        walk(part.body, `${place}.0`);
      }
    }
  }
  walk(structure, "");
  return visits;
}

interface PartProps {
  part: Structure | undefined;
  place: string;
  visits: Visits;
}

function Part({ part, place, visits }: PartProps): ComponentChildren {
  if (part === undefined) return null;
  const isTaken = visits.has(place);
  const box = (kind: string, text: string) => (
    <span class={`box ${kind}`} data-taken={isTaken}>
      {text}
      {!isTaken && <span class="unseen"> (not run)</span>}
    </span>
  );
  const inner = (child: Structure | undefined, index: number) => (
    <Part key={index} part={child} place={`${place}.${index}`} visits={visits} />
  );
  const lanes = (children: readonly (Structure | undefined)[], labels?: string[]) => (
    <div class="lanes">
      {children.map((child, index) => (
        <div key={index} class="lane" data-taken={visits.has(`${place}.${index}`)}>
          {labels && <span class="answer">{labels[index]}</span>}
          {inner(child, index)}
        </div>
      ))}
    </div>
  );

  if (typeof part === "string") return box("module", part);
  switch (part.kind) {
    case "fn":
      return box("function", `${part.name}()`);
    case "sequence":
      return part.steps.map(inner);
    case "conditional":
      return [box("test", `${part.condition}?`), lanes([part.ifTrue, part.ifFalse], ["yes", "no"])];
    case "parallel":
      return [lanes(part.branches), box("test", part.combiner)];
    case "loop": {
      const passes = visits.get(`${place}.0`) ?? 0;
      return (
        <div class="loop lane" data-taken={passes > 0}>
          {box("test", `while ${part.condition}`)}
          {inner(part.body, 0)}
          <span class="passes">× {passes}</span>
        </div>
      );
    }
  }
}

/** The flow chart. What the run left out is faint. */
export function Flow({ structure, path }: { structure: Structure; path: readonly HistoryEntry[] }) {
  return (
    <div class="flow">
      <div class="lane" data-taken="true">
        <span class="box end">input</span>
        <Part part={structure} place="" visits={replay(structure, path)} />
        <span class="box end">output</span>
      </div>
    </div>
  );
}
