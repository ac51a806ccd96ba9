// The versions of a model, side by side.

import { Download } from "lucide-preact";
import { Bar } from "../../shared/controls.tsx";
import { bytes, duration, plural, rounded } from "../../shared/format.ts";
import type { Measurement } from "../worker.ts";
import { titleOf, type Version } from "./versions.ts";

/** What is known of one version. */
export interface Row {
  version: Version;
  nodeCount: number;
  size: number;
  /** Absent until it has run on the present inputs and device. */
  measurement: Measurement | undefined;
}

function errorText({ measurement }: Row): string {
  const error = measurement?.loss?.error;
  if (error === undefined) return "–";
  if (!Number.isFinite(error)) return "differs";
  return error > 0 && error < 1e-5 ? "< 0.001%" : `${rounded(100 * error)}%`;
}

/** A row for each version. Bars show sizes and times against the largest. */
export function Table({ rows, onDownload }: { rows: Row[]; onDownload(version: Version): void }) {
  const largest = Math.max(...rows.map(({ size }) => size));
  const slowest = Math.max(...rows.map(({ measurement }) => measurement?.ms ?? 0));
  return (
    <table class="versions" aria-label="Versions">
      <thead>
        <tr>
          <th>Version</th>
          <th>File size</th>
          <th>Time</th>
          <th>Error</th>
          <th>
            <span class="unseen">File</span>
          </th>
        </tr>
      </thead>
      <tbody>
        {rows.map((row) => {
          const { version, nodeCount, size, measurement } = row;
          return (
            <tr key={version}>
              <th scope="row">
                {titleOf(version)} <small>{plural(nodeCount, "node")}</small>
              </th>
              <td>
                {bytes(size)}
                <Bar fraction={size / largest} />
              </td>
              <td>
                {measurement ? duration(measurement.ms) : "–"}
                <Bar fraction={(measurement?.ms ?? 0) / (slowest || 1)} />
              </td>
              <td>{errorText(row)}</td>
              <td>
                {version !== "original" && (
                  <button
                    type="button"
                    class="icon"
                    aria-label={`Download ${version}`}
                    title={`Download ${version}`}
                    onClick={() => onDownload(version)}
                  >
                    <Download />
                  </button>
                )}
              </td>
            </tr>
          );
        })}
      </tbody>
    </table>
  );
}
