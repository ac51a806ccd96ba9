// Reads the files that a visitor chose. A model that Heddle cannot load is still described.

import { type Graph, HeddleError, loadOnnx, type OnnxOutline, outlineOnnx } from "heddle";

/** Why a model can be drawn, but not run. */
export type Obstacle = { unknown: string[] } | { missing: string[] } | { refusal: string };

/** What the file states, the size of all its files, and its graph or why there is none. */
export type Reading = { stated: OnnxOutline; size: number } & (
  | { graph: Graph }
  | { obstacle: Obstacle }
);

/** Reads a model. `others` are searched for the files in which it keeps weights. */
export async function readModel(file: Blob, others: readonly File[]): Promise<Reading> {
  // #region
  const stated = await outlineOnnx(file);
  const unknown = stated.operators.filter(({ known }) => !known).map(({ op }) => op);
  // #endregion

  // A browser does not tell which folder a chosen file is in.
  const fileFor = (path: string) => others.find(({ name }) => name === path.split("/").at(-1));
  const missing = stated.externalData.filter((path) => !fileFor(path));
  const size = stated.externalData.reduce(
    (sum, path) => sum + (fileFor(path)?.size ?? 0),
    file.size,
  );
  if (unknown.length > 0) return { stated, size, obstacle: { unknown } };
  if (missing.length > 0) return { stated, size, obstacle: { missing } };

  const externalData = Object.fromEntries(
    stated.externalData.map((path) => [path, fileFor(path)!]),
  );
  try {
    // #region
    const graph = await loadOnnx(file, { externalData });
    // #endregion
    return { stated, size, graph };
  } catch (error) {
    if (!(error instanceof HeddleError)) throw error;
    return { stated, size, obstacle: { refusal: error.message } };
  }
}
