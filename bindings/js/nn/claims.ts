// Who still needs a module or a variable. Disposing of a module never breaks a trainer or another
// module that was made from it, so its memory is freed only when the last of those lets go.

import type { Resource } from "../engine/owned.js";

const counts = new WeakMap<Resource, number>();
const deferred = new WeakMap<Resource, () => void>();

/** Calls `free` now, or else when the last claim on the resource ends. */
export function whenUnclaimed(resource: Resource, free: () => void): void {
  if (counts.get(resource)) deferred.set(resource, free);
  else free();
}

/** Does work that outlasts the present task, and keeps what it needs from being freed meanwhile. */
export async function whileClaimed<T>(
  resources: Iterable<Resource>,
  work: () => Promise<T>,
): Promise<T> {
  const claims = new Claims();
  claims.hold([...resources]);
  try {
    return await work();
  } finally {
    claims.hold([]);
  }
}

/** The resources that one holder needs. */
export class Claims {
  readonly #held = new Set<Resource>();
  /** As they were given. Every run gives them again, and they seldom change. */
  #last: readonly Resource[] = [];

  /** Claims these, and ends the claims on all others. */
  hold(resources: readonly Resource[]): void {
    const last = this.#last;
    if (resources.length === last.length && resources.every((it, i) => it === last[i])) return;
    this.#last = resources;
    const wanted = new Set(resources);
    for (const resource of wanted) {
      if (!this.#held.has(resource)) counts.set(resource, (counts.get(resource) ?? 0) + 1);
      this.#held.add(resource);
    }
    const ended = [...this.#held].filter((resource) => !wanted.has(resource));
    for (const resource of ended) {
      this.#held.delete(resource);
      counts.set(resource, counts.get(resource)! - 1);
    }
    // Only now, so that a parent does not find its children still claimed by this holder.
    for (const resource of ended) if (!counts.get(resource)) deferred.get(resource)?.();
  }

  /** Ends every claim, and disposes of what nobody else has one on. */
  disposeUnshared(): void {
    const held = [...this.#held];
    this.hold([]);
    for (const resource of held) if (!counts.get(resource)) resource.dispose();
  }
}
