// Runs the sections of the benchmark in each host, and prints their results as Markdown.

import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { ENGINES } from "./engines/index.mjs";
import { inFreshSandbox } from "./hosts/host.mjs";
import { measureGeneration } from "./sections/generation.mjs";
import { measureMemory } from "./sections/memory.mjs";
import { measureModels } from "./sections/models.mjs";
import { measureOperators } from "./sections/operators.mjs";
import { measureStartup } from "./sections/startup.mjs";
import { measureSweep } from "./sections/sweep.mjs";
import { measureTraining } from "./sections/training.mjs";
import { measureTrees } from "./sections/trees.mjs";
import { measureWebGpu } from "./sections/webgpu.mjs";
import { formatTable } from "./table.mjs";

/**
 * @typedef {import("./hosts/host.mjs").Host} Host
 *
 * @typedef {object} Options
 * @property {string[]} sections
 * @property {string[]} models
 * @property {string[]} builds
 * @property {string[]} peers
 * @property {number[]} threads
 * @property {number} seconds of rounds on each model
 * @property {number} seed of the shapes and elements of single operators
 * @property {RegExp} only matches the names of the operators' cases to time
 *
 * @typedef {object} Context
 * @property {Host} host
 * @property {Host} reference the toolchain's Node, which measures the peak
 * @property {Options} options
 * @property {Record<string, number>} multiplyAdds by model
 *
 * @typedef {{ title: string, value: number, least?: number, most?: number }} Goal A figure and the
 *   bound that it should keep. One whose value is not finite was not measured, and is left out.
 *
 * @typedef {(context: Context) => Promise<{ data: unknown, text: string, goals: Goal[] }>} Section
 */

/** @type {Record<string, Section>} */
export const SECTIONS = {
  models: measureModels,
  operators: measureOperators,
  startup: measureStartup,
  memory: measureMemory,
  training: measureTraining,
  trees: measureTrees,
  generation: measureGeneration,
  webgpu: measureWebGpu,
  sweep: measureSweep,
};

/** @param {Goal} goal */
const isMet = ({ value, least = Number.NEGATIVE_INFINITY, most = Number.POSITIVE_INFINITY }) =>
  value >= least && value <= most;

/** @param {Goal[]} goals */
function tabulateGoals(goals) {
  const rows = goals.map((goal) => [
    goal.title,
    goal.value.toFixed(2),
    goal.least === undefined ? `≤ ${goal.most}` : `≥ ${goal.least}`,
    isMet(goal) ? "yes" : "NO",
  ]);
  return formatTable(["Goal", "Measured", "Aim", "Met"], rows);
}

/** @param {string[]} peers */
function describeSetting(peers) {
  const manifest = JSON.parse(readFileSync(new URL("package.json", import.meta.url), "utf8"));
  return {
    machine: `${cpus().length} × ${cpus()[0]?.model.trim()}`,
    peers: peers.map(
      (peer) => `${ENGINES[peer]?.title} ${manifest.dependencies[ENGINES[peer]?.package ?? ""]}`,
    ),
  };
}

/**
 * @param {(() => Host | Promise<Host>)[]} hosts each is started when its turn comes
 * @param {Host} reference
 * @param {Options} options
 * @returns all that was measured
 */
export async function runBenchmark(hosts, reference, options) {
  const setting = describeSetting(options.peers);
  console.log(`${[setting.machine, ...setting.peers].join("; ")}\n`);

  /** @type {Context["multiplyAdds"]} */
  const multiplyAdds = {};
  await inFreshSandbox(reference, async ({ call }) => {
    for (const model of options.models) {
      multiplyAdds[model] = await call("count", reference.entry, reference.modelsFolder, model);
    }
  });

  const reports = [];
  for (const startHost of hosts) {
    const host = await startHost();
    try {
      console.log(`## ${host.title}\n`);
      /** @type {Record<string, unknown>} */
      const data = {};
      const goals = [];
      for (const [name, measure] of Object.entries(SECTIONS)) {
        if (!options.sections.includes(name)) continue;
        const section = await measure({ host, reference, options, multiplyAdds });
        console.log(section.text);
        data[name] = section.data;
        goals.push(...section.goals.filter(({ value }) => Number.isFinite(value)));
      }
      if (goals.length > 0) console.log(tabulateGoals(goals));
      const judged = goals.map((goal) => ({ ...goal, met: isMet(goal) }));
      reports.push({ host: host.title, ...data, goals: judged });
    } finally {
      await host.close();
    }
  }
  return { ...setting, reports };
}
