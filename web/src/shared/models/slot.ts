// The one generating model that a worker holds.

import type { Decoder } from "heddle/generate";
import type { Stage } from "../controls.tsx";
import type { Device } from "../serve.ts";
import { type ModelFiles, withFiles } from "./files.ts";
import type { ModelSource } from "./source.ts";

/** A worker's function that loads a model, and gives what the page needs to know of it. */
export type Load<Facts> = (
  source: ModelSource,
  device: Device,
  report: (stage: Stage) => void,
  signal: AbortSignal,
) => Promise<Facts>;

/** Holds the model that `create` made last. The one before is freed first, so that there is room. */
export function modelSlot<Model extends { decoder: Decoder; facts: object }>(
  create: (files: ModelFiles, device: Device) => Promise<Model>,
) {
  let current: Model | undefined;
  let loads = 0;
  const load: Load<Model["facts"]> = async (source, device, report, signal) => {
    const turn = ++loads;
    current?.decoder.dispose();
    current = undefined;
    const model = await withFiles(source, report, signal, (files) => create(files, device));
    // The page's next load may arrive before its signal to abort this one.
    if (signal.aborted || turn !== loads) model.decoder.dispose();
    else current = model;
    return model.facts;
  };
  function get(): Model {
    if (!current) throw new Error("No model is loaded.");
    return current;
  }
  return { load, get };
}
