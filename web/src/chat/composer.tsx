import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";

interface Props {
  label: string;
  text: string;
  onInput(text: string): void;
  /** Is not called for a blank text. */
  onSubmit(): void;
  onEscape(): void;
  takesFocus?: boolean;
  /** The buttons. */
  children: ComponentChildren;
}

/** A field that grows with its text. Enter sends the text, and Shift+Enter starts a new line. */
export function Composer({ label, text, takesFocus, children, ...handlers }: Props) {
  const field = useRef<HTMLTextAreaElement>(null);
  useLayoutEffect(() => {
    if (takesFocus) field.current!.focus();
  }, [takesFocus]);

  function submit(event: Event) {
    event.preventDefault();
    if (text.trim()) handlers.onSubmit();
  }

  function onKeyDown(event: KeyboardEvent) {
    // While an input method composes a character, Enter and Escape are its own.
    if (event.isComposing) return;
    if (event.key === "Escape") handlers.onEscape();
    if (event.key === "Enter" && !event.shiftKey) submit(event);
  }

  return (
    <form class="composer" onSubmit={submit}>
      <textarea
        ref={field}
        rows={1}
        aria-label={label}
        placeholder={label}
        enterkeyhint="send"
        value={text}
        onInput={({ currentTarget }) => handlers.onInput(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      {children}
    </form>
  );
}
