// The section on single operators: each case of bench/operators/cases against onnxruntime-web on
// one thread, and against itself on a tenth of the work.

import { Failure, step } from "../../scripts/lib/process.mjs";
import { titleOf } from "../contenders.mjs";
import { inFreshSandbox } from "../hosts/host.mjs";
import { CASES } from "../operators/cases/index.mjs";
import { cappedMean, median, medianRatio } from "../statistics.mjs";
import { formatNumber, formatRatio, formatTable } from "../table.mjs";

/**
 * @param {import("../run.mjs").Context} context
 * @param {string} build
 */
function timeCases({ host, options }, build) {
  const names = Object.keys(CASES).filter((name) => options.only.test(name));
  if (names.length === 0) throw new Failure(`No case's name matches ${options.only}.`);
  step(`${host.title}: ${names.length} cases of operators, ${build} build`);
  return inFreshSandbox(host, async ({ call }) => {
    await call("startOperators", host.entry, build);
    const cases = [];
    for (const name of names) {
      const times = await call("timeOperator", name, options.seed).catch((error) => {
        throw new Failure(`The case "${name}" fails: ${error.message}`);
      });
      cases.push({ ...times, speed: medianRatio(times.peer, times.own) });
    }
    return cases;
  });
}

/** @type {import("../run.mjs").Section} */
export async function measureOperators(context) {
  const { builds, seed } = context.options;
  const data = [];
  const tables = [];
  const goals = [];
  for (const build of builds) {
    const cases = await timeCases(context, build);
    data.push({ build, seed, cases });
    const title = titleOf({ engine: "heddle", build });
    const header = ["Case", "First input", "onnxruntime-web", title, "Speed", "Growth"];
    const rows = cases.map(({ name, shape, own, peer, speed, growth }) => [
      name,
      shape,
      ...[peer, own].map((ms) => formatNumber(1000 * median(ms))),
      formatRatio(speed),
      growth.toFixed(1),
    ]);
    tables.push(`Operators with seed ${seed}, in µs:\n\n${formatTable(header, rows)}`);

    const mean = cappedMean(cases.map(({ speed }) => speed));
    const slowest = cases.reduce((a, b) => (b.speed < a.speed ? b : a));
    const steepest = cases.reduce((a, b) => (b.growth > a.growth ? b : a));
    goals.push(
      { title: `${title} on ${cases.length} operators, mean speed`, value: mean, least: 1.8 },
      { title: `Lowest speed (${slowest.name})`, value: slowest.speed, least: 0.9 },
      {
        title: `Growth at ten times the size (${steepest.name})`,
        value: steepest.growth,
        most: 15,
      },
    );
  }
  return { data, text: tables.join("\n"), goals };
}
