// Where the time of a run went, and what the run gave.

import type { Ref } from "preact";
import { useMemo } from "preact/hooks";
import { Chart } from "../../shared/chart.tsx";
import { Stats } from "../../shared/controls.tsx";
import { count, duration, percent } from "../../shared/format.ts";
import { bareName } from "../graph/items.ts";
import { ItemLink, type Linking, Some } from "../graph/links.tsx";
import type { Run } from "../worker.ts";
import { itemsOf, type Step } from "./steps.ts";
import { timeline } from "./timeline.ts";

interface Props extends Linking {
  run: Run;
  /** The item whose steps to list, or `undefined` for all. */
  within: number | undefined;
  onShowAll(): void;
  stepsRef: Ref<HTMLElement>;
}

const FIRST_STEPS = 6;

function StepRow({ step, total, ...linking }: Linking & { step: Step; total: number }) {
  const isFused = step.item !== undefined && linking.outline.items[step.item]!.title !== step.op;
  return (
    <div class="step">
      <p class="mono">
        {step.item === undefined ? (
          `${bareName(step.op)} ${step.name}`
        ) : (
          <ItemLink {...linking} index={step.item} />
        )}
        {isFused && <small>ran as {bareName(step.op)}</small>}
      </p>
      <span>{duration(step.ms)}</span>
      <span class="type">{percent(step.ms / (total || 1))}</span>
    </div>
  );
}

/** The totals, a timeline, the steps from the slowest down, and the outputs. */
export function Result({ run, within, onShowAll, stepsRef, ...linking }: Props) {
  const { steps, outputs } = run;
  const { outline } = linking;
  const chart = useMemo(() => timeline(steps), [steps]);
  const listed = useMemo(
    () =>
      steps
        .filter((step) => within === undefined || itemsOf(outline, step).includes(within))
        .sort((a, b) => b.ms - a.ms),
    [outline, steps, within],
  );
  const total = steps.reduce((sum, { ms }) => sum + ms, 0);
  const onGpu = steps.filter(({ device }) => device === "webgpu").length;
  return (
    <div class="columns result">
      <div class="stack">
        <Stats
          of={{
            Time: duration(total),
            Steps: count(steps.length),
            ...(onGpu > 0 && { "On the GPU": count(onGpu) }),
          }}
        />
        <Chart label="A timeline of the steps" options={chart} />
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: a keyboard has to scroll it */}
        <ul class="outputs stack tight" aria-label="Outputs" tabIndex={0}>
          {outputs.map(({ name, type, values }) => (
            <li key={name} class="mono">
              <b>{name}</b> <span class="type">{type}</span>
              <p>{values}</p>
            </li>
          ))}
        </ul>
      </div>
      <section ref={stepsRef} class="steps" aria-label="Steps" tabIndex={-1}>
        <header>
          <h3>
            {within === undefined ? "Slowest steps" : `Steps of ${outline.items[within]!.name}`}
          </h3>
          {within !== undefined && (
            <button type="button" class="link" onClick={onShowAll}>
              Show all steps
            </button>
          )}
        </header>
        <Some key={listed} of={listed} first={FIRST_STEPS}>
          {(step) => <StepRow step={step} total={total} {...linking} />}
        </Some>
      </section>
    </div>
  );
}
