// The section on WebGPU: times against onnxruntime-web's provider, and what each asks of the GPU.

import { step } from "../../scripts/lib/process.mjs";
import { introduceAdapter } from "../adapter.mjs";
import { titleOf } from "../contenders.mjs";
import { requireAdapter } from "../hosts/host.mjs";
import { MODELS } from "../models.mjs";
import { geometricMean, median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatRatio, formatTable } from "../table.mjs";

const WARM_UP_MS = 400;
const TURN_MS = 100;
const FEWEST_ROUNDS = 3;
const AIMS = { each: 1.2, mean: 2, miniLmDispatches: 80 };

/**
 * The engines take turns, as on the CPU. One that cannot run the model is left out, unless it is
 * Heddle.
 * @param {import("../run.mjs").Context} context
 * @param {string} model
 */
async function race({ host, options }, model) {
  const engines = ["heddle", ...options.peers.filter((peer) => peer === "onnxruntime-web")];
  const sandboxes = [];
  const entries = [];
  try {
    for (const engine of engines) {
      const sandbox = await host.open();
      sandboxes.push(sandbox);
      const { call } = sandbox;
      try {
        await call("start", { engine, threads: 1, device: "webgpu", entry: host.entry });
        await call("load", host.modelsFolder, model);
        const error = await call("warmUp", WARM_UP_MS);
        const ms = /** @type {number[]} */ ([]);
        entries.push({ engine, error, ms, ...(await call("countGpuCalls")), call });
      } catch (error) {
        if (engine === "heddle") throw error;
        console.log(`${titleOf({ engine })} fails on ${model}: ${String(error).split("\n")[0]}\n`);
      }
    }
    const end = performance.now() + 1000 * options.seconds;
    for (let round = 0; round < FEWEST_ROUNDS || performance.now() < end; round++) {
      for (const { call, ms } of round % 2 === 0 ? entries : entries.toReversed()) {
        ms.push(await call("takeTurn", TURN_MS));
      }
    }
    return { model, entries: entries.map(({ call: _, ...entry }) => entry) };
  } finally {
    for (const sandbox of sandboxes) await sandbox.close();
  }
}

/**
 * The mean is over the models that the peer can run.
 * @param {Awaited<ReturnType<typeof race>>[]} races
 * @returns {import("../run.mjs").Goal[]}
 */
function speedGoals(races) {
  const goals = races.map(({ model, entries: [own, peer] }) => ({
    title: `Against onnxruntime-web on WebGPU, ${model}`,
    value: medianRatio(peer?.ms ?? [], own?.ms ?? []),
    least: AIMS.each,
  }));
  const speeds = goals.map(({ value }) => value).filter(Number.isFinite);
  const mean = {
    title: `Against onnxruntime-web on WebGPU, geometric mean of ${speeds.length}`,
    value: geometricMean(speeds),
    least: AIMS.mean,
  };
  return [...goals, mean];
}

/** @type {import("../run.mjs").Section} */
export async function measureWebGpu(context) {
  const adapter = await requireAdapter(context.host);
  const races = [];
  for (const model of context.options.models) {
    step(`${context.host.title}, WebGPU: ${model}`);
    races.push(await race(context, model));
  }

  const header = ["Model", "Engine", "ms", "Speed", "Dispatches", "Submits", "Read-backs"];
  const rows = races.flatMap(({ model, entries }) =>
    entries.map((entry) => [
      MODELS[model]?.title ?? model,
      titleOf(entry),
      formatNumber(median(entry.ms)),
      formatRatio(medianRatio(entries[1]?.ms ?? [], entry.ms)),
      ...[entry.dispatches, entry.submits, entry.readBacks].map(String),
    ]),
  );
  const dispatches = {
    title: "Dispatches of minilm",
    value: Number(races.find(({ model }) => model === "minilm")?.entries[0]?.dispatches),
    most: AIMS.miniLmDispatches,
  };
  return {
    data: { adapter, races },
    text: `${introduceAdapter(adapter)}\n${formatTable(header, rows)}`,
    goals: [...(adapter.isSoftware ? [] : speedGoals(races)), dispatches],
  };
}
