// A conversation is a tree. An edit or a retry adds a version of a message beside the old one, so
// nothing that was written is lost.

import type { Turn } from "./prompt.ts";

/** The `parent` of a first message, and the `last` of an empty conversation. */
const NONE = -1;

/** A message. It is known by its index in the conversation. */
export interface Message extends Turn {
  parent: number;
  /** What the visitor has typed in its place, and not yet sent. */
  edit?: string | undefined;
  /** Whether an answer has more to come. */
  isOpen?: boolean;
  /** How many of the oldest messages the model did not see when it wrote an answer. */
  forgotten?: number;
  tokensPerSecond?: number | undefined;
}

/** All messages in the order of their writing, and the last one of the branch that is shown. */
export interface Conversation {
  messages: Message[];
  last: number;
}

/** A conversation that has not begun. */
export const EMPTY: Conversation = { messages: [], last: NONE };

/** The messages from the first to this one. */
export function pathTo({ messages }: Conversation, index: number): number[] {
  const path = [];
  for (let at = index; at !== NONE; at = messages[at]!.parent) path.unshift(at);
  return path;
}

/** A message and its other versions, oldest first. */
export function versionsOf({ messages }: Conversation, index: number): number[] {
  return messages.flatMap(({ parent }, at) => (parent === messages[index]!.parent ? [at] : []));
}

/** Shows the newest branch that goes through a message. */
export function showing({ messages }: Conversation, index: number): Conversation {
  const reply = messages.findLastIndex(({ parent }) => parent === index);
  return reply === NONE ? { messages, last: index } : showing({ messages, last: index }, reply);
}

/** Adds an answer to a message, which is empty so far. */
export function withAnswer({ messages }: Conversation, parent: number): Conversation {
  const answer: Message = { role: "assistant", content: "", parent, isOpen: true };
  return { messages: [...messages, answer], last: messages.length };
}

/** Adds a message of the visitor's, and its empty answer. */
export function withQuestion({ messages }: Conversation, parent: number, content: string) {
  const question: Message = { role: "user", content, parent };
  return withAnswer({ messages: [...messages, question], last: NONE }, messages.length);
}

/** Changes a message. */
export function updated({ messages, last }: Conversation, index: number, change: Partial<Message>) {
  return { messages: messages.with(index, { ...messages[index]!, ...change }), last };
}
