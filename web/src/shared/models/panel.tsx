// The card in which a visitor gets a model, sees it load, and removes the kept copy.

import { CircleCheck, Download, FolderOpen, HardDrive } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useRef } from "preact/hooks";
import { Notice, Panel, Progress } from "../controls.tsx";
import { bytes } from "../format.ts";
import { type FolderModel, isOnHub, pageOf, sizeOf } from "./source.ts";
import type { Model } from "./use-model.ts";
import "./panel.css";

/** The button that loads the model. It states the size of a download. */
function LoadButton({ model }: { model: Model }) {
  const { source, missingBytes, canLoad, load } = model;
  const size = isOnHub(source) ? (missingBytes ?? sizeOf(source)) : 0;
  return (
    <button type="button" class="primary" disabled={!canLoad} onClick={load}>
      {size > 0 && <Download />}
      {size > 0 ? `Download ${bytes(size)}` : "Load the model"}
    </button>
  );
}

/** Stands where a result waits for the model. On a phone, the model's card is then out of sight. */
export function Waiting({ model }: { model: Model }) {
  return (
    <div class="waiting">
      <p class="muted">
        Waiting for the model. {model.stage?.label ?? (model.failure && "It did not load.")}
      </p>
      {!model.stage && <LoadButton model={model} />}
    </div>
  );
}

function Kept({ model: { hub, missingBytes, facts, stage, remove } }: { model: Model }) {
  if (missingBytes === undefined || stage) return null;
  const kept = sizeOf(hub) - missingBytes;
  if (kept === 0) {
    const text = facts
      ? "Not kept on this device."
      : "It downloads once, and this browser keeps it.";
    return <p class="muted">{text}</p>;
  }
  return (
    <p class="kept muted">
      <HardDrive />
      <span>
        {missingBytes === 0 ? "Kept on this device" : "Partly kept on this device"}, {bytes(kept)}
      </span>
      <button type="button" class="link" onClick={remove}>
        Remove
      </button>
    </p>
  );
}

function FileChoice({ model: { found, source, choose } }: { model: Model }) {
  const pathOf = ({ model, name }: FolderModel) => model.slice(name.length + 1);
  if (found.length === 1) return <p class="mono muted">{pathOf(found[0]!)}</p>;
  return (
    <select
      aria-label="Model file"
      value={source.model}
      onChange={({ currentTarget }) => choose(found[currentTarget.selectedIndex]!)}
    >
      {found.map((each) => (
        <option key={each.model} value={each.model}>
          {pathOf(each)}
        </option>
      ))}
    </select>
  );
}

/** The card. Its children are the page's figures, which appear once the model is loaded. */
export function ModelPanel({ model, children }: { model: Model; children: ComponentChildren }) {
  const { hub, source, facts, stage } = model;
  const picker = useRef<HTMLInputElement>(null);
  const isHub = source === hub;
  const ready = (
    <span class="ready" role="status">
      {Boolean(facts) && (
        <>
          <CircleCheck /> Ready
        </>
      )}
    </span>
  );
  return (
    <Panel title="Model" class="model-card" actions={ready}>
      <div class="stack tight">
        <h3>{isHub ? <a href={pageOf(hub)}>{hub.name}</a> : source.name}</h3>
        {isHub ? <p class="muted">{hub.about}</p> : <FileChoice model={model} />}
      </div>
      {stage && <Progress {...stage} onCancel={model.cancel} />}
      <Notice>{model.failure}</Notice>
      {model.isCancelled && (
        <p class="muted" role="status">
          Cancelled. The model is not loaded.
        </p>
      )}
      {!facts && !stage && <LoadButton model={model} />}
      {isHub && <Kept model={model} />}
      {Boolean(facts) && children}
      <div class="sources">
        <button type="button" class="link" onClick={() => picker.current!.click()}>
          <FolderOpen /> {isHub ? "Use a folder of your own" : "Choose another folder"}
        </button>
        {!isHub && (
          <button type="button" class="link" onClick={() => model.choose(hub)}>
            Back to {hub.name}
          </button>
        )}
        <input
          ref={picker}
          type="file"
          aria-label="Model folder"
          hidden
          {...{ webkitdirectory: true }}
          onChange={({ currentTarget }) => {
            model.openFolder([...currentTarget.files!]);
            // The same folder can then be picked again, once it has been mended.
            currentTarget.value = "";
          }}
        />
      </div>
    </Panel>
  );
}
