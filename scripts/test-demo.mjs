// `npm run test:demo -- [pages] [--dist]` builds the site in web/, and drives its pages in Chromium.
// `--dist` takes dist/ as it is, without building it first.

import { parseArgs } from "node:util";
import { findChromium } from "./lib/chromium.mjs";
import { buildDist } from "./lib/dist.mjs";
import { choose, main, run } from "./lib/process.mjs";
import { buildManual, buildSite } from "./lib/site.mjs";
import { setUp } from "./lib/toolchain.mjs";

const PAGES = [
  "chat",
  "transcribe",
  "train",
  "inspect",
  "search",
  "passages",
  "dynamic",
  "benchmark",
  "home",
  "shell",
  "manual",
];

await main((args) => {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { dist: { type: "boolean" } },
  });
  const pages = choose("page", positionals, PAGES);
  const files = pages.map((page) => `tests/demo/${page}.test.mjs`);
  const toolchain = setUp();
  if (!values.dist) buildDist(toolchain, "release");
  buildSite(toolchain);
  if (pages.includes("manual")) buildManual(toolchain);
  const chromium = findChromium();
  if (!chromium) return;
  run(toolchain.node, ["--test", "--test-reporter=spec", "--test-concurrency=2", ...files], {
    env: { ...toolchain.env, HEDDLE_CHROMIUM: chromium },
  });
});
