// The values of a weight.

import { type PlotOptions, rectY } from "@observablehq/plot";
import { useEffect, useMemo, useState } from "preact/hooks";
import { Chart } from "../../shared/chart.tsx";
import { Notice } from "../../shared/controls.tsx";
import { count } from "../../shared/format.ts";
import { useTask } from "../../shared/task.ts";
import type { Spread, Summary } from "./elements.ts";
import { listText, numberText } from "./text.ts";

/** Reads the weight that is this item. */
export type ReadWeight = (item: number) => Promise<Summary>;

function histogram({ least, most, bins }: Spread): PlotOptions {
  const width = (Number(most) - Number(least)) / bins.length;
  const bars = bins
    .map((size, i) => ({ size, start: Number(least) + i * width }))
    .filter(({ size }) => size > 0);
  return {
    height: 72,
    margin: 0,
    marginBottom: 20,
    x: { ticks: 3, tickSize: 0, label: null, tickFormat: numberText },
    y: { axis: null },
    marks: [
      rectY(bars, {
        x1: "start",
        x2: ({ start }) => start + width,
        y: "size",
        fill: "var(--accent)",
        insetRight: 1,
        // A lone outlier still shows.
        insetTop: -1.5,
      }),
    ],
  };
}

function Distribution({ spread }: { spread: Spread }) {
  const { least, most, mean } = spread;
  const chart = useMemo(() => histogram(spread), [spread]);
  const range = `From ${numberText(least)} to ${numberText(most)}`;
  if (least === most) return <p class="muted">The only value is {numberText(least)}.</p>;
  return (
    <>
      {Number(most) < 1e9 && Number(least) > -1e9 && (
        <Chart label="A histogram of the weight" options={chart} />
      )}
      <p class="muted">{`${range}, mean ${numberText(+mean.toPrecision(4))}.`}</p>
    </>
  );
}

/** A few elements in full, or the range and the histogram of many. */
export function WeightValues({ item, read }: { item: number; read: ReadWeight }) {
  const [summary, setSummary] = useState<Summary>();
  const { start, failure } = useTask();
  useEffect(() => {
    start(async () => {
      const found = await read(item);
      return () => setSummary(found);
    });
  }, [item, read, start]);

  if (failure) return <Notice>{failure}</Notice>;
  if (!summary) return <p class="muted">Reading the weight…</p>;
  const { size, first, spread, notFinite } = summary;
  return (
    <>
      {spread ? (
        <Distribution spread={spread} />
      ) : (
        <p class="mono">= {listText(first, size) || "no elements"}</p>
      )}
      {notFinite > 0 && (
        <p class="muted">
          NaN or infinite: {count(notFinite)} of {count(size)}.
        </p>
      )}
    </>
  );
}
