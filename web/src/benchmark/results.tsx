// One workload's timings, as a chart and as a table.

import { barX, type PlotOptions, ruleX, text } from "@observablehq/plot";
import { Chart } from "../shared/chart.tsx";
import { Panel } from "../shared/controls.tsx";
import { duration, rounded } from "../shared/format.ts";
import type { Contender } from "./contenders.ts";
import type { Timing } from "./worker.ts";
import type { Workload } from "./workloads.ts";

/** A timing, and whose it is. */
export interface Result extends Timing {
  contender: Contender;
  workload: Workload;
}

/** How far two outputs are apart, as a fraction of the first one's largest value. */
export function distance(a: Float32Array, b: Float32Array): number {
  const largest = a.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return a.reduce((most, value, i) => Math.max(most, Math.abs(value - b[i]!)), 0) / largest;
}

const gigaflops = ({ workload, ms }: Result) => workload.operations / ms / 1e6;

function chartOf(results: Result[], names: string[]): PlotOptions {
  const place = { x: gigaflops, y: ({ contender }: Result) => contender.name };
  return {
    height: 36 * names.length,
    margin: 0,
    marginLeft: 92,
    marginRight: 40,
    x: { axis: null, domain: [0, Math.max(1e-3, ...results.map(gigaflops))] },
    y: { domain: names, label: null, tickSize: 0, padding: 0.35 },
    color: { type: "identity" },
    marks: [
      barX(results, { ...place, fill: ({ contender }) => contender.color, rx2: 4 }),
      ruleX([0], { stroke: "var(--line-strong)" }),
      text(results, {
        ...place,
        text: (result) => rounded(gigaflops(result)),
        textAnchor: "start",
        dx: 6,
        fill: "var(--ink)",
        fontWeight: 600,
      }),
    ],
  };
}

interface Props {
  workload: Workload;
  results: Result[];
  /** The builds that were asked for. */
  names: string[];
  /** Why a build has no result. */
  absenceOf(name: string): string;
}

/** The speeds, each also as a multiple of the first. */
export function Results({ workload, results, names, absenceOf }: Props) {
  const [first] = results;
  return (
    <Panel title={workload.title} class="workload">
      <p class="muted">{workload.description}</p>
      {first ? (
        <>
          <div class="stack tight">
            <h3>Effective GFLOP/s</h3>
            <Chart label="Speeds, which the table repeats" options={chartOf(results, names)} />
          </div>
          <table>
            <thead>
              <tr>
                <th>Build</th>
                <th>Runs</th>
                <th>Median</th>
                <th>Speed</th>
              </tr>
            </thead>
            <tbody>
              {names.map((name) => {
                const result = results.find(({ contender }) => contender.name === name);
                return (
                  <tr key={name}>
                    <th scope="row">{name}</th>
                    {result ? (
                      <>
                        <td>{result.runs}</td>
                        <td>{duration(result.ms)}</td>
                        <td>{rounded(first.ms / result.ms)}×</td>
                      </>
                    ) : (
                      <td class="muted" colSpan={3}>
                        {absenceOf(name)}
                      </td>
                    )}
                  </tr>
                );
              })}
            </tbody>
          </table>
        </>
      ) : (
        <p class="empty">Not measured yet.</p>
      )}
    </Panel>
  );
}
