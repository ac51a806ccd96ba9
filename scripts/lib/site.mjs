// Builds the demo site.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { dist } from "./dist.mjs";
import { installNodeModules } from "./install.mjs";
import { root } from "./paths.mjs";
import { Failure, run, step } from "./process.mjs";

/** The built site, which any static host can serve. */
export const site = join(root, "build/demo");

/**
 * Builds web/ on the package in dist/.
 * @param {import("./toolchain.mjs").Toolchain} toolchain
 */
export function buildSite({ env }) {
  if (!existsSync(join(dist, "heddle-baseline.wasm"))) {
    throw new Failure("The site needs a release in dist/. Leave out --dist, or run npm run build.");
  }
  installNodeModules(join(root, "web"));
  step("Building the site");
  run("vite", ["build", "web", "--outDir", site, "--logLevel", "warn"], { env });
}

/**
 * Adds the manual and the API reference to the site that `buildSite` has built.
 * @param {import("./toolchain.mjs").Toolchain} toolchain
 */
export function buildManual({ env }) {
  step("Building the manual and the API reference");
  const config = "web/manual/vite.config.ts";
  run("vite", ["build", "--config", config, "--outDir", site, "--logLevel", "warn"], { env });
}
