// What freezing or quantising did to a graph.

import { count, plural } from "../../shared/format.ts";
import { bareName } from "../graph/items.ts";
import { Some } from "../graph/links.tsx";
import { type Outline, operatorCounts } from "../graph/outline.ts";
import type { Variant } from "../worker.ts";

function Summary({ stats }: Variant) {
  if ("opsFused" in stats) {
    return (
      <p class="muted">
        Removed: {count(stats.trainingOpsRemoved)} for training, {count(stats.constantsFolded)} by
        folding constants, {count(stats.deadNodesRemoved)} unused or repeated, and{" "}
        {count(stats.opsFused)} by fusing.
      </p>
    );
  }
  if (stats.skipped.length === 0) return null;
  return (
    <>
      <p class="muted">Left alone: {plural(stats.skipped.length, "weight")}.</p>
      <Some of={stats.skipped} first={3}>
        {({ name, reason }) => (
          <p class="mono">
            {name} <span class="type">{reason}</span>
          </p>
        )}
      </Some>
    </>
  );
}

/** The engine's own account, and each operator whose count has changed. */
export function Changes({ original, variant }: { original: Outline; variant: Variant }) {
  const [before, after] = [operatorCounts(original), operatorCounts(variant.outline)];
  const changed = [...new Set([...before.keys(), ...after.keys()])]
    .map((name) => ({ name, from: before.get(name) ?? 0, to: after.get(name) ?? 0 }))
    .filter(({ from, to }) => from !== to)
    .sort((a, b) => a.to - a.from - (b.to - b.from));
  return (
    <>
      <Summary {...variant} />
      <ul class="changed" aria-label="Operators that changed">
        {changed.map(({ name, from, to }) => (
          <li key={name}>
            {bareName(name)} <span class="type">{`${count(from)} → ${count(to)}`}</span>
          </li>
        ))}
      </ul>
    </>
  );
}
