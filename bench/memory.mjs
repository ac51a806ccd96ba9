// The tasks of the section on memory. Each has to be the first task of a Node process.

import { mapValues } from "../tests/models/compare.mjs";
import { startEngine } from "./engines/index.mjs";
import { openFolder, openModel } from "./files.mjs";

/**
 * How many more bytes are resident at the worst moment of an action than before it.
 * @param {() => Promise<unknown>} action
 */
async function peakOf(action) {
  const before = process.memoryUsage.rss();
  await action();
  return 1024 * process.resourceUsage().maxRSS - before;
}

/**
 * The peak of a download that keeps nothing.
 * @param {string} url
 */
export async function peakOfFetch(url) {
  await fetch(url, { method: "HEAD" });
  return peakOf(async () => (await fetch(url)).body?.pipeTo(new WritableStream()));
}

/**
 * @param {import("./engines/index.mjs").Settings} settings
 * @param {{ path: string, url: string }} modelsFolder
 * @param {string} model
 */
export async function peakOfLoad(settings, { path, url }, model) {
  // Nothing is downloaded beforehand, since the load would reuse that memory.
  const { workload } = await openModel(path, model);
  const files = await openFolder(`${url}/${model}`);
  const engine = await startEngine(settings);
  await fetch(files.locate(workload.file), { method: "HEAD" });
  return peakOf(() => engine.load(workload, files));
}

/**
 * Heddle's heap after one session has run, and after so many in all have taken turns.
 * @param {string} entry
 * @param {string} modelsFolder
 * @param {string} model
 * @param {number} count
 */
export async function heapsOfForks(entry, modelsFolder, model, count) {
  /** @type {typeof import("heddle")} */
  const heddle = await import(entry);
  await heddle.init({ threads: 1 });
  const { workload, files } = await openModel(modelsFolder, model);
  const feeds = mapValues(workload.steps[0]?.feeds ?? {}, ({ data, shape }) =>
    heddle.tensor(data, shape),
  );
  const first = await heddle.Session.create(files.locate(workload.file));
  await first.run(feeds);
  const one = heddle.memory().heapBytes;
  const forks = await Promise.all(Array.from({ length: count - 1 }, () => first.fork()));
  for (const session of [...forks, first, ...forks]) await session.run(feeds);
  return { one, all: heddle.memory().heapBytes };
}
