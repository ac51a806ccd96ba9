// The messages of a conversation, and the buttons under them.

import { ChevronLeft, ChevronRight, Pencil, Play, RotateCcw } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { Action } from "../shared/controls.tsx";
import { rounded } from "../shared/format.ts";
import type { Message } from "./conversation.ts";

interface VersionsProps {
  versions: number[];
  index: number;
  onShow(index: number): void;
}

/** Steps through the versions of a message, if it has several. */
export function Versions({ versions, index, onShow }: VersionsProps) {
  if (versions.length < 2) return null;
  const at = versions.indexOf(index);
  const step = (to: number, name: string, icon: ComponentChildren) => (
    <Action isEnabled={to in versions} onClick={() => onShow(versions[to]!)}>
      {icon}
      <span class="unseen">{name}</span>
    </Action>
  );
  return (
    <span class="versions">
      {step(at - 1, "Earlier version", <ChevronLeft />)}
      {at + 1} of {versions.length}
      {step(at + 1, "Later version", <ChevronRight />)}
    </span>
  );
}

/** A paragraph's plain words, with its bold words and its code between them. */
function marked(paragraph: string) {
  return paragraph.split(/(\*\*[^*\n]+\*\*|`[^`\n]+`)/).map((words, at) => {
    if (at % 2 === 0) return words;
    if (words.startsWith("`")) return <code key={at}>{words.slice(1, -1)}</code>;
    return <b key={at}>{words.slice(2, -2)}</b>;
  });
}

/** Sets Markdown's code and bold words apart. All else is shown as it was written. */
function Prose({ text }: { text: string }) {
  const parts = text.split(/\n*^```.*\n?/m);
  return (
    <div class="text">
      {parts.map((part, at) =>
        at % 2 ? <pre key={at}>{part}</pre> : marked(part.replace(/^\n+/, "")),
      )}
    </div>
  );
}

interface QuestionProps {
  message: Message;
  versions: ComponentChildren;
  onEdit(): void;
}

/** A message of the visitor's. */
export function Question({ message, versions, onEdit }: QuestionProps) {
  return (
    <article class="question" aria-label="You">
      <div class="text">{message.content}</div>
      <footer>
        {versions}
        <button type="button" onClick={onEdit}>
          <Pencil /> Edit
        </button>
      </footer>
    </article>
  );
}

interface ReplyProps {
  message: Message;
  versions: ComponentChildren;
  isGrowing: boolean;
  onRetry(): void;
  /** Left out once the conversation has gone on. */
  onContinue: (() => void) | undefined;
}

/** A message of the model's. */
export function Reply({ message, versions, isGrowing, onRetry, onContinue }: ReplyProps) {
  const { content, isOpen, tokensPerSecond } = message;
  const ending = isOpen ? (content ? "Unfinished" : "Not answered") : !content && "An empty answer";
  const speed = tokensPerSecond && `${rounded(tokensPerSecond)} tokens a second`;
  return (
    <article class="reply" aria-label="Model" aria-busy={isGrowing}>
      <Prose text={content} />
      <footer>
        {versions}
        {!isGrowing && (content || !isOpen) && (
          <button type="button" onClick={onRetry}>
            <RotateCcw /> Retry
          </button>
        )}
        {!isGrowing && isOpen && onContinue && (
          <button type="button" onClick={onContinue}>
            <Play /> {content ? "Continue" : "Answer"}
          </button>
        )}
        <span>{[!isGrowing && ending, speed].filter(Boolean).join(" · ")}</span>
      </footer>
    </article>
  );
}
