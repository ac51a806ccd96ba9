// Links to the items of an outline.

import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../../shared/format.ts";
import { bareName, classOf } from "./items.ts";
import type { Outline } from "./outline.ts";

/** What a link needs. */
export interface Linking {
  outline: Outline;
  onSelect(index: number): void;
}

interface LinkProps extends Linking {
  index: number;
  /** The scope that the link is in, which it need not name. */
  from?: number;
  isCurrent?: boolean;
}

/** An item by what it is, its name, and the branch or loop that it is in. */
export function ItemLink({ outline, index, from, isCurrent, onSelect }: LinkProps) {
  const item = outline.items[index]!;
  const scope = outline.scopes[item.scope]!.name;
  return (
    <button
      type="button"
      class={`link item ${classOf(item)}`}
      aria-current={isCurrent || undefined}
      onClick={() => onSelect(index)}
    >
      <b>{item.kind === "operator" ? bareName(item.title) : item.kind}</b> <span>{item.name}</span>
      {scope && item.scope !== from && (
        <>
          {" "}
          <i>in {scope}</i>
        </>
      )}
    </button>
  );
}

interface SomeProps<T> {
  of: readonly T[];
  first: number;
  children(each: T): ComponentChildren;
}

const MORE = 50;

/** The first entries of a list that may have thousands, and a button for more. */
export function Some<T>({ of, first, children }: SomeProps<T>) {
  const [asked, setAsked] = useState(0);
  const shown = Math.max(first, asked);
  return (
    <ul class="some">
      {of.slice(0, shown).map((each, position) => (
        <li key={position}>{children(each)}</li>
      ))}
      {of.length > shown && (
        <li key="more">
          <button type="button" class="link more" onClick={() => setAsked(shown + MORE)}>
            Show more ({count(of.length - shown)} left)
          </button>
        </li>
      )}
    </ul>
  );
}
