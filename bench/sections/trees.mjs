// The section on tree ensembles: one row and 10,000, against onnxruntime-web. That cannot return
// maps, so both engines run the models as exported without ZipMap.

import { countThreads, titleOf } from "../contenders.mjs";
import { modelNamed, TREE_RACES } from "../models.mjs";
import { raceModels } from "../race.mjs";
import { median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatRatio, formatTable } from "../table.mjs";

const AIM = 2;

/** @type {import("../run.mjs").Section} */
export async function measureTrees(context) {
  const options = { ...context.options, models: Object.keys(TREE_RACES) };
  const races = await raceModels({ ...context, options });
  const tables = [];
  const goals = [];
  for (const threads of options.threads) {
    const rows = [];
    const speeds = [];
    for (const { model, entries } of races) {
      const entered = entries.filter((entry) => entry.threads === threads);
      const peer = entered.find(({ engine }) => engine !== "heddle")?.ms ?? [];
      const row = [modelNamed(model).title, formatNumber(1000 * median(peer))];
      for (const { ms } of entered.filter(({ engine }) => engine === "heddle")) {
        speeds.push(medianRatio(peer, ms));
        row.push(formatNumber(1000 * median(ms)), formatRatio(medianRatio(peer, ms)));
      }
      rows.push(row);
    }
    const own = options.builds.map((build) => titleOf({ engine: "heddle", build }));
    const header = ["Model", "onnxruntime-web", ...own.flatMap((title) => [title, "Speed"])];
    const on = countThreads(threads);
    tables.push(`Tree ensembles on ${on}, in µs:\n\n${formatTable(header, rows)}`);
    const title = `Trees against onnxruntime-web, lowest, ${on}`;
    goals.push({ title, value: Math.min(...speeds), least: AIM });
  }
  return { data: races, text: tables.join("\n"), goals };
}
