// The model inspector.

import { FolderOpen } from "lucide-preact";
import { useCallback, useEffect, useRef, useState } from "preact/hooks";
import { Notice, Progress } from "../shared/controls.tsx";
import { EngineBar } from "../shared/engine-bar.tsx";
import type { Device } from "../shared/serve.ts";
import { Demo, mount } from "../shared/shell.tsx";
import { useTask } from "../shared/task.ts";
import { BadFiles, isAwaited, type Model, openModel } from "./model.ts";
import opening from "./opening.ts?excerpt";
import { Workbench } from "./workbench.tsx";
import using from "./worker.ts?excerpt";
import "./page.css";

/** Takes files that are dropped anywhere on the page. Gives whether some are held over it. */
function useDrop(onDrop: (files: File[]) => void): boolean {
  const [isOver, setOver] = useState(false);
  useEffect(() => {
    const listening = new AbortController();
    for (const type of ["dragover", "dragleave", "drop"] as const) {
      const listener = (event: DragEvent) => {
        if (!event.dataTransfer?.types.includes("Files")) return;
        event.preventDefault();
        setOver(type === "dragover");
        if (type !== "drop") return;
        // What becomes of the files is told at the top.
        scrollTo({ top: 0 });
        onDrop([...event.dataTransfer.files]);
      };
      addEventListener(type, listener, { signal: listening.signal });
    }
    return () => listening.abort();
  }, [onDrop]);
  return isOver;
}

function Inspect() {
  const [model, setModel] = useState<Model>();
  const [device, setDevice] = useState<Device>("cpu");
  /** The files that did not open because the engine did not start. */
  const [untried, setUntried] = useState<File[]>();
  const { start, cancel, isBusy, isCancelled, failure } = useTask();
  const picker = useRef<HTMLInputElement>(null);

  const open = useCallback(
    (files: File[]) =>
      start(async (signal) => {
        const opened = await openModel(files, signal).catch((error) => {
          setUntried(error instanceof BadFiles ? undefined : files);
          throw error;
        });
        return () => setModel(opened);
      }),
    [start],
  );
  useEffect(() => void open([]), [open]);
  useEffect(() => () => model?.host.close(), [model]);

  // Files that the open model is waiting for join its own, whether they are chosen or dropped.
  const take = useCallback(
    (files: File[]) => open(isAwaited(files, model) ? [...files, ...model.files] : files),
    [open, model],
  );
  const isDropping = useDrop(take);

  const choose = () => picker.current!.click();
  const opener = (
    <button type="button" class="primary" onClick={choose}>
      <FolderOpen /> Open a file
    </button>
  );
  // Each model has its own engine, so there is none to tell of until one opens.
  const hasEngine = model || !(failure || isCancelled);
  const bar = hasEngine && <EngineBar engine={model?.engine} choice={[device, setDevice]} />;
  return (
    <Demo name="inspect" code={[...opening, [], ...using]} bar={bar}>
      <input
        ref={picker}
        type="file"
        multiple
        hidden
        onChange={({ currentTarget }) => {
          if (currentTarget.files?.length) take([...currentTarget.files]);
          currentTarget.value = "";
        }}
      />
      {isBusy && <Progress label="Reading the model" onCancel={cancel} />}
      <Notice onRetry={untried && (() => open(untried))}>{failure}</Notice>
      {model ? (
        <Workbench key={model} {...{ model, device, opener }} onAddFiles={choose} />
      ) : (
        <div class="empty unopened">{opener}</div>
      )}
      {isDropping && <p class="drop">Drop a model, with any files of its weights</p>}
    </Demo>
  );
}

mount(<Inspect />, "inspect");
