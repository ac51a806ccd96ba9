// Loading ONNX models.

import { unlessAborted } from "../base/schedule.js";
import { init } from "../engine/init.js";
import type { Graph } from "../graph/graph.js";
import type { Source } from "./bytes.js";
import { Download, type LoadOptions, type ModelFile } from "./download.js";
import { Model } from "./model.js";

/**
 * Loads an ONNX model as a {@link Graph}, to inspect, freeze, quantise or fine-tune it. If you only
 * want to run the model, `Session.create` takes the same source and uses less memory.
 *
 * @example
 * ```ts
 * const graph = await loadOnnx("model.onnx", { dims: { batch: 1 } });
 * console.log(graph.toString());
 * ```
 */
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
    for await (const external of download.openExternal(names)) files.push(external);
    const graph = await download.judge(model.read(files, download.sizes, lazily, signal));
    if (!lazily) close();
    return await use(graph);
  } finally {
    close();
  }
}
