// Opens the built site in Chromium. A test fails if its page logs an error or reaches another host.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { after } from "node:test";
import { chromium } from "playwright-core";
import { preview } from "vite";
import { WEBGPU_FLAGS } from "../../scripts/lib/chromium.mjs";
import { root } from "../../scripts/lib/paths.mjs";
import { site } from "../../scripts/lib/site.mjs";
import { serve } from "../node/support/server.mjs";

/** Runs a script if it ever becomes markup. */
export const HOSTILE = `"><img src=x onerror="console.error('injected')"><b id="injected">`;

/** The site as `npm run demo` serves it, with the isolation headers. */
async function isolatedHost(t) {
  const options = { host: "127.0.0.1", port: 0 };
  const server = await preview({ root: join(root, "web"), logLevel: "silent", preview: options });
  t.after(() => server.close());
  return server.resolvedUrls.local[0];
}

/** The site in a folder of a host that sets no headers. */
async function plainHost(t) {
  const server = await serve({ "/some/folder/": site });
  t.after(() => server.close());
  return `${server.url}/some/folder/`;
}

const browsers = new Map();
after(() => Promise.all(Array.from(browsers.values(), (browser) => browser.close())));

/**
 * Opens a page. `errors` has what it logged, and must be empty when the test ends. `requests` has
 * the URLs that it and its workers asked for. `prepare` gets the browser's context first.
 * `flags` are more of Chromium's.
 */
export async function visit(t, name, settings = {}) {
  const { plain = false, gpu = true, flags = [], prepare, ...options } = settings;
  const args = [...(gpu ? WEBGPU_FLAGS : ["--disable-gpu"]), ...flags];
  const key = args.join(" ");
  if (!browsers.has(key)) {
    browsers.set(key, await chromium.launch({ executablePath: process.env.HEDDLE_CHROMIUM, args }));
  }
  const context = await browsers.get(key).newContext(options);
  context.setDefaultTimeout(120_000);
  const [errors, requests] = [[], []];
  t.after(() => context.close());
  const base = await (plain ? plainHost : isolatedHost)(t);
  t.after(() => assert.deepEqual(errors, []));

  context.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  context.on("weberror", (error) => errors.push(String(error.error())));
  context.on("request", (request) => requests.push(request.url()));
  await context.route(
    (url) => !url.href.startsWith(base),
    (route) => {
      errors.push(`asked for ${route.request().url()}`);
      return route.abort();
    },
  );
  await prepare?.(context);
  const page = await context.newPage();
  await page.goto(`${base}${name}.html`);
  return { page, errors, requests };
}

/** Presses a button. */
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();

/** Picks one of a row of choices. */
export const pick = (page, name) => page.getByRole("radio", { name, exact: true }).click();

/** The figure of this name. */
export const stat = (page, name) => page.locator(`.stats dt:text-is("${name}") + dd`);

/** The name of what has the focus. */
export const focused = (page) =>
  page.evaluate(
    () => document.activeElement.ariaLabel ?? document.activeElement.textContent.trim(),
  );

/** Waits for a message of failure. */
export const failure = (page, hasText) => page.getByRole("alert").filter({ hasText }).waitFor();

/** A phone's screen, which is touched. */
export const PHONE = { viewport: { width: 390, height: 664 }, hasTouch: true, isMobile: true };

/** Whether all of an element is on the screen, with no scrolling. */
export const isInView = (locator) =>
  locator.evaluate((element) => {
    const { top, bottom, left, right } = element.getBoundingClientRect();
    return bottom > top && top >= 0 && left >= 0 && bottom <= innerHeight && right <= innerWidth;
  });

/** Presses a button, and gives the path of the file that this downloads. */
export async function download(page, name) {
  const [file] = await Promise.all([page.waitForEvent("download"), press(page, name)]);
  return file.path();
}

/** Runs a script of this folder in the Python that has `onnx`, and gives what it prints. */
export function python(script, ...args) {
  const path = join(root, "tests/demo", script);
  return String(execFileSync(process.env.HEDDLE_PYTHON, [path, ...args]));
}
