// Semantic search.

import { proxy } from "comlink";
import { Search as SearchIcon } from "lucide-preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { useWorker } from "../shared/connect.ts";
import { Bar, Notice, Panel, Progress, type Stage } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { bytes, duration, plural } from "../shared/format.ts";
import { useKept } from "../shared/kept.ts";
import { pageOf, sizeOf } from "../shared/models/source.ts";
import { missingFiles } from "../shared/models/storage.ts";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { MINILM } from "./model.ts";
import sample from "./sample.txt?raw";
import type { Api, Ranking } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const QUERIES = ["make my website faster", "I feel ill", "life on other worlds", "baking bread"];
const TYPING_PAUSE_MS = 150;

function Matches({ result, isStale }: { result: Ranking & { query: string }; isStale: boolean }) {
  return (
    <ol class="matches" aria-label={`Matches for ${result.query}`} aria-busy={isStale}>
      {result.matches.map(({ text, score }) => (
        <li key={text}>
          <p>{text}</p>
          <data value={score}>
            {score.toFixed(2)}
            <Bar fraction={score} />
          </data>
        </li>
      ))}
    </ol>
  );
}

function Search() {
  const { api, engine, failure } = useWorker<Api>(Script);
  const [device, setDevice] = useState<Device>("cpu");
  const [text, setText] = useKept("search/text", sample.trim());
  const [query, setQuery] = useKept("search/query", QUERIES[0]!);
  const [result, setResult] = useState<Ranking & { query: string; text: string }>();
  const [stage, setStage] = useState<Stage>();
  /** The device whose model is loaded. Searching on it follows the typing. */
  const [ready, setReady] = useState<Device>();
  const task = useTask();
  const { start } = task;

  const search = useCallback(
    (asked: string) =>
      start(async (signal) => {
        setStage(undefined);
        if (!api || !asked.trim() || !text.trim()) return () => setResult(undefined);
        const report = proxy((next: Stage) => void (signal.aborted || setStage(next)));
        const found = await api.search(asked, text, device, report, signal);
        return () => {
          setResult({ query: asked, text, ...found });
          setReady(device);
        };
      }),
    [api, text, device, start],
  );

  // A model that this browser has kept needs no asking.
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (!api) return;
    missingFiles(MINILM).then(({ length }) => length === 0 && form.current!.requestSubmit());
  }, [api, device]);

  useEffect(() => {
    if (ready !== device) return;
    const timer = setTimeout(() => search(query), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [ready, device, query, search]);

  function changeDevice(next: Device) {
    task.cancel();
    setResult(undefined);
    setDevice(next);
  }

  function ask(asked: string) {
    setQuery(asked);
    // A load is not started again. The newest query follows when it has ended.
    if (ready === device || !task.isBusy) search(asked);
  }

  const bar = <EngineBar engine={engine} failure={failure} choice={[device, changeDevice]} />;

  // Matches are faint while newer ones are on their way, and are taken away if none will come.
  const isStale = result?.query !== query || result.text !== text;
  const shown = isStale && (task.isCancelled || task.failure) ? undefined : result;
  const isWorking = task.isBusy && stage;
  const isAsked = query.trim() && text.trim();
  return (
    <Demo name="search" code={code} bar={bar}>
      <div class="columns">
        <Panel title="Ask">
          <form
            ref={form}
            class="query"
            onSubmit={(event) => {
              event.preventDefault();
              ask(query);
            }}
          >
            <input
              type="search"
              aria-label="Query"
              placeholder="What are you looking for?"
              value={query}
              onInput={({ currentTarget }) => setQuery(currentTarget.value)}
            />
            <button type="submit" class="primary" disabled={!api}>
              <SearchIcon /> Search
            </button>
          </form>
          <div class="row suggestions">
            {QUERIES.map((each) => (
              <button key={each} type="button" disabled={!api} onClick={() => ask(each)}>
                {each}
              </button>
            ))}
          </div>
          <div class="status">
            {isWorking && <Progress {...stage} onCancel={task.cancel} />}
            <Notice onRetry={() => ask(query)}>{task.failure}</Notice>
            <p class="muted" role="status">
              {task.isCancelled && isStale && "Cancelled. Press Search to go on."}
              {shown &&
                !isWorking &&
                `${plural(shown.passages, "passage")} ranked in ${duration(shown.ms)}`}
            </p>
          </div>
          {shown ? (
            <Matches result={shown} isStale={isStale} />
          ) : (
            <div class="empty">
              {!isAsked ? (
                <p>Type a query, and some text to search.</p>
              ) : ready || task.isBusy ? (
                <p>The passages nearest to your query appear here.</p>
              ) : (
                <p>
                  The first search downloads <a href={pageOf(MINILM)}>{MINILM.name}</a> (
                  {bytes(sizeOf(MINILM))}). This browser then keeps it.
                </p>
              )}
            </div>
          )}
        </Panel>
        <Panel title="Your text">
          <textarea
            class="corpus"
            aria-label="Text to search"
            value={text}
            onInput={({ currentTarget }) => setText(currentTarget.value)}
          />
          <p class="muted">
            Paste anything in English. Each sentence, heading and list item is a passage. This
            browser keeps the text for your next visit.
          </p>
        </Panel>
      </div>
    </Demo>
  );
}

mount(<Search />, "search");
