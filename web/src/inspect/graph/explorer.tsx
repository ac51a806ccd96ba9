// One version of a model to explore: its diagram, a search, and the details of what is picked.

import { ChevronRight } from "lucide-preact";
import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { Notice, Progress } from "../../shared/controls.tsx";
import { Details } from "./details.tsx";
import { Diagram } from "./diagram.tsx";
import { Finder } from "./finder.tsx";
import { useSheet } from "./layout.ts";
import { type Outline, pathTo } from "./outline.ts";
import { boxesOf, firstPlaceIn, type Place, placeOf } from "./place.ts";
import { search } from "./search.ts";
import type { ReadWeight } from "./weight.tsx";
import "./explorer.css";
import "./diagram.css";

interface Props {
  outline: Outline;
  place: Place;
  onMove(place: Place): void;
  query: string;
  onQuery(query: string): void;
  /** The milliseconds that items took in the last run. */
  times: ReadonlyMap<number, number>;
  readWeight: ReadWeight | undefined;
  onShowSteps(): void;
}

/** The way down from the main graph. Each link picks the node that the way goes through. */
function Trail({ outline, place, onMove }: Pick<Props, "outline" | "place" | "onMove">) {
  const path = pathTo(outline, place.scope);
  const ownerOf = (scope: number) => outline.scopes[scope]!.owner!;
  const label = (scope: number) =>
    scope === 0
      ? "Main graph"
      : `${outline.items[ownerOf(scope)]!.title} ${outline.scopes[scope]!.name}`;
  return (
    <nav class="trail" aria-label="Path">
      {path.slice(0, -1).map((scope, depth) => (
        <span key={scope}>
          <button
            type="button"
            class="link"
            onClick={() => onMove({ scope, selected: ownerOf(path[depth + 1]!) })}
          >
            {label(scope)}
          </button>
          <ChevronRight />
        </span>
      ))}
      <span aria-current="location">{label(place.scope)}</span>
    </nav>
  );
}

/** The explorer. */
export function Explorer(props: Props) {
  const { outline, place, onMove, query, onQuery, times, readWeight, onShowSteps } = props;
  const { scope, selected } = place;
  const { sheet, task, draw } = useSheet(outline, outline.scopes[scope]!);
  const found = useMemo(() => search(outline, query), [outline, query]);
  const matches = useMemo(
    () => new Set(found.flatMap((item) => boxesOf(outline, item))),
    [outline, found],
  );
  const marked = useMemo(
    () => (place.selected === undefined ? [] : boxesOf(outline, place.selected)),
    [outline, place],
  );

  // A link goes with the details that it is in, and a diagram with its scope. So the diagram that is
  // there afterwards takes the focus.
  const diagram = useRef<HTMLElement>(null);
  const isFocusOwed = useRef(false);
  useLayoutEffect(() => {
    if (!sheet || !isFocusOwed.current) return;
    isFocusOwed.current = false;
    diagram.current?.focus({ preventScroll: true });
  });
  function follow(next: Place) {
    isFocusOwed.current = true;
    onMove(next);
  }

  const select = (index: number) => onMove(placeOf(outline, index, scope));
  const open = (body: number | undefined) => body && follow(firstPlaceIn(outline, body));
  const { owner } = outline.scopes[scope]!;
  return (
    <>
      <div class="explorer">
        <Finder {...{ outline, query, onQuery, place }} matches={found} onSelect={select} />
        <div class="stage">
          {scope > 0 && <Trail outline={outline} place={place} onMove={follow} />}
          {sheet ? (
            <Diagram
              key={sheet}
              {...{ outline, sheet, matches, times, marked }}
              keysRef={diagram}
              onSelect={select}
              onEnter={(index) => open(outline.items[index]!.bodies[0])}
              onLeave={() => owner !== undefined && follow(placeOf(outline, owner))}
            />
          ) : (
            <div class="waiting stack">
              <Notice>{task.failure}</Notice>
              {task.failure || task.isCancelled ? (
                <button type="button" onClick={draw}>
                  Draw the graph
                </button>
              ) : (
                <Progress label="Laying out the graph" onCancel={task.cancel} />
              )}
            </div>
          )}
        </div>
        <aside key={selected} class="details stack tight" aria-label="Details">
          {selected !== undefined && (
            <Details
              {...{ outline, readWeight, onShowSteps }}
              index={selected}
              time={times.get(selected)}
              onSelect={(index) => follow(placeOf(outline, index, scope))}
              onOpen={open}
            />
          )}
        </aside>
      </div>
      <p class="muted" id="diagram-keys">
        A dashed stub is a very long edge: pick its node to see it. Drag to pan. Pinch, or click and
        then scroll, to zoom. By keyboard: arrows pan, + and − zoom, 0 shows the overview, N and P
        pick the next and the previous node, Enter opens a branch or a loop, and Backspace leaves
        it.
      </p>
    </>
  );
}
