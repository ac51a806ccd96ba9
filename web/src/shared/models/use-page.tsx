// What a page with a model card starts from.

import { useState } from "preact/hooks";
import { useWorker } from "../connect.ts";
import { EngineBar } from "../engine-bar.tsx";
import type { Device, Service } from "../serve.ts";
import type { Needs } from "./folder.ts";
import type { Load } from "./slot.ts";
import type { HubModel } from "./source.ts";
import { useModel } from "./use-model.ts";

/** A page's worker, its model, and the bar that chooses the model's device. */
export function useModelPage<Api extends Service & { load: Load<object> }>(
  Script: new () => Worker,
  hub: HubModel,
  needs: Needs,
) {
  type Facts = Awaited<ReturnType<Api["load"]>>;
  const { api, engine, failure } = useWorker<Api>(Script);
  const choice = useState<Device>("cpu");
  const model = useModel(api as { load: Load<Facts> } | undefined, choice[0], hub, needs);
  const bar = (
    <EngineBar engine={engine} failure={failure} choice={choice} disabled={model.isDownloading} />
  );
  return { api, model, bar };
}
