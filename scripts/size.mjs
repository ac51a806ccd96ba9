// `npm run size` fails if running a model on the CPU takes too large a download: the largest binary,
// and the scripts that a page without a bundler fetches, each gzipped as a server would send it.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { buildDist, dist } from "./lib/dist.mjs";
import { scriptsOfPage } from "./lib/download.mjs";
import { Failure, main } from "./lib/process.mjs";
import { setUp } from "./lib/toolchain.mjs";

const LIMIT_BYTES = 720_000;

/** @param {string} file */
const gzippedSize = (file) => gzipSync(readFileSync(file), { level: 9 }).length;

/** @param {number} bytes */
const kilobytes = (bytes) => `${(bytes / 1000).toFixed(1)} KB`;

await main(() => {
  buildDist(setUp(), "release");
  const binaries = readdirSync(dist).filter((name) => name.endsWith(".wasm"));
  const wasm = Math.max(...binaries.map((name) => gzippedSize(join(dist, name))));
  const script = scriptsOfPage(dist, "index.js")
    .map((path) => gzippedSize(join(dist, path)))
    .reduce((sum, size) => sum + size);

  const parts = `${kilobytes(wasm)} of WebAssembly and ${kilobytes(script)} of JavaScript`;
  console.log(`${kilobytes(wasm + script)} gzipped: ${parts}`);
  if (wasm + script > LIMIT_BYTES) throw new Failure(`The limit is ${kilobytes(LIMIT_BYTES)}.`);
});
