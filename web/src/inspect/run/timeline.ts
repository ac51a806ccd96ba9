// The chart of a run.

import { barX, gridX, type PlotOptions } from "@observablehq/plot";
import type { ProfileStep } from "heddle";
import { duration } from "../../shared/format.ts";
import { bareName, familyOf, shorten } from "../graph/items.ts";

const MOST_ROWS = 10;
const REST = "All others";

/** The steps along the time, with a row for each of the operators that take longest. */
export function timeline(steps: readonly ProfileStep[]): PlotOptions {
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
    y: { label: null, domain: rows, tickSize: 0, tickFormat: (op) => shorten(bareName(op), 18) },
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
