// Serves pages to Chromium, under a strict Content Security Policy.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { build, createLogger } from "vite";
import { WEBGPU_FLAGS } from "../../scripts/lib/chromium.mjs";
import { serve } from "../node/support/server.mjs";

/** The built package. */
export const dist = fileURLToPath(new URL("../../dist", import.meta.url));

const HEADERS = { "content-security-policy": "script-src 'self' 'wasm-unsafe-eval'" };

const app = fileURLToPath(new URL("app", import.meta.url));

/** The routes of a page with this body, the package, and the scripts in app/. */
export const site = (html = "") => ({
  "/index.html": `<!doctype html>${html}`,
  "/heddle/": dist,
  "/": app,
});

/** Has Vite build a page of app/, without warnings, into a folder that lasts as long as the test. */
export async function bundle(t, page) {
  const outDir = mkdtempSync(join(tmpdir(), "heddle-"));
  t.after(() => rmSync(outDir, { recursive: true }));
  const customLogger = createLogger("warn");
  const options = { outDir, emptyOutDir: false, rolldownOptions: { input: join(app, page) } };
  await build({ root: app, configFile: false, customLogger, build: options });
  assert.equal(customLogger.hasWarned, false);
  return outDir;
}

/**
 * Opens /index.html of a server with these routes (see `serve`), and calls `use(page, server)`.
 * It fails if the page has an uncaught error.
 */
export const withPage = (...args) => withPageUnder({}, ...args);

/** The same, with further headers on each answer. */
export async function withPageUnder(
  headers,
  routes,
  use,
  executablePath = process.env.HEDDLE_CHROMIUM,
) {
  const browser = await chromium.launch({ executablePath, args: WEBGPU_FLAGS });
  const server = await serve(routes, { ...HEADERS, ...headers });
  try {
    const page = await browser.newPage();
    const crashed = new Promise((_, reject) => page.on("pageerror", reject));
    const used = page.goto(`${server.url}/index.html`).then(() => use(page, server));
    return await Promise.race([used, crashed]);
  } finally {
    server.close();
    await browser.close();
  }
}
