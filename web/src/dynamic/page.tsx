// The dynamic graph.

import type { HistoryEntry, Structure } from "heddle/nn";
import { useEffect, useMemo, useState } from "preact/hooks";
import { useWorker } from "../shared/connect.ts";
import { Choice, Notice, Panel, Progress } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import { count, percent } from "../shared/format.ts";
import { Picture } from "../shared/picture.tsx";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { Flow } from "./flow.tsx";
import { type Filter, KERNELS, PRESETS, SIDE, scene } from "./parts.ts";
import type { Api, Run } from "./worker.ts";
import code from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import "./page.css";

const MOST_ENTRIES = 40;
const MOST_COLUMNS = 40;

/** JSON in which the short objects and arrays take one line each. */
function print(structure: unknown): string {
  const json = JSON.stringify(structure, null, 2);
  return json.replace(/[{[][^{}[\]]*[}\]]/g, (innermost) => {
    const line = innermost.replace(/\n */g, " ");
    return line.length <= MOST_COLUMNS ? line : innermost;
  });
}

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

function History({ path }: { path: readonly HistoryEntry[] }) {
  return (
    <ol class="history mono" aria-label="History">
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
  const [text, setText] = useState(print(PRESETS.Branch));
  const [filter, setFilter] = useState<Filter>("emboss");
  const [brightness, setBrightness] = useState(0.25);
  const [run, setRun] = useState<Run & { structure: Structure }>();
  const { start, cancel, isBusy, isCancelled, failure: runFailure } = useTask();
  const pixels = useMemo(() => scene(brightness), [brightness]);

  useEffect(() => {
    if (!api) return;
    start(async (signal) => {
      const structure = parse(text);
      const result = await api.run({ structure, filter, pixels, device }, signal);
      return () => setRun({ ...result, structure });
    });
  }, [api, text, filter, pixels, device, start]);

  const problem = isCancelled ? "Cancelled. Change anything to run again." : runFailure;
  const names = Object.keys(PRESETS) as (keyof typeof PRESETS)[];
  const presets = (
    <Choice
      label="Example"
      value={names.find((name) => print(PRESETS[name]) === text)}
      options={optionsOf(names)}
      onChange={(name) => setText(print(PRESETS[name]))}
    />
  );
  const bar = <EngineBar engine={engine} failure={failure} choice={[device, setDevice]} />;
  return (
    <Demo name="dynamic" code={code} bar={bar}>
      <div class="columns dynamic">
        <Panel title="The path taken">
          <div class="trial" aria-busy={isBusy} data-stale={Boolean(problem)}>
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
            {run && <Flow structure={run.structure} visits={run.visits} />}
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
          {run && <History path={run.path} />}
        </Panel>
        <Panel title="Structure" actions={presets}>
          <textarea
            class="structure"
            aria-label="Structure as JSON"
            wrap="off"
            spellcheck={false}
            autocapitalize="off"
            value={text}
            onInput={({ currentTarget }) => setText(currentTarget.value)}
          />
          <Notice>{problem}</Notice>
          <dl class="names">
            {Object.entries(run?.names ?? {}).map(([kind, list]) => (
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
