// `npm run api` rewrites the report of the public API, which the tests compare with the package.

import { writeFileSync } from "node:fs";
import { buildDist } from "./lib/dist.mjs";
import { main, step } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

await main(async () => {
  buildDist(setUp(), "dev");
  // This needs the dependencies that were installed just now.
  const { apiReport, reportFile } = await import("./lib/api-report.mjs");
  writeFileSync(reportFile, await apiReport());
  step(`Wrote ${reportFile}`);
});
