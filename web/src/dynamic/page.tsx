// The dynamic graph.

import type { HistoryEntry, Structure } from "heddle/nn";
import { useCallback, useEffect, useMemo, useState } from "preact/hooks";
import { useWorker } from "../shared/connect.ts";
import { Action, Choice, Notice, Panel, Progress } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { count, percent } from "../shared/format.ts";
import { Picture } from "../shared/picture.tsx";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { useExamples } from "./examples.ts";
import { Flow } from "./flow.tsx";
import { type Filter, KERNELS, PRESETS, type Preset, SIDE, scene } from "./parts.ts";
import type { Api, Run } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const MOST_ENTRIES = 40;

function parse(text: string): Structure {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`This is not JSON yet: ${(error as Error).message}`);
  }
}

function entryText(entry: HistoryEntry): string {
  if (entry.kind === "branch") return `${entry.name}? ${entry.taken ? "yes" : "no"}`;
  if (entry.kind === "iteration") return `pass ${entry.index + 1}`;
  return entry.kind === "function" ? `${entry.name}()` : entry.name;
}

function History({ path, isStale }: { path: readonly HistoryEntry[]; isStale: boolean }) {
  return (
    <ol class="history mono" aria-label="History" data-stale={isStale}>
      {path.slice(0, MOST_ENTRIES).map((entry, index) => (
        <li key={index}>{entryText(entry)}</li>
      ))}
      {path.length > MOST_ENTRIES && <li>and {count(path.length - MOST_ENTRIES)} more</li>}
    </ol>
  );
}

const optionsOf = <T extends string>(names: T[]) => names.map((value) => ({ value, label: value }));

function Dynamic() {
  const { api, engine, failure } = useWorker<Api>(Script);
  const [device, setDevice] = useState<Device>("cpu");
  const examples = useExamples();
  const { text, undo } = examples;
  const [names, setNames] = useState<Record<string, string[]>>({});
  const [filter, setFilter] = useState<Filter>("emboss");
  const [brightness, setBrightness] = useState(0.25);
  const [run, setRun] = useState<Run & { structure: Structure }>();
  const { start, cancel, isBusy, isCancelled, failure: fault } = useTask();
  const pixels = useMemo(() => scene(brightness), [brightness]);

  const runNow = useCallback(() => {
    if (!api) return;
    start(async (signal) => {
      const structure = parse(text);
      const result = await api.run({ structure, filter, pixels, device }, signal);
      return () => setRun({ ...result, structure });
    });
  }, [api, text, filter, pixels, device, start]);
  useEffect(runNow, [runNow]);
  useEffect(() => void api?.names().then(setNames), [api]);

  const isStale = Boolean(fault || isCancelled);
  const presets = (
    <>
      <Choice<Preset>
        label="Example"
        value={examples.example}
        options={optionsOf(Object.keys(PRESETS) as Preset[])}
        onChange={examples.choose}
      />
      <Action isEnabled={examples.isEdited || Boolean(undo)} onClick={undo ?? examples.reset}>
        {undo ? "Undo" : "Reset"}
      </Action>
    </>
  );
  const bar = <EngineBar engine={engine} failure={failure} choice={[device, setDevice]} />;
  return (
    <Demo name="dynamic" code={code} bar={bar}>
      <div class="columns dynamic">
        <Panel title="The path taken">
          {isCancelled && (
            <Notice onRetry={runNow}>Cancelled. This structure did not finish.</Notice>
          )}
          <div class="trial" aria-busy={isBusy} data-stale={isStale}>
            <div class="images">
              <figure>
                <Picture label="Input" pixels={{ width: SIDE, values: pixels }} />
                <figcaption>Input</figcaption>
              </figure>
              <figure>
                {run && <Picture label="Output" pixels={run.output} />}
                <figcaption>Output</figcaption>
              </figure>
            </div>
            {run ? (
              <Flow structure={run.structure} visits={run.visits} />
            ) : (
              <p class="empty">
                {fault ? "The structure has a mistake." : "The path appears here."}
              </p>
            )}
            {isBusy && <Progress label="Running" onCancel={cancel} />}
          </div>
          <div class="knobs">
            <label class="field">
              <span>Brightness of the input: {percent(brightness)}</span>
              <input
                type="range"
                min="0.05"
                max="1"
                step="0.05"
                value={brightness}
                onInput={({ currentTarget }) => setBrightness(currentTarget.valueAsNumber)}
              />
            </label>
            <div class="field">
              <span>Swap the module “filter”</span>
              <Choice<Filter>
                label="Filter"
                value={filter}
                options={optionsOf(Object.keys(KERNELS) as Filter[])}
                onChange={setFilter}
              />
            </div>
          </div>
          {run && <History path={run.path} isStale={isStale} />}
        </Panel>
        <Panel title="Structure" actions={presets}>
          <div class="status check">
            <Notice>{fault}</Notice>
            {!fault && <p class="muted">It runs as you type. Each example keeps your edits.</p>}
          </div>
          <textarea
            class="structure"
            aria-label="Structure as JSON"
            aria-invalid={Boolean(fault)}
            spellcheck={false}
            autocapitalize="off"
            value={text}
            onInput={({ currentTarget }) => examples.edit(currentTarget.value)}
          />
          <dl class="names">
            {Object.entries(names).map(([kind, list]) => (
              <div key={kind}>
                <dt>{kind}</dt>
                <dd class="mono">{list.join(", ")}</dd>
              </div>
            ))}
          </dl>
        </Panel>
      </div>
    </Demo>
  );
}

mount(<Dynamic />, "dynamic");
