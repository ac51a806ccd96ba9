// A page's model: where it comes from, whether it is loaded, and whether this browser keeps it.

import { proxy } from "comlink";
import { useCallback, useLayoutEffect, useState } from "preact/hooks";
import type { Stage } from "../controls.tsx";
import type { Device } from "../serve.ts";
import { messageOf, useTask } from "../task.ts";
import { findModels, type Needs } from "./folder.ts";
import type { Load } from "./slot.ts";
import { type FolderModel, type HubModel, type ModelSource, sizeOf } from "./source.ts";
import { missingFiles, removeFiles } from "./storage.ts";

/** A page's model. `facts` is there while it is loaded, and is a new object after each load. */
export type Model<Facts = unknown> = ReturnType<typeof useModel<Facts>>;

/** Loads a model on `device`. One that is kept or in a folder loads at once, and a download waits for `load`. */
export function useModel<Facts>(
  api: { load: Load<Facts> } | undefined,
  device: Device,
  hub: HubModel,
  needs: Needs,
) {
  const [source, setSource] = useState<ModelSource>(hub);
  const [found, setFound] = useState<FolderModel[]>([]);
  const [folderFailure, setFolderFailure] = useState<string>();
  const [missingBytes, setMissingBytes] = useState<number>();
  const [stage, setStage] = useState<Stage>();
  const [loaded, setLoaded] = useState<{ source: ModelSource; device: Device; facts: Facts }>();
  const task = useTask();
  const { start } = task;

  const measure = useCallback(async () => {
    const missing = sizeOf(hub, await missingFiles(hub));
    setMissingBytes(missing);
    return missing;
  }, [hub]);

  const begin = useCallback(
    (mayDownload: boolean) =>
      start(async (signal) => {
        setLoaded(undefined);
        setFolderFailure(undefined);
        setStage(undefined);
        const isHere = (await measure()) === 0 || source !== hub;
        if (!api || !(isHere || mayDownload) || signal.aborted) return undefined;
        const report = proxy((next: Stage) => void (signal.aborted || setStage(next)));
        const facts = await api.load(source, device, report, signal).finally(measure);
        return () => setLoaded({ source, device, facts });
      }),
    [api, source, device, hub, measure, start],
  );
  // An ordinary effect could come after a quick press of Download, and would cancel it.
  useLayoutEffect(() => void begin(false), [begin]);

  function openFolder(files: File[]) {
    try {
      const models = findModels(files, needs);
      setFound(models);
      setSource(models[0]!);
    } catch (error) {
      setFolderFailure(messageOf(error));
    }
  }

  return {
    hub,
    source,
    /** The models of the folder that was picked. */
    found,
    /** What is still to be downloaded of the hub's model, once that is known. */
    missingBytes,
    facts: loaded?.source === source && loaded.device === device ? loaded.facts : undefined,
    stage: task.isBusy ? stage : undefined,
    /** The device cannot be changed meanwhile, since that would start the download again. */
    isDownloading: task.isBusy && Boolean(stage) && source === hub && missingBytes !== 0,
    isCancelled: task.isCancelled,
    failure: folderFailure ?? task.failure,
    canLoad: Boolean(api),
    load: () => begin(true),
    cancel: task.cancel,
    choose: setSource,
    openFolder,
    remove: () => removeFiles(hub).then(measure),
  };
}
