// `npm run size` fails if running a model on the CPU takes too large a download: the largest binary,
// and the scripts that a page without a bundler fetches, each gzipped as a server would send it.
// It also prints which folders of the source those bytes come from.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { build } from "./lib/cmake.mjs";
import { buildDist, dist } from "./lib/dist.mjs";
import { scriptsOfPage } from "./lib/download.mjs";
import { binarySizes, scriptSizesFile, sumByName } from "./lib/folder-sizes.mjs";
import { Failure, main } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

const LIMIT_BYTES = 720_000;

/** @param {string} file */
const gzippedSize = (file) => gzipSync(readFileSync(file), { level: 9 }).length;

/** @param {number} bytes */
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;

/**
 * @param {string} title
 * @param {import("./lib/folder-sizes.mjs").Sizes} sizes
 */
function printFolders(title, sizes) {
  const rows = Object.entries(sizes).sort(([, a], [, b]) => b - a);
  const total = rows.reduce((sum, [, bytes]) => sum + bytes, 0);
  console.log(`${title}: ${kilobytes(total)}`);
  for (const [folder, bytes] of rows) {
    const share = `${((100 * bytes) / total).toFixed(1)}%`;
    console.log(`${kilobytes(bytes).padStart(11)}${share.padStart(7)}  ${folder}`);
  }
  console.log();
}

/** @param {string[]} pageScripts the paths in dist/ of those that a page fetches */
function printScripts(pageScripts) {
  const byScript = Object.entries(JSON.parse(readFileSync(scriptSizesFile, "utf8")));
  const sizesOf = (/** @type {boolean} */ isOfPage) =>
    sumByName(
      byScript
        .filter(([path]) => pageScripts.includes(path) === isOfPage)
        .flatMap(([, sizes]) => Object.entries(sizes)),
    );
  printFolders("The page's JavaScript, minified and not gzipped", sizesOf(true));
  printFolders("The package's other JavaScript, which does not count", sizesOf(false));
}

await main(() => {
  const toolchain = setUp();
  const development = build(toolchain, "wasm", ["heddle_dev_relaxed"]);
  buildDist(toolchain, "release");
  const pageScripts = scriptsOfPage(dist, "index.js");
  printFolders("WebAssembly, before link-time optimisation and gzip", binarySizes(development));
  printScripts(pageScripts);

  const binaries = readdirSync(dist).filter((name) => name.endsWith(".wasm"));
  const wasm = Math.max(...binaries.map((name) => gzippedSize(join(dist, name))));
  const script = pageScripts
    .map((path) => gzippedSize(join(dist, path)))
    .reduce((sum, size) => sum + size);

  const parts = `${kilobytes(wasm)} of WebAssembly and ${kilobytes(script)} of JavaScript`;
  console.log(`${kilobytes(wasm + script)} gzipped: ${parts}`);
  if (wasm + script > LIMIT_BYTES) throw new Failure(`The limit is ${kilobytes(LIMIT_BYTES)}.`);
});
