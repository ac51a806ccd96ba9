// `npm run demo -- [--dist] [--port N]` builds the site in web/ and serves it with the headers that
// threads need. `--dist` takes dist/ as it is, without building it first.

import { parseArgs } from "node:util";
import { buildDist } from "./lib/dist.mjs";
import { main, run, step } from "./lib/process.mjs";
import { buildManual, buildSite, site } from "./lib/site.mjs";
import { setUp } from "./lib/toolchain.mjs";

await main((args) => {
  const { values } = parseArgs({
    args,
    options: { dist: { type: "boolean" }, port: { type: "string", default: "4173" } },
  });
  const toolchain = setUp();
  if (!values.dist) buildDist(toolchain, "release");
  buildSite(toolchain);
  buildManual(toolchain);
  step(`Serving ${site}`);
  run("vite", ["preview", "web", "--port", values.port], { env: toolchain.env });
});
