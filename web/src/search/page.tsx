// Semantic search.

import { proxy } from "comlink";
import { Search as SearchIcon } from "lucide-preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { useWorker } from "../shared/connect.ts";
import { Bar, Notice, Panel, Progress, type Stage } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { duration, plural } from "../shared/format.ts";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { isCached, MODELS, REPOSITORY } from "./hub.ts";
import sample from "./sample.txt?raw";
import type { Api, Ranking } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const QUERIES = ["make my website faster", "I feel ill", "life on other worlds", "baking bread"];
const TYPING_PAUSE_MS = 150;

function Search() {
  const { api, engine, failure } = useWorker<Api>(Script);
  const [device, setDevice] = useState<Device>("cpu");
  const [text, setText] = useState(sample.trim());
  const [query, setQuery] = useState(QUERIES[0]!);
  const [result, setResult] = useState<Ranking & { query: string }>();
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
          setResult({ query: asked, ...found });
          setReady(device);
        };
      }),
    [api, text, device, start],
  );

  // A model that this browser has kept needs no asking.
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    if (!api) return;
    isCached(MODELS[device].path).then((isThere) => isThere && form.current!.requestSubmit());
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

  const time = result && (
    <span class="muted">
      {plural(result.passages, "passage")} ranked in {duration(result.ms)}
    </span>
  );
  return (
    <Demo name="search" code={code} bar={bar}>
      <div class="columns">
        <Panel title="Ask" actions={time}>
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
          {task.isBusy && stage && <Progress {...stage} onCancel={task.cancel} />}
          <Notice>{task.failure}</Notice>
          {result ? (
            <ol class="matches" aria-label={`Matches for ${result.query}`}>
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
          ) : (
            <div class="empty">
              {ready === device || task.isBusy ? (
                <p>The passages nearest to your query appear here.</p>
              ) : (
                <p>
                  The first search downloads <a href={REPOSITORY}>all-MiniLM-L6-v2</a> (
                  {MODELS[device].description}). This browser then keeps it.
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
            Paste anything in English. Each sentence or line is a passage, of which about 200 words
            count.
          </p>
        </Panel>
      </div>
    </Demo>
  );
}

mount(<Search />, "search");
