// The copy of a hub's model that this browser keeps. Each model has a cache of its own.

import { type HubModel, urlOf } from "./source.ts";

/** The name of a model's cache, for Heddle's `cache` option. */
export const cacheNameOf = ({ repository }: HubModel) => `heddle-demo/${repository}`;

/** A page that is not served securely has no caches, and a private window may refuse them. */
export async function openCache(hub: HubModel): Promise<Cache | undefined> {
  try {
    return await caches.open(cacheNameOf(hub));
  } catch {
    return undefined;
  }
}

/** The paths of the model's files that would have to be downloaded. */
export async function missingFiles(hub: HubModel): Promise<string[]> {
  const requests = (await (await openCache(hub))?.keys().catch(() => [])) ?? [];
  const kept = new Set(requests.map(({ url }) => url));
  return Object.keys(hub.sizes).filter((path) => !kept.has(urlOf(hub, path)));
}

/** Deletes the copy. */
export async function removeFiles(hub: HubModel): Promise<void> {
  await caches.delete(cacheNameOf(hub));
}
