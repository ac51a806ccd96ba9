// A worker's view of a model's files, which is the same for the hub and for a folder.

import type { HeddleError, LoadOptions, LoadProgress } from "heddle";
import type { Stage } from "../controls.tsx";
import { bytes } from "../format.ts";
import { type HubModel, isOnHub, type ModelSource, sizeOf, urlOf } from "./source.ts";
import { cacheNameOf, missingFiles, openCache } from "./storage.ts";

/** The files of one load. */
export interface ModelFiles {
  model: string | File;
  encoder?: string | File | undefined;
  /** For `Session.create` or `Decoder.create`: the cache, external data, progress and the signal. */
  options: LoadOptions;
  /** Whether there is a text file of this name. */
  has(name: string): boolean;
  /** What `parse` makes of a text file. A file that it refuses is not kept. */
  read<T>(name: string, parse: (text: string) => T): Promise<T>;
}

/** A failure of a text file. It has the code that Heddle gives to the same for an ONNX file. */
function unreadable(name: string, cause: unknown): Error {
  const error = new Error(`could not read ${name}: ${(cause as Error).message}`, { cause });
  return Object.assign(error, { code: "load-failed" });
}

/** Heddle's `cache` option keeps a model's ONNX files. This keeps the others beside them. */
async function fetchText<T>(
  hub: HubModel,
  name: string,
  parse: (text: string) => T,
  signal: AbortSignal,
): Promise<T> {
  const [cache, url] = [await openCache(hub), urlOf(hub, name)];
  try {
    const kept = await cache?.match(url);
    if (kept) return parse(await kept.text());
  } catch {
    await cache?.delete(url);
  }
  const response = await fetch(url, { signal });
  if (!response.ok) throw new Error(`the server answered ${response.status}`);
  const text = await response.text();
  const parsed = parse(text);
  // A full disk costs only another download.
  await cache?.put(url, new Response(text)).catch(() => {});
  return parsed;
}

/** Shows a load's progress. `other` counts the bytes that are not Heddle's to fetch. */
function progressOf(verb: string, size: number, report: (stage: Stage) => void) {
  return ({ loaded, total }: LoadProgress, other: number) => {
    const done = other + loaded;
    const all = Math.max(size, other + total);
    if (done >= all) report({ label: "Compiling the model" });
    else report({ label: `${verb} ${bytes(done)} of ${bytes(all)}`, fraction: done / all });
  };
}

async function open(source: ModelSource, report: (stage: Stage) => void, signal: AbortSignal) {
  const isHub = isOnHub(source);
  const verb = isHub && (await missingFiles(source)).length > 0 ? "Downloading" : "Reading";
  report({ label: `${verb} the model` });
  const size = isHub
    ? sizeOf(source)
    : Object.values(source.graphs).reduce((sum, file) => sum + file.size, 0);
  const show = progressOf(verb, size, report);
  const texts = isHub && Object.keys(source.sizes).filter((path) => !path.endsWith(".onnx"));
  const textBytes = texts ? sizeOf(source, texts) : 0;
  const graph = (path: string) => (isHub ? urlOf(source, path) : source.graphs[path]!);

  return {
    model: graph(source.model),
    encoder: source.encoder && graph(source.encoder),
    options: {
      ...(isHub ? { cache: cacheNameOf(source) } : { externalData: source.beside }),
      onProgress: (progress) => show(progress, textBytes),
      signal,
    },
    has: (name) => name in (isHub ? source.sizes : source.texts),
    async read(name, parse) {
      try {
        if (isHub) return await fetchText(source, name, parse, signal);
        return parse(await source.texts[name]!.text());
      } catch (cause) {
        throw unreadable(name, cause);
      }
    },
  } satisfies ModelFiles;
}

/** A failed load in the visitor's terms, with what to do about it. */
function explain(error: HeddleError, source: ModelSource): string {
  const reason = error.message.replace(/\.$/, "");
  if (error.code?.startsWith("device-")) return `The GPU failed (${reason}). Choose the CPU.`;
  if (error.code === "out-of-memory")
    return "The model does not fit in this tab’s memory. Try a smaller one.";
  if (isOnHub(source)) {
    const brief = reason.replaceAll(urlOf(source, ""), "");
    return `The model did not download. Check your connection and try again. (${brief})`;
  }
  const [, weights] = /keeps weights in the file "(.*)"/.exec(reason) ?? [];
  if (weights) return `The folder has no ${weights}, which holds the weights of ${source.model}.`;
  return `${source.model} did not load: ${reason}.`;
}

/** Gives a model's files to `load`, and turns its failure into a plain message. */
export async function withFiles<T>(
  source: ModelSource,
  report: (stage: Stage) => void,
  signal: AbortSignal,
  load: (files: ModelFiles) => Promise<T>,
): Promise<T> {
  try {
    return await load(await open(source, report, signal));
  } catch (error) {
    signal.throwIfAborted();
    throw new Error(explain(error as HeddleError, source));
  }
}
