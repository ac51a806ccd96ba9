// A chat with a language model.

import { proxy } from "comlink";
import { ArrowUp, Square } from "lucide-preact";
import { Fragment } from "preact";
import { useRef, useState } from "preact/hooks";
import { Action, Notice, Panel, Stats } from "../shared/controls.tsx";
import { count, duration, rounded } from "../shared/format.ts";
import { useKept } from "../shared/kept.ts";
import { ModelPanel, Waiting } from "../shared/models/panel.tsx";
import { useJob } from "../shared/models/use-job.ts";
import { useModelPage } from "../shared/models/use-page.tsx";
import { Demo, mount } from "../shared/shell.tsx";
import { Composer } from "./composer.tsx";
import {
  type Conversation,
  EMPTY,
  pathTo,
  showing,
  updated,
  versionsOf,
  withAnswer,
  withQuestion,
} from "./conversation.ts";
import { Question, Reply, Versions } from "./messages.tsx";
import { NEEDS, SMOLLM2 } from "./model.ts";
import type { Answer, Api } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const OPENERS = [
  "Why is the sky blue?",
  "Give me three tips for sleeping better.",
  "Write a Python function that reverses a string.",
];

/** The first token's time is mostly that of the prompt, so it does not count. */
function speedOf({ newTokens, decodeMs }: Answer["stats"]): number | undefined {
  return newTokens > 1 && decodeMs > 0 ? (1000 * (newTokens - 1)) / decodeMs : undefined;
}

function Figures({ stats, context }: { stats: Answer["stats"] | undefined; context: number }) {
  const speed = stats && speedOf(stats);
  const figures = {
    "Tokens a second": speed ? rounded(speed) : undefined,
    "First token": stats && duration(stats.promptMs),
    "Tokens reused": stats && count(stats.reusedTokens),
    [`Context, of ${count(context)}`]: stats && count(stats.promptTokens + stats.newTokens),
  };
  return <Stats of={figures} />;
}

function Chat() {
  const { api, model, bar } = useModelPage<Api>(Script, SMOLLM2, NEEDS);
  const [conversation, setConversation] = useKept("chat/conversation", EMPTY);
  const [draft, setDraft] = useKept("chat/draft", "");
  const [cleared, setCleared] = useState<Conversation>();
  const [measured, setMeasured] = useState<{ facts: unknown; stats: Answer["stats"] }>();
  const log = useRef<HTMLDivElement>(null);
  const { messages, last } = conversation;
  const { facts } = model;

  const job = useJob<number>(facts, async (index, signal) => {
    const { parent, content: opening } = messages[index]!;
    const turns = pathTo(conversation, parent).map((at) => messages[at]!);
    const isRetry = versionsOf(conversation, index)[0] !== index;
    function show({ text, isWhole, forgotten, stats }: Answer) {
      if (signal.aborted) return;
      const change = {
        content: text,
        isOpen: !isWhole,
        forgotten,
        tokensPerSecond: speedOf(stats),
      };
      setConversation((current) => updated(current, index, change));
      setMeasured({ facts, stats });
    }
    // The last update may still be on its way when the whole answer arrives.
    let hasEnded = false;
    const onAnswer = proxy((answer: Answer) => void (hasEnded || show(answer)));
    const whole = await api!.answer({ turns, opening, isRetry }, onAnswer, signal);
    hasEnded = true;
    show(whole);
  });
  const isBusy = job.request !== undefined;

  /** The button that led here may be about to go, so a keyboard moves on to the message field. */
  function keepFocus() {
    if (!matchMedia("(pointer: coarse)").matches) {
      document.querySelector<HTMLElement>(".talk > .composer textarea")!.focus();
    }
  }

  /** Shows a conversation, and has its last message written. */
  function answer(next: Conversation) {
    setConversation(next);
    setCleared(undefined);
    job.start(next.last);
    // The log is laid out from its end, where it scrolls to 0.
    log.current!.scrollTop = 0;
    keepFocus();
  }

  function send() {
    answer(withQuestion(conversation, last, draft.trim()));
    setDraft("");
  }

  function showVersion(index: number) {
    job.stop();
    setConversation(showing(conversation, index));
  }

  function clear() {
    job.stop();
    setCleared(cleared ? undefined : conversation);
    setConversation(cleared ?? EMPTY);
  }

  function messageAt(index: number) {
    const message = messages[index]!;
    const versions = (
      <Versions versions={versionsOf(conversation, index)} index={index} onShow={showVersion} />
    );
    if (job.request === index && !facts) return <Waiting model={model} />;
    if (message.role === "assistant") {
      return (
        <Reply
          message={message}
          versions={versions}
          isGrowing={job.request === index}
          onRetry={() => answer(withAnswer(conversation, message.parent))}
          onContinue={index === last ? () => answer(conversation) : undefined}
        />
      );
    }
    const { content, parent, edit } = message;
    const withEdit = (text?: string) => updated(conversation, index, { edit: text });
    if (edit === undefined) {
      const onEdit = () => setConversation(withEdit(content));
      return <Question message={message} versions={versions} onEdit={onEdit} />;
    }
    function endEdit() {
      setConversation(withEdit());
      keepFocus();
    }
    return (
      <Composer
        label="Edited message"
        takesFocus
        text={edit}
        onInput={(text) => setConversation(withEdit(text))}
        onEscape={endEdit}
        onSubmit={() => answer(withQuestion(withEdit(), parent, edit.trim()))}
      >
        <button type="button" onClick={endEdit}>
          Cancel
        </button>
        <button type="submit" class="primary">
          Save
        </button>
      </Composer>
    );
  }

  const path = pathTo(conversation, last);
  const forgotten = path.map((at) => messages[at]!.forgotten).findLast((n) => n !== undefined);
  const clearing = (
    <Action isEnabled={path.length > 0 || Boolean(cleared)} onClick={clear}>
      {cleared ? "Undo clear" : "Clear"}
    </Action>
  );
  return (
    <Demo name="chat" code={code} bar={bar}>
      <div class="columns with-model">
        <ModelPanel model={model}>
          <Figures
            stats={measured?.facts === facts ? measured?.stats : undefined}
            context={facts?.context ?? 0}
          />
        </ModelPanel>
        <Panel title="Conversation" class="talk" actions={clearing}>
          <div ref={log} class="log" role="log" aria-label="Messages">
            {path.length === 0 ? (
              <div class="openers">
                <p class="muted">Ask anything, or start with one of these.</p>
                {OPENERS.map((text) => (
                  <button
                    key={text}
                    type="button"
                    onClick={() => answer(withQuestion(conversation, last, text))}
                  >
                    {text}
                  </button>
                ))}
              </div>
            ) : (
              <div class="turns">
                {path.map((index, place) => (
                  // A message's place is its key, so a button keeps the focus from version to version.
                  <Fragment key={place}>
                    {place > 0 && place === forgotten && (
                      <p class="forgotten">
                        The context is full. The model no longer sees the messages above.
                      </p>
                    )}
                    {messageAt(index)}
                  </Fragment>
                ))}
              </div>
            )}
          </div>
          <Notice>{job.failure}</Notice>
          <Composer
            label="Message"
            text={draft}
            onInput={setDraft}
            onSubmit={send}
            onEscape={job.stop}
          >
            {/* One button is both, so that it keeps the focus. */}
            <button
              type="button"
              class="primary"
              aria-disabled={!isBusy && !draft.trim()}
              onClick={isBusy ? job.stop : () => draft.trim() && send()}
            >
              {isBusy ? <Square /> : <ArrowUp />}
              {isBusy ? "Stop" : "Send"}
            </button>
          </Composer>
        </Panel>
      </div>
    </Demo>
  );
}

mount(<Chat />, "chat");
