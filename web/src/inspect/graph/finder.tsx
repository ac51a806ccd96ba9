// The search field, and what it finds.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { count } from "../../shared/format.ts";
import { bareName } from "./items.ts";
import { ItemLink, type Linking, Some } from "./links.tsx";
import { operatorCounts } from "./outline.ts";
import type { Place } from "./place.ts";

interface Props extends Linking {
  query: string;
  onQuery(query: string): void;
  matches: readonly number[];
  place: Place;
}

const FIRST_MATCHES = 30;

function statusOf(total: number, position: number): string {
  if (total === 0) return "No node, weight or value has that in its name or operator.";
  if (position >= 0) return `${count(position + 1)} of ${count(total)}`;
  return `${count(total)} found. Enter goes to ${total === 1 ? "it" : "each in turn"}.`;
}

/** The model's operators, the commonest first. Each is a search. */
function Operators({ outline, onQuery }: Pick<Props, "outline" | "onQuery">) {
  const counts = useMemo(() => [...operatorCounts(outline)].sort((a, b) => b[1] - a[1]), [outline]);
  return (
    <ul class="operators found" aria-label="Operators">
      {counts.map(([operator, total]) => (
        <li key={operator}>
          <button type="button" onClick={() => onQuery(operator)}>
            {bareName(operator)} <span class="type">{count(total)}</span>
          </button>
        </li>
      ))}
    </ul>
  );
}

/** Enter picks a match in the graph that is drawn, then the next, and with Shift the previous. */
export function Finder({ outline, query, onQuery, matches, place, onSelect }: Props) {
  const { scope, selected } = place;
  const [listsOperators, setListsOperators] = useState(false);
  const field = useRef<HTMLInputElement>(null);
  const list = useRef<HTMLElement>(null);
  const position = selected === undefined ? -1 : matches.indexOf(selected);
  const isSearching = query.trim() !== "";

  // Only the list scrolls. `scrollIntoView` would move the page too.
  useEffect(() => {
    const current = position >= 0 && list.current?.querySelector<HTMLElement>("[aria-current]");
    if (!current) return;
    const { scrollTop, clientHeight } = list.current!;
    const least = current.offsetTop + current.offsetHeight - clientHeight;
    list.current!.scrollTop = Math.min(current.offsetTop, Math.max(scrollTop, least));
  }, [position]);

  function onKeyDown(event: KeyboardEvent) {
    if (event.key !== "Enter" || matches.length === 0) return;
    const nearby = matches.findIndex((match) => outline.items[match]!.scope === scope);
    const next = position < 0 ? Math.max(0, nearby) : position + (event.shiftKey ? -1 : 1);
    onSelect(matches.at(next % matches.length)!);
  }

  function searchFor(operator: string) {
    setListsOperators(false);
    onQuery(operator);
    field.current!.focus();
  }

  return (
    <search class="finder">
      <div class="ask">
        <input
          ref={field}
          type="search"
          aria-label="Find a name or an operator"
          placeholder="Find a name or an operator"
          spellcheck={false}
          value={query}
          onInput={({ currentTarget }) => {
            setListsOperators(false);
            onQuery(currentTarget.value);
          }}
          onKeyDown={onKeyDown}
        />
        <button
          type="button"
          aria-expanded={listsOperators}
          onClick={() => setListsOperators(!listsOperators)}
        >
          Operators
        </button>
      </div>
      {listsOperators && <Operators outline={outline} onQuery={searchFor} />}
      <p class="muted" aria-live="polite">
        {isSearching && !listsOperators && statusOf(matches.length, position)}
      </p>
      {matches.length > 0 && !listsOperators && (
        <section key={query} ref={list} class="found" aria-label="Matches">
          <Some of={matches} first={Math.max(FIRST_MATCHES, position + 1)}>
            {(index) => (
              <ItemLink {...{ outline, index, onSelect }} isCurrent={index === selected} />
            )}
          </Some>
        </section>
      )}
    </search>
  );
}
