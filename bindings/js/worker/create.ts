// `Session.create` with `worker: true`. The page opens the files, so that URLs, credentials, progress
// and errors are just as without a worker; the worker reads and compiles them.

import { checkSignal } from "../base/check.js";
import { nextSlice } from "../base/schedule.js";
import { customOpNames } from "../engine/engine.js";
import { Graph } from "../graph/graph.js";
import type { Source } from "../io/bytes.js";
import { Download, type LoadOptions, type ModelFile } from "../io/download.js";
import { newPiece, PIECE_BYTES } from "../io/pieces.js";
import { type CompileOptions, stateLinks } from "../session/options.js";
import { deepFreeze } from "../tensor/spec.js";
import { failInWorker } from "./feeds.js";
import { Link, Remote } from "./link.js";
import type { SentFile } from "./messages.js";
import { WorkerSession } from "./session.js";

export { WorkerSession };

/** Copies a file for the worker, letting the page go on meanwhile, and drops the page's bytes. */
async function pack({ label, bytes }: ModelFile, download: Download): Promise<SentFile> {
  if (bytes.path !== undefined) return { label, contents: bytes.path };
  const contents: Uint8Array<ArrayBuffer>[] = [];
  try {
    for (let offset = 0; offset < bytes.size; offset += PIECE_BYTES) {
      await nextSlice();
      checkSignal(download.signal);
      const piece = newPiece(Math.min(PIECE_BYTES, bytes.size - offset));
      bytes.read(piece, offset);
      bytes.release?.(offset + piece.length);
      contents.push(piece);
    }
  } catch (error) {
    throw download.loader.explain(error, label);
  }
  bytes.close?.();
  return { label, contents };
}

/** Has the worker read a model into `load`, and gives its inputs, outputs and metadata. */
async function sendModel(load: Remote, download: Download, { device }: CompileOptions) {
  const { link } = load;
  const { signal, sizes } = download;
  const operators = [...customOpNames.values()];
  const model = await pack(await download.openModel(), download);
  const files: SentFile[] = [];
  const opening = link.call("open", [load.key, model, download.location], signal);
  for await (const file of download.openExternal(await download.judge(opening))) {
    files.push(await pack(file, download));
  }
  const reading = link.call("read", [load.key, files, sizes, operators, device], signal);
  return deepFreeze(await download.judge(reading));
}

/** A graph travels as an ONNX file, which refuses operators that are computed in JavaScript. */
async function fileOf(graph: Graph): Promise<SentFile> {
  // The file would hold a variable's present value, and the session never see another.
  const { native, handle } = graph.owned;
  if (native.graphHasVariables(handle)) failInWorker("a graph with variables");
  return { label: "the graph", contents: [(await graph.toOnnx()) as Uint8Array<ArrayBuffer>] };
}

async function sendGraph(load: Remote, file: SentFile, signal: AbortSignal | undefined) {
  await load.link.call("open", [load.key, file, ""], signal);
  await load.link.call("read", [load.key, [], [], [], "cpu"], signal);
}

/** Has the worker read a model, and hands `use` the load that holds its graph for that long. */
export async function withLoad<T>(
  model: Graph | Source,
  options: CompileOptions,
  loading: LoadOptions,
  use: (load: Remote, graph: Pick<Graph, "inputs" | "outputs" | "metadata">) => Promise<T>,
): Promise<T> {
  const { signal } = loading;
  const origin = model instanceof Graph ? await fileOf(model) : new Download(model, loading);
  const load = new Remote(Link.open(), "Session");
  try {
    // A missing GPU is reported before a large model is downloaded.
    if (options.device === "webgpu") await load.link.call("expectGpu", [], signal);
    const graph =
      origin instanceof Download
        ? await sendModel(load, origin, options)
        : await sendGraph(load, origin, signal).then(() => model as Graph);
    return await use(load, graph);
  } finally {
    load.dispose();
    if (origin instanceof Download) origin.loader.close();
  }
}

/** Makes a session in the worker. */
export function createInWorker(
  model: Graph | Source,
  options: CompileOptions,
  loading: LoadOptions,
): Promise<WorkerSession> {
  return withLoad(model, options, loading, async ({ link, key }, { inputs, outputs, metadata }) => {
    const state = Object.fromEntries(stateLinks({ inputs, outputs }, options.state));
    const consume = !(model instanceof Graph);
    const remote = new Remote(link, "Session");
    const device = await remote.complete(
      link.call("compile", [remote.key, key, consume, { ...options, state }], loading.signal),
    );
    return new WorkerSession(remote, { inputs, outputs, metadata, device }, Object.keys(state));
  });
}
