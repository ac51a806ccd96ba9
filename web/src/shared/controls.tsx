// The small parts that pages are made of.

import { CircleAlert } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";

interface PanelProps {
  title: string;
  /** What stands beside the title. */
  actions?: ComponentChildren;
  class?: string;
  children: ComponentChildren;
}

/** A card with a title. */
export function Panel({ title, actions, class: name = "", children }: PanelProps) {
  return (
    <section class={`panel ${name}`} aria-label={title}>
      <header>
        <h2>{title}</h2>
        {actions && <div class="row">{actions}</div>}
      </header>
      {children}
    </section>
  );
}

interface ChoiceProps<T> {
  label: string;
  value: T | undefined;
  options: { value: T; label: string; disabled?: boolean }[];
  onChange(value: T): void;
  disabled?: boolean;
}

/** Radio buttons, joined in a row. */
export function Choice<T extends string>(props: ChoiceProps<T>) {
  const name = useId();
  return (
    <fieldset class="choice" aria-label={props.label} disabled={props.disabled}>
      {props.options.map(({ value, label, disabled }) => (
        <label key={value}>
          <input
            type="radio"
            name={name}
            checked={value === props.value}
            disabled={disabled}
            onChange={() => props.onChange(value)}
          />
          {label}
        </label>
      ))}
    </fieldset>
  );
}

interface ActionProps {
  isEnabled: boolean;
  onClick(): void;
  class?: string;
  children: ComponentChildren;
}

/** A button that its own press may turn off. Unlike a disabled one, it then keeps the focus. */
export function Action({ isEnabled, onClick, class: name, children }: ActionProps) {
  return (
    <button
      type="button"
      class={name}
      aria-disabled={!isEnabled}
      onClick={isEnabled ? onClick : undefined}
    >
      {children}
    </button>
  );
}

interface NoticeProps {
  /** With this, the notice has a button to try again. */
  onRetry?: (() => void) | undefined;
  children: string | undefined;
}

/** What went wrong, if anything did. */
export function Notice({ onRetry, children }: NoticeProps) {
  if (!children) return null;
  return (
    <p class="notice" role="alert">
      <CircleAlert />
      <span>{children}</span>
      {onRetry && (
        <button type="button" class="retry" onClick={() => onRetry()}>
          Try again
        </button>
      )}
    </p>
  );
}

/** How far some work is. Without a `fraction`, that is unknown. */
export interface Stage {
  label: string;
  fraction?: number | undefined;
}

interface ProgressProps extends Stage {
  onCancel(): void;
  /** Scrolls the bar into view when it appears. This is for work that a button starts. */
  reveal?: boolean;
}

/** A bar of progress, and a way out. */
export function Progress({ label, fraction, onCancel, reveal }: ProgressProps) {
  const id = useId();
  const bar = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (reveal) bar.current!.scrollIntoView({ block: "nearest" });
  }, [reveal]);
  const [starter] = useState(() => document.activeElement as HTMLElement | null);
  function cancel(event: MouseEvent) {
    // This button is about to go, so a keyboard returns to what started the work.
    if (event.detail === 0) starter?.focus();
    onCancel();
  }
  return (
    <div ref={bar} class="progress">
      <div>
        <span id={id}>{label}</span>
        {/* A bar that has had a value needs replacing to lose it. */}
        <progress key={fraction === undefined} aria-labelledby={id} value={fraction} />
      </div>
      <button type="button" onClick={cancel}>
        Cancel
      </button>
    </div>
  );
}

/** Figures in a row, by their names. One that is not known yet is a dash. */
export function Stats({ of }: { of: Record<string, string | undefined> }) {
  return (
    <dl class="stats">
      {Object.entries(of).map(([name, value]) => (
        <div key={name}>
          <dt>{name}</dt>
          <dd>{value ?? "–"}</dd>
        </div>
      ))}
    </dl>
  );
}

/** A bar as long as a fraction. It illustrates a number that stands beside it. */
export function Bar({ fraction }: { fraction: number }) {
  return (
    <span class="bar">
      <span style={{ width: `${100 * Math.min(1, Math.max(0, fraction))}%` }} />
    </span>
  );
}
