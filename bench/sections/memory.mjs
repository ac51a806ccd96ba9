// The section on memory: the peak of a load from a URL, and what forks take. Only Node tells how
// much of a process is resident, so pages skip it.

import { statSync } from "node:fs";
import { join } from "node:path";
import { step } from "../../scripts/lib/process.mjs";
import { serve } from "../../tests/node/support/server.mjs";
import { ENGINES } from "../engines/index.mjs";
import { inFreshSandbox } from "../hosts/host.mjs";
import { modelNamed } from "../models.mjs";
import { formatNumber, formatTable } from "../table.mjs";

const DOWNLOADED = ["minilm", "resnet50", "distilgpt2"];
/** Its working memory is many times its weights. */
const FORKED = "unet";
/** The models that this section loads. */
export const MEMORY_MODELS = [...DOWNLOADED, FORKED];

const FORKS = 5;
const AIMS = { download: 1.5, forks: 1.5 };
const ENGINE_NAMES = ["heddle", "onnxruntime-web"];

/**
 * Each engine's peak over the file. Node's `fetch` has a peak of its own, which is measured apart.
 * @param {import("../hosts/host.mjs").Host} host
 * @param {string} folder the models' URL
 * @param {string} model
 */
async function measureDownload(host, folder, model) {
  const fileBytes = statSync(join(host.modelsFolder, model, "model.onnx")).size;
  const fetchBytes = await inFreshSandbox(host, ({ call }) =>
    call("peakOfFetch", `${folder}/${model}/model.onnx`),
  );
  const peaks = [];
  for (const engine of ENGINE_NAMES) {
    const settings = { engine, threads: 1, entry: host.entry };
    const bytes = await inFreshSandbox(host, ({ call }) =>
      call("peakOfLoad", settings, { path: host.modelsFolder, url: folder }, model),
    );
    peaks.push(bytes / fileBytes);
  }
  return { model, fileBytes, fetchBytes, peaks };
}

/** @type {import("../run.mjs").Section} */
export async function measureMemory({ host }) {
  if (host.name !== "node") return { data: null, text: "", goals: [] };
  step(`${host.title}: memory`);
  const server = await serve({ "/": host.modelsFolder });
  const downloads = [];
  try {
    for (const model of DOWNLOADED) downloads.push(await measureDownload(host, server.url, model));
  } finally {
    server.close();
  }
  const heaps = await inFreshSandbox(host, ({ call }) =>
    call("heapsOfForks", host.entry, host.modelsFolder, FORKED, FORKS),
  );

  const table = formatTable(
    [
      "Model",
      "File, MB",
      "fetch alone, MB",
      ...ENGINE_NAMES.map((name) => ENGINES[name]?.title ?? name),
    ],
    downloads.map(({ model, fileBytes, fetchBytes, peaks }) => [
      modelNamed(model).title,
      ...[fileBytes / 1e6, fetchBytes / 1e6, ...peaks].map((value) => formatNumber(value)),
    ]),
  );
  return {
    data: { downloads, heaps },
    text: `The peak of the process during a load from a URL, over the file:\n\n${table}`,
    goals: [
      ...downloads.map(({ model, peaks: [value = Number.NaN] }) => ({
        title: `Peak of a load from a URL over the file, ${modelNamed(model).title}`,
        value,
        most: AIMS.download,
      })),
      {
        title: `Heap of ${FORKS} forks that take turns over that of one`,
        value: heaps.all / heaps.one,
        most: AIMS.forks,
      },
    ],
  };
}
