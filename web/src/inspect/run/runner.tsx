// The panel that sets a model's inputs and runs it.

import { Download, Play } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef, useState } from "preact/hooks";
import { Notice, Panel, Progress } from "../../shared/controls.tsx";
import { save } from "../../shared/save.ts";
import type { Task } from "../../shared/task.ts";
import type { Form, Recipe, Typed } from "./feeds.ts";
import { InputFields } from "./inputs.tsx";
import "./run.css";

interface Props {
  /** What the version that runs is called. */
  label: string;
  form: Form;
  typed: Typed;
  onType(id: string, text: string): void;
  task: Task;
  onRun(recipes: Recipe[]): void;
  /** The last run, as a trace file and as the page shows it. */
  trace: string | undefined;
  children: ComponentChildren;
}

/** The form, the run's progress or failure, and then its result. */
export function Runner({ label, form, typed, onType, task, onRun, trace, children }: Props) {
  const fields = useRef<HTMLFormElement>(null);
  const [wasRefused, setRefused] = useState(false);

  function onSubmit(event: Event) {
    event.preventDefault();
    setRefused(!form.recipes);
    if (form.recipes) return onRun(form.recipes);
    const wrong = fields.current!.querySelector<HTMLElement>("[aria-invalid=true]")!;
    wrong.closest("details")?.setAttribute("open", "");
    wrong.focus();
  }

  const actions = (
    <>
      {trace && (
        <button type="button" onClick={() => save("trace.json", trace)}>
          <Download /> Trace
        </button>
      )}
      <button type="submit" class="primary" form="inputs">
        <Play /> Run
      </button>
    </>
  );
  const failure =
    task.failure &&
    `The model did not run on these inputs. Check their sizes and values, and run again. ${task.failure}`;
  return (
    <Panel title={`Run the ${label} model`} actions={actions}>
      {task.isBusy && <Progress label="Compiling and running" onCancel={task.cancel} />}
      <Notice>
        {wasRefused && !form.recipes ? "Correct the marked input, and run again." : failure}
      </Notice>
      {task.isCancelled && (
        <p class="muted" role="status">
          The run was cancelled. Press Run to start it again.
        </p>
      )}
      <form id="inputs" ref={fields} class="inputs" onSubmit={onSubmit}>
        <InputFields form={form} typed={typed} onType={onType} />
      </form>
      {children}
    </Panel>
  );
}
