// An open model, as the page holds it.

import { wrap } from "comlink";
import type { FreezeStats } from "heddle";
import { type Connection, connect, failureOf } from "../shared/connect.ts";
import type { Arrange, Layout } from "./layout-worker.ts";
import LayoutScript from "./layout-worker.ts?worker";
import type { Outline } from "./outline.ts";
import type { Api } from "./worker.ts";
import Script from "./worker.ts?worker";

/** A model in its worker. */
export interface Model extends Connection<Api> {
  name: string;
  original: Outline;
  frozen?: { outline: Outline; stats: FreezeStats };
  close(): void;
}

const SAMPLE = "Untrained sample";

/** Opens the ONNX file among `files`, or with none, the sample. */
export async function openModel(files: File[], signal: AbortSignal): Promise<Model> {
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.onnx$/i.test(name));
  if (files.length > 1 && models.length !== 1) {
    const found = models.length === 0 ? "None of these is" : `${models.length} of these are each`;
    throw new Error(`Choose one model, with any files of its weights. ${found} an .onnx file.`);
  }
  const [file] = models;
  const others = files.filter((each) => each !== file);

  const worker = new Script();
  const close = () => worker.terminate();
  signal.addEventListener("abort", close);
  try {
    const { api, engine } = await connect<Api>(worker);
    const original = await api.open(file, others);
    return { api, engine, original, close, name: file?.name ?? SAMPLE };
  } catch (error) {
    close();
    throw new Error(`Could not open ${file?.name ?? "the sample"}: ${(error as Error).message}`);
  } finally {
    signal.removeEventListener("abort", close);
  }
}

const layouts = new WeakMap<Outline, Layout>();

/** Lays a graph out, once. */
export async function layoutOf(outline: Outline, signal: AbortSignal): Promise<Layout> {
  const known = layouts.get(outline);
  if (known) return known;
  if (outline.items.length === 0) throw new Error("This graph is empty.");
  const worker = new LayoutScript();
  signal.addEventListener("abort", () => worker.terminate());
  try {
    const layout = await Promise.race([wrap<Arrange>(worker)(outline.items), failureOf(worker)]);
    layouts.set(outline, layout);
    return layout;
  } catch (error) {
    throw new Error(`Could not draw this graph: ${(error as Error).message}`);
  } finally {
    worker.terminate();
  }
}
