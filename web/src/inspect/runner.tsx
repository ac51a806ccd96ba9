// Runs a model on made-up inputs, and shows where the time goes.

import { barX, gridX, type PlotOptions } from "@observablehq/plot";
import type { ProfileStep } from "heddle";
import { Download, Play } from "lucide-preact";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Chart } from "../shared/chart.tsx";
import { Notice, Panel, Progress, Stats } from "../shared/controls.tsx";
import { count, duration } from "../shared/format.ts";
import { save } from "../shared/save.ts";
import type { Device } from "../shared/serve.ts";
import { useTask } from "../shared/task.ts";
import { guessSizes } from "./feeds.ts";
import { familyOf, shorten } from "./items.ts";
import type { Model } from "./model.ts";
import type { Run, Version } from "./worker.ts";

const SLOWEST = 4;
const MOST_ROWS = 10;
const REST = "All others";

/** The steps along the time, with a row for each of the operators that take longest. */
function timeline(steps: readonly ProfileStep[]): PlotOptions {
  const totals = new Map<string, number>();
  for (const { op, ms } of steps) totals.set(op, (totals.get(op) ?? 0) + ms);
  const costliest = [...totals.keys()].sort((a, b) => totals.get(b)! - totals.get(a)!);
  const rows =
    costliest.length > MOST_ROWS ? [...costliest.slice(0, MOST_ROWS - 1), REST] : costliest;
  let elapsed = 0;
  const spans = steps.map((step) => {
    elapsed += step.ms;
    const row = rows.includes(step.op) ? step.op : REST;
    return { ...step, row, start: elapsed - step.ms, end: elapsed };
  });
  return {
    height: 44 + 20 * rows.length,
    marginLeft: 124,
    marginRight: 8,
    marginTop: 4,
    marginBottom: 36,
    x: { label: "Milliseconds", ticks: 4, tickSize: 0, domain: [0, elapsed || 1] },
    y: { label: null, domain: rows, tickSize: 0, tickFormat: (op) => shorten(op, 18) },
    color: { type: "identity" },
    opacity: { type: "identity" },
    marks: [
      gridX({ ticks: 4, stroke: "var(--line)", strokeOpacity: 1 }),
      barX(spans, {
        x1: "start",
        x2: "end",
        y: "row",
        fill: ({ op }) => `var(--${familyOf(op)})`,
        title: ({ name, ms, device }) => `${name}\n${duration(ms)} on ${device}`,
        // Neighbours are told apart, and the shortest steps stay visible.
        fillOpacity: (_, index) => (index % 2 === 0 ? 1 : 0.65),
        insetRight: -1,
      }),
    ],
  };
}

function Result({ run, onFind }: { run: Run; onFind: Props["onFind"] }) {
  const { steps, outputs } = run;
  const chart = useMemo(() => timeline(steps), [steps]);
  const onGpu = steps.filter(({ device }) => device === "webgpu").length;
  const slowest = steps.toSorted((a, b) => b.ms - a.ms).slice(0, SLOWEST);
  return (
    <>
      <Stats
        of={{
          Time: duration(steps.reduce((sum, { ms }) => sum + ms, 0)),
          Steps: count(steps.length),
          ...(onGpu > 0 && { "On the GPU": count(onGpu) }),
        }}
      />
      <Chart label="A timeline of the steps" options={chart} />
      <table>
        <thead>
          <tr>
            <th>Slowest steps</th>
            <th>Time</th>
          </tr>
        </thead>
        <tbody>
          {slowest.map(({ name, op, ms }, index) => (
            <tr key={index}>
              <th scope="row">
                <button type="button" class="link" onClick={() => onFind(name)}>
                  {name || op}
                </button>
              </th>
              <td>{duration(ms)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <ul class="outputs stack tight" aria-label="Outputs">
        {outputs.map(({ name, type, values }) => (
          <li key={name} class="mono">
            <b>{name}</b> <span class="type">{type}</span>
            <p>{values}</p>
          </li>
        ))}
      </ul>
    </>
  );
}

interface Props {
  model: Model;
  version: Version;
  device: Device;
  /** Is to show the node of this name. */
  onFind(name: string): void;
}

/** The form for a run, and its result. */
export function Runner({ model, version, device, onFind }: Props) {
  const [sizes, setSizes] = useState(() => guessSizes(model.original.inputs));
  const [run, setRun] = useState<Run>();
  const task = useTask();

  // A result holds only for the graph and the device that gave it.
  useEffect(() => {
    setRun(undefined);
    return task.cancel;
  }, [version, device, task.cancel]);

  function onSubmit(event: Event) {
    event.preventDefault();
    setRun(undefined);
    task.start(async (signal) => {
      const result = await model.api.run(version, device, sizes, signal);
      return () => setRun(result);
    });
  }

  const actions = (
    <>
      {run && (
        <button type="button" onClick={() => save("trace.json", run.trace)}>
          <Download /> Trace
        </button>
      )}
      <button type="submit" class="primary" form="sizes">
        <Play /> Run
      </button>
    </>
  );
  return (
    <Panel title="Run" actions={actions}>
      <form id="sizes" class="sizes" onSubmit={onSubmit}>
        {Array.from(sizes, ([name, size]) => (
          <label key={name} class="field">
            <span>{name}</span>
            <input
              type="number"
              min="0"
              required
              defaultValue={size}
              onInput={({ currentTarget }) =>
                setSizes(new Map(sizes).set(name, currentTarget.valueAsNumber))
              }
            />
          </label>
        ))}
        <p class="muted">
          The {version} graph gets the same random floats each time, and ones for integers.
        </p>
      </form>
      {task.isBusy && <Progress label="Compiling and running" onCancel={task.cancel} />}
      <Notice>{task.failure && `The model did not run on these inputs. ${task.failure}`}</Notice>
      {run && <Result run={run} onFind={onFind} />}
      {!run && !task.isBusy && <p class="empty">A timeline of the run’s steps appears here.</p>}
    </Panel>
  );
}
