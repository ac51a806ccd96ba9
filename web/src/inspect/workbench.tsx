// An open model: its diagram, freezing, and runs.

import { Download, Snowflake } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { Action, Choice, Notice, Panel, Progress } from "../shared/controls.tsx";
import { plural } from "../shared/format.ts";
import { save } from "../shared/save.ts";
import type { Device } from "../shared/serve.ts";
import { useTask } from "../shared/task.ts";
import { Comparison } from "./comparison.tsx";
import { Details } from "./details.tsx";
import { Diagram } from "./diagram.tsx";
import type { Layout } from "./layout-worker.ts";
import { layoutOf, type Model } from "./model.ts";
import type { Outline, Port } from "./outline.ts";
import { Runner } from "./runner.tsx";
import type { Version } from "./worker.ts";

/** The layout of a graph, once it is ready, and the task that makes it. */
function useLayout(outline: Outline) {
  const [done, setDone] = useState<{ outline: Outline; layout: Layout }>();
  const task = useTask();
  const { start, cancel } = task;
  const draw = useCallback(
    () =>
      start(async (signal) => {
        const layout = await layoutOf(outline, signal);
        return () => setDone({ outline, layout });
      }),
    [outline, start],
  );
  useEffect(() => {
    draw();
    return cancel;
  }, [draw, cancel]);
  return { layout: done?.outline === outline ? done.layout : undefined, task, draw };
}

/** The item to show first: one near the top that reads a weight, if there is one. */
function firstWeighted({ items }: Outline): number {
  const isWeight = ({ source, shape }: Port) => source === undefined && (shape?.length ?? 0) > 1;
  return items.slice(0, 8).findIndex(({ inputs }) => inputs.some(isWeight));
}

interface Props {
  model: Model;
  device: Device;
  /** The button that opens another model. */
  opener: ComponentChildren;
}

/** The panels of one model. */
export function Workbench({ model, device, opener }: Props) {
  const [frozen, setFrozen] = useState<Model["frozen"]>();
  const [{ version, selected }, setView] = useState<{ version: Version; selected?: number }>({
    version: "original",
    selected: firstWeighted(model.original),
  });
  const outline = version === "frozen" ? frozen!.outline : model.original;
  const item = outline.items[selected ?? -1];
  const { layout, task: drawing, draw } = useLayout(outline);
  const freezing = useTask();
  const stage = useRef<HTMLDivElement>(null);

  const select = (index: number) => setView({ version, selected: index });
  const readWeight = useCallback(
    (name: string) => model.api.readWeight(version, device, name),
    [model, version, device],
  );

  /** A link in the details goes with them, so the diagram takes the focus. */
  function follow(index: number) {
    select(index);
    stage.current!.querySelector<HTMLElement>(".diagram")?.focus({ preventScroll: true });
  }

  function find(name: string) {
    select(outline.items.findIndex((each) => each.nodeNames?.includes(name)));
    stage.current!.scrollIntoView({ block: "nearest" });
  }

  const freeze = () =>
    freezing.start(async () => {
      const result = await model.api.freezeModel();
      return () => {
        setFrozen(result);
        setView({ version: "frozen" });
      };
    });
  const download = () =>
    freezing.start(async () => {
      const file = await model.api.exportFrozen();
      return () => save(`${model.name.replace(/\.onnx$/i, "")}.frozen.onnx`, file);
    });

  const actions = (
    <>
      <Choice<Version>
        label="Version"
        value={version}
        onChange={(next) => (next === "frozen" && !frozen ? freeze() : setView({ version: next }))}
        options={[
          { value: "original", label: "Original" },
          { value: "frozen", label: "Frozen" },
        ]}
      />
      {opener}
    </>
  );
  const freezeButton = (
    <Action isEnabled={!freezing.isBusy} onClick={frozen ? download : freeze}>
      {frozen ? <Download /> : <Snowflake />} {frozen ? "Download" : "Freeze"}
    </Action>
  );
  return (
    <>
      <Panel title={`${model.name}, ${plural(outline.nodeCount, "node")}`} actions={actions}>
        <div class="columns explorer">
          <div class="stage" ref={stage}>
            {layout ? (
              <Diagram
                key={version}
                items={outline.items}
                layout={layout}
                selected={item && selected}
                onSelect={select}
              />
            ) : (
              <div class="waiting stack">
                <Notice>{drawing.failure}</Notice>
                {drawing.isBusy ? (
                  <Progress label="Laying out the graph" onCancel={drawing.cancel} />
                ) : (
                  <button type="button" onClick={draw}>
                    Draw the graph
                  </button>
                )}
              </div>
            )}
          </div>
          <aside class="details" aria-label="Details">
            {item ? (
              <Details
                key={`${version} ${selected}`}
                item={item}
                readWeight={readWeight}
                onSelect={follow}
              />
            ) : (
              <p class="empty">Pick a node to see its shapes, weights and attributes.</p>
            )}
          </aside>
        </div>
        <p class="muted" id="diagram-keys">
          Drag to pan. Pinch, or click and then scroll, to zoom. By keyboard: arrows pan, + and −
          zoom, 0 shows all, and N and P pick the next and the previous node.
        </p>
      </Panel>
      <div class="columns results">
        <Panel title="Freeze" actions={freezeButton}>
          {freezing.isBusy && (
            <Progress label={frozen ? "Writing the file" : "Freezing"} onCancel={freezing.cancel} />
          )}
          <Notice>{freezing.failure}</Notice>
          {frozen ? (
            <Comparison original={model.original} frozen={frozen} />
          ) : (
            <p class="empty">
              Freezing drops what only training needs, folds constants and fuses operators.
            </p>
          )}
        </Panel>
        <Runner model={model} version={version} device={device} onFind={find} />
      </div>
    </>
  );
}
