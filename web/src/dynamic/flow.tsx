// A structure as a flow chart, with the path of a run on it.

import type { Structure } from "heddle/nn";
import type { ComponentChildren } from "preact";
import type { Visits } from "./path.ts";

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
export function Flow({ structure, visits }: { structure: Structure; visits: Visits }) {
  return (
    <div class="flow">
      <div class="lane" data-taken="true">
        <span class="box end">input</span>
        <Part part={structure} place="" visits={visits} />
        <span class="box end">output</span>
      </div>
    </div>
  );
}
