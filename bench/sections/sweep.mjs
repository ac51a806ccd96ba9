// The section that sweeps WebGPU's table of variants and tile sizes.

import { Failure, step } from "../../scripts/lib/process.mjs";
import { inFreshSandbox } from "../hosts/host.mjs";
import { formatSweep } from "../sweep/report.mjs";

/** @type {import("../run.mjs").Section} */
export async function measureSweep({ host }) {
  step(`${host.title}, WebGPU: sweeping the variants`);
  const sweep = await inFreshSandbox(host, ({ call }) => call("sweepVariants", host.entry)).catch(
    (error) => {
      throw new Failure(`The sweep fails in ${host.title}: ${error.message}`);
    },
  );
  return { data: sweep, text: formatSweep(sweep), goals: [] };
}
