// All about one item of a graph.

import { binX, type PlotOptions, rectY } from "@observablehq/plot";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Chart } from "../shared/chart.tsx";
import { Notice } from "../shared/controls.tsx";
import { count, shapeText } from "../shared/format.ts";
import { useTask } from "../shared/task.ts";
import type { Item, Port } from "./outline.ts";

/** A weight's number of elements, and the first of them. */
interface Weight {
  size: number;
  values: Float64Array;
}

type ReadWeight = (name: string) => Promise<Weight>;

const MOST_LISTED = 8;
const short = (value: number) => String(Number.isInteger(value) ? value : +value.toPrecision(4));

function Distribution({ size, values }: Weight) {
  const { chart, summary } = useMemo(() => {
    const finite = values.filter(Number.isFinite).sort();
    const mean = finite.reduce((sum, value) => sum + value, 0) / finite.length;
    const bins = binX({ y: "count" }, { x: finite, thresholds: 32 });
    const chart: PlotOptions = {
      height: 84,
      margin: 0,
      marginBottom: 20,
      x: { ticks: 4, tickSize: 0 },
      y: { axis: null },
      marks: [rectY(finite, { ...bins, fill: "var(--accent)" })],
    };
    const summary = [
      finite.length > 0 &&
        `From ${short(finite[0]!)} to ${short(finite.at(-1)!)}, mean ${short(mean)}.`,
      finite.length < values.length && `${count(values.length - finite.length)} are not finite.`,
      values.length < size && `These are the first ${count(values.length)} of ${count(size)}.`,
    ];
    return { chart, summary: summary.filter(Boolean).join(" ") };
  }, [size, values]);
  return (
    <>
      <Chart label="A histogram of the weight" options={chart} />
      <p class="muted">{summary}</p>
    </>
  );
}

function WeightValues({ name, read }: { name: string; read: ReadWeight }) {
  const [weight, setWeight] = useState<Weight>();
  const { start, failure } = useTask();
  useEffect(() => {
    start(async () => {
      const found = await read(name);
      return () => setWeight(found);
    });
  }, [name, read, start]);

  if (failure) return <Notice>{failure}</Notice>;
  if (!weight) return <p class="muted">Reading the weight…</p>;
  if (weight.size > MOST_LISTED) return <Distribution {...weight} />;
  return <p class="mono">= {Array.from(weight.values, short).join(", ") || "no elements"}</p>;
}

function Type({ port }: { port: Port }) {
  return (
    <p class="mono type">
      {port.dtype}, {shapeText(port.shape)}
    </p>
  );
}

interface Props {
  item: Item;
  readWeight: ReadWeight;
  onSelect(index: number): void;
}

/** An item's attributes, what it reads, and what it gives. */
export function Details({ item, readWeight, onSelect }: Props) {
  return (
    <>
      <div role="status">
        <h3 class="title">{item.title}</h3>
        <p class="mono type">
          {item.kind === "operator" ? item.name : `An ${item.kind} of the model`}
        </p>
      </div>
      {item.inputs.length > 0 && <h4>Reads</h4>}
      {item.inputs.map((port, index) => (
        <div key={`${index} ${port.name}`} class="port">
          <p class="mono">
            {port.source === undefined ? (
              port.name
            ) : (
              <button type="button" class="link" onClick={() => onSelect(port.source!)}>
                {port.name}
              </button>
            )}
          </p>
          <Type port={port} />
          {port.source === undefined && port.dtype !== "string" && (
            <WeightValues name={port.name} read={readWeight} />
          )}
        </div>
      ))}
      {item.outputs.length > 0 && <h4>Gives</h4>}
      {item.outputs.map((port) => (
        <div key={port.name} class="port">
          <p class="mono">{port.name}</p>
          <Type port={port} />
        </div>
      ))}
      {item.attributes.length > 0 && <h4>Attributes</h4>}
      <dl class="mono attributes">
        {item.attributes.map(([name, text]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{text}</dd>
          </div>
        ))}
      </dl>
    </>
  );
}
