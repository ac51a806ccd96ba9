// A model before and after freezing.

import { Stats } from "../shared/controls.tsx";
import { bytes, count } from "../shared/format.ts";
import type { Model } from "./model.ts";
import type { Outline } from "./outline.ts";

/** The totals, and each operator whose count has changed. */
export function Comparison({ original, frozen }: Required<Pick<Model, "original" | "frozen">>) {
  const { stats } = frozen;
  const counts = new Map<string, [before: number, after: number]>();
  [original, frozen.outline].forEach(({ items }: Outline, column) => {
    for (const { kind, title } of items) {
      if (kind !== "operator") continue;
      const row = counts.get(title) ?? [0, 0];
      row[column]!++;
      counts.set(title, row);
    }
  });
  const changed = [...counts]
    .filter(([, [before, after]]) => before !== after)
    .sort(([, a], [, b]) => a[1] - a[0] - (b[1] - b[0]));

  return (
    <>
      <Stats
        of={{
          Nodes: `${count(stats.nodesBefore)} → ${count(stats.nodesAfter)}`,
          "Weights before": bytes(stats.bytesBefore),
          "Weights after": bytes(stats.bytesAfter),
        }}
      />
      <p class="muted">
        Removed: {count(stats.trainingOpsRemoved)} for training, {count(stats.constantsFolded)} by
        folding constants, {count(stats.deadNodesRemoved)} unused or repeated, and{" "}
        {count(stats.opsFused)} by fusing.
      </p>
      {changed.length > 0 && (
        <table>
          <thead>
            <tr>
              <th>Operator</th>
              <th>Before</th>
              <th>After</th>
            </tr>
          </thead>
          <tbody>
            {changed.map(([operator, [before, after]]) => (
              <tr key={operator}>
                <th scope="row">{operator}</th>
                <td>{count(before)}</td>
                <td>{count(after)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
    </>
  );
}
