// Loading ONNX models.

import { unlessAborted } from "../base/schedule.js";
import { init } from "../engine/init.js";
import type { Graph } from "../graph/graph.js";
import type { Source } from "./bytes.js";
import { Download, type LoadOptions, type ModelFile } from "./download.js";
import { Model } from "./model.js";

/** Reads an ONNX model. Its weights enter the engine one by one; the file as a whole never does. */
export function loadOnnx(source: Source, options: LoadOptions = {}): Promise<Graph> {
  return withModel(source, options, false, async (graph) => graph);
}

/**
 * Reads a model, and hands its graph to `use`. If it is read `lazily`, its large weights stay in
 * their files, and those stay open until `use` has settled.
 * @internal
 */
export async function withModel<T>(
  source: Source,
  options: LoadOptions,
  lazily: boolean,
  use: (graph: Graph) => Promise<T>,
): Promise<T> {
  const download = new Download(source, options);
  const { signal } = download;
  // The engine starts during the download, and any failure of it is met below.
  const starting = init();
  starting.catch(() => {});
  let model: Model | undefined;
  const close = () => {
    model?.dispose();
    download.loader.close();
  };
  try {
    const file = await download.openModel();
    await unlessAborted(starting, signal);
    model = new Model(file, download.location);
    const files: ModelFile[] = [];
    const names = await download.judge(model.parse(signal));
    for (const name of names) files.push(await download.openExternal(name));
    const graph = await download.judge(model.read(files, download.sizes, lazily, signal));
    if (!lazily) close();
    return await use(graph);
  } finally {
    close();
  }
}
