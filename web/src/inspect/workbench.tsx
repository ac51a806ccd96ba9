// An open model: which version is shown, what is picked in it, and its last run.

import type { ComponentChildren } from "preact";
import { useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Choice, Panel } from "../shared/controls.tsx";
import { plural } from "../shared/format.ts";
import { useKept } from "../shared/kept.ts";
import type { Device } from "../shared/serve.ts";
import { useTask } from "../shared/task.ts";
import { Explorer } from "./graph/explorer.tsx";
import { firstPlace, type Place, placeOf } from "./graph/place.ts";
import type { Model } from "./model.ts";
import { ObstacleNotice } from "./obstacle.tsx";
import { keyOf, type Recipe, readForm, type Typed } from "./run/feeds.ts";
import { Result } from "./run/result.tsx";
import { Runner } from "./run/runner.tsx";
import { timesOf } from "./run/steps.ts";
import { Shrinker } from "./shrink/shrinker.tsx";
import { titleOf, VERSIONS, type Version } from "./shrink/versions.ts";
import type { Run, Variant } from "./worker.ts";

interface Props {
  model: Model;
  device: Device;
  /** The button that opens another model. */
  opener: ComponentChildren;
  onAddFiles(): void;
}

/** A run, and the `keyOf` its feeds. */
type FedRun = Run & { feeds: string };

/** The last run of each version on each device, and the task that makes one. */
function useRun({ host }: Model, version: Version, device: Device) {
  const [runs, setRuns] = useState<Record<string, FedRun | undefined>>({});
  const task = useTask();
  const key = `${version} ${device}`;
  const setRun = (run?: FedRun) => setRuns((all) => ({ ...all, [key]: run }));

  // A run's progress or failure says nothing of another version or device.
  useEffect(() => task.cancel, [key, task.cancel]);

  function start(recipes: Recipe[]) {
    setRun(undefined);
    task.start(async (signal) => {
      const run = await host.call((api) => api.run(version, device, recipes, signal), signal);
      return () => setRun({ ...run, feeds: keyOf(recipes) });
    });
  }
  return { run: runs[key], task, start };
}

/** The panels of one model. */
export function Workbench({ model, device, opener, onAddFiles }: Props) {
  const { host, original } = model;
  const [variants, setVariants] = useState<ReadonlyMap<Version, Variant>>(new Map());
  const [view, setView] = useState<{ version: Version; place: Place }>(() => ({
    version: "original",
    place: firstPlace(original.outline),
  }));
  const { version, place } = view;
  const { outline } = variants.get(version) ?? original;
  const show = (next: Version, made = variants.get(next) ?? original) =>
    setView({ version: next, place: firstPlace(made.outline) });

  const [typed, setTyped] = useKept<Typed>(`inspect/${model.key}`, {});
  const type = (id: string, text: string) => setTyped((all) => ({ ...all, [id]: text }));
  const onQuery = (query: string) => type("query", query);
  const form = useMemo(() => readForm(original.inputs, typed), [original, typed]);

  const { run, task, start } = useRun(model, version, device);
  const times = useMemo(() => timesOf(outline, run?.steps ?? []), [outline, run]);
  const readWeight = useCallback(
    (item: number) => host.call((api) => api.readWeight(version, item)),
    [host, version],
  );

  // The links between a node and its steps take the visitor up and down the page.
  const [explorer, steps] = [useRef<HTMLDivElement>(null), useRef<HTMLElement>(null)];
  const [listed, setListed] = useState<{ run: Run | undefined; within?: number | undefined }>();
  useLayoutEffect(() => {
    if (listed) steps.current?.focus();
  }, [listed, steps]);
  function showNode(item: number) {
    setView({ version, place: placeOf(outline, item) });
    explorer.current!.focus({ preventScroll: true });
    explorer.current!.scrollIntoView({ block: "start" });
  }

  const versions = VERSIONS.filter((each) => each === "original" || variants.has(each));
  const actions = (
    <>
      {versions.length > 1 && (
        <Choice<Version>
          label="Version"
          value={version}
          onChange={show}
          options={versions.map((value) => ({ value, label: titleOf(value) }))}
        />
      )}
      {opener}
    </>
  );
  const title = `${model.name}, ${plural(outline.scopes[0]!.nodeCount, "node")}`;
  const { obstacle } = original;
  return (
    <>
      <Panel title={title} actions={actions} class="model">
        {obstacle && <ObstacleNotice {...{ obstacle, onAddFiles }} onSearch={onQuery} />}
        <div ref={explorer} class="stack exploring" tabIndex={-1}>
          <Explorer
            key={version}
            {...{ outline, place, times, onQuery }}
            query={typed.query ?? ""}
            onMove={(next) => setView({ version, place: next })}
            readWeight={obstacle ? undefined : readWeight}
            onShowSteps={() => setListed({ run, within: place.selected })}
          />
        </div>
      </Panel>
      {!obstacle && (
        <>
          <Runner
            {...{ form, typed, task }}
            label={version}
            onType={type}
            onRun={start}
            trace={run?.trace}
          >
            {run && run.feeds !== (form.recipes && keyOf(form.recipes)) && (
              <p class="muted" role="status">
                The results below are for earlier inputs. Press Run to use these.
              </p>
            )}
            {run && (
              <Result
                {...{ outline, run }}
                within={listed?.run === run ? listed.within : undefined}
                onShowAll={() => setListed({ run })}
                onSelect={showNode}
                stepsRef={steps}
              />
            )}
          </Runner>
          <Shrinker
            {...{ model, device, variants }}
            recipes={form.recipes}
            shown={version}
            onMade={(made, variant) => {
              setVariants((all) => new Map(all).set(made, variant));
              show(made, variant);
            }}
          />
        </>
      )}
    </>
  );
}
