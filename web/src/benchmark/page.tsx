// The benchmark.

import { Play } from "lucide-preact";
import { useState } from "preact/hooks";
import { connect, useWorker } from "../shared/connect.ts";
import { Action, Notice, Panel, Progress, type Stage } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import starting from "../shared/serve.ts?excerpt";
import { Demo, mount } from "../shared/shell.tsx";
import { messageOf, useTask } from "../shared/task.ts";
import { type Contender, contendersOn } from "./contenders.ts";
import builds from "./contenders.ts?excerpt";
import { distance, type Result, Results } from "./results.tsx";
import type { Api } from "./worker.ts";
import timing from "./worker.ts?excerpt";
import Script from "./worker.ts?worker";
import { WORKLOADS } from "./workloads.ts";
import "./page.css";

const code = [...builds, ...starting, [], ...timing];

/** Says how closely the builds agree, since a wrong answer is no use however fast. */
function agreement(results: Result[]): string {
  const distances = results.map(({ workload, output }) =>
    distance(results.find((first) => first.workload === workload)!.output, output),
  );
  const worst = Math.max(...distances);
  if (worst === 0) return "All outputs are the same.";
  return `The outputs differ by at most ${worst.toExponential(1)} of their largest value.`;
}

/** How a run of so many builds ended. */
function summaryOf(results: Result[], builds: number, isStopped: boolean): string {
  const wanted = builds * WORKLOADS.length;
  const done = `${results.length} of ${wanted} measurements`;
  if (isStopped) return `Stopped after ${done}.`;
  const end = results.length < wanted ? `Only ${done} could be made.` : "Finished.";
  const compared = new Set(results.map(({ contender }) => contender.name));
  return compared.size > 1 ? `${end} ${agreement(results)}` : end;
}

function Benchmark() {
  const { engine, failure } = useWorker<Api>(Script);
  const [leftOut, setLeftOut] = useState<string[]>([]);
  const [names, setNames] = useState<string[]>([]);
  const [results, setResults] = useState<Result[]>([]);
  const [failures, setFailures] = useState<Record<string, string>>({});
  const [stage, setStage] = useState<Stage>({ label: "" });
  const task = useTask();
  // If the best build does not load, the others may.
  const contenders = engine || failure ? contendersOn(engine) : [];
  const chosen = contenders.filter(
    ({ name, isAvailable }) => isAvailable && !leftOut.includes(name),
  );

  /** Times one build. If it fails, that is noted and the others go on. */
  async function measure(contender: Contender, signal: AbortSignal) {
    const announce = (doing: string, index: number) =>
      setStage({
        label: `${contender.name}: ${doing}`,
        fraction: (chosen.indexOf(contender) + index / WORKLOADS.length) / chosen.length,
      });
    announce("starting", 0);
    const worker = new Script();
    signal.addEventListener("abort", () => worker.terminate());
    try {
      const { api, engine: started } = await connect<Api>(worker, contender.options);
      // An engine falls back to what the browser has, which must not be timed under this name.
      const actual = contendersOn(started).find(({ name }) => name === contender.name)!;
      if (!actual.isAvailable) throw new Error(actual.note);
      for (const [index, workload] of WORKLOADS.entries()) {
        announce(workload.title.toLowerCase(), index);
        const measured = await api.measure(index, contender.device);
        signal.throwIfAborted();
        setResults((old) => [...old, { ...measured, contender, workload }]);
      }
    } catch (error) {
      signal.throwIfAborted();
      setFailures((old) => ({ ...old, [contender.name]: messageOf(error) }));
    } finally {
      worker.terminate();
    }
  }

  const measureAll = () =>
    task.start(async (signal) => {
      setResults([]);
      setFailures({});
      setNames(chosen.map(({ name }) => name));
      for (const contender of chosen) await measure(contender, signal);
      return undefined;
    });

  const toggle = (name: string) =>
    setLeftOut(
      leftOut.includes(name) ? leftOut.filter((each) => each !== name) : [...leftOut, name],
    );
  const button = (
    <Action class="primary" isEnabled={chosen.length > 0 && !task.isBusy} onClick={measureAll}>
      <Play /> Measure
    </Action>
  );
  const summary =
    names.length > 0
      ? summaryOf(results, names.length, Boolean(task.isCancelled))
      : "Each build starts in a new worker, and runs the same graphs on the same numbers.";
  const absenceOf = (name: string) =>
    name in failures ? "Failed" : task.isBusy ? "Waiting" : "Not measured";
  return (
    <Demo name="benchmark" code={code} bar={<EngineBar engine={engine} failure={failure} />}>
      <Panel title="Builds" actions={button}>
        <div class="status">
          {task.isBusy && <Progress reveal {...stage} onCancel={task.cancel} />}
          <p class="muted" role="status">
            {!task.isBusy && summary}
          </p>
        </div>
        <Notice>{task.failure}</Notice>
        {Object.entries(failures).map(([name, reason]) => (
          <Notice key={name}>{`${name} failed. ${reason}`}</Notice>
        ))}
        <div class="contenders">
          {contenders.map((contender) => (
            <label key={contender.name} style={{ "--color": contender.color }}>
              <input
                type="checkbox"
                checked={chosen.includes(contender)}
                disabled={!contender.isAvailable || task.isBusy}
                onChange={() => toggle(contender.name)}
              />
              <b>{contender.name}</b>
              <span class="muted">{contender.note}</span>
            </label>
          ))}
        </div>
      </Panel>
      <div class="workloads">
        {WORKLOADS.map((workload) => (
          <Results
            key={workload.title}
            workload={workload}
            names={names}
            absenceOf={absenceOf}
            results={results.filter((result) => result.workload === workload)}
          />
        ))}
      </div>
    </Demo>
  );
}

mount(<Benchmark />, "benchmark");
