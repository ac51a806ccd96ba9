// Opens pages in browsers, and gives what each page reports (see apps/shared/check.js).

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { chromium } from "playwright-core";
import { settings } from "./project.mjs";

/** Driven by Playwright. An uncaught error in a page fails the visit. */
export class Chromium {
  name = "Chromium";
  program = settings.chromium;
  routes = {};
  #browser;

  async visit(url) {
    this.#browser ??= chromium.launch({ executablePath: this.program });
    const page = await (await this.#browser).newPage();
    const read = async () => {
      await page.goto(url);
      while (!(await page.evaluate(() => "outcome" in globalThis))) await page.waitForTimeout(20);
      return page.evaluate(() => globalThis.outcome);
    };
    try {
      return await Promise.race([read(), new Promise((_, fail) => page.on("pageerror", fail))]);
    } finally {
      await page.close();
    }
  }

  async close() {
    await (await this.#browser)?.close();
  }
}

/** A fresh profile would spend its first seconds on Mozilla's services. */
const PREFERENCES = {
  "app.normandy.enabled": false,
  "browser.newtabpage.enabled": false,
  "browser.region.network.url": "",
  "datareporting.policy.dataSubmissionEnabled": false,
  "network.captive-portal-service.enabled": false,
  "network.connectivity-service.enabled": false,
  "network.dns.disabled": true,
};

const WEBGPU_PREFERENCES = { "dom.webgpu.enabled": true, "gfx.webgpu.ignore-blocklist": true };

/**
 * Playwright drives only a patched Firefox. So a page posts its outcome to `routes`, which its server
 * has to include, and is answered with the next page when there is one.
 */
export class Firefox {
  name = "Firefox";
  program = settings.firefox;
  routes = {
    "/outcome": async (response) => {
      this.#idle = response;
      this.#deliver(await json(response.req));
    },
  };
  #process;
  #idle;
  #deliver;
  #adapter;

  /** Given the environment variables that name a Vulkan driver, it has WebGPU. */
  constructor(adapter) {
    this.#adapter = adapter;
  }

  async visit(url) {
    const address = `${url}&post`;
    const outcome = new Promise((resolve) => {
      this.#deliver = resolve;
    });
    if (this.#idle) this.#idle.end(address);
    else await this.#launch(address);
    this.#idle = undefined;
    return outcome;
  }

  async #launch(address) {
    await this.close();
    const profile = mkdtempSync(join(settings.workspace, "firefox-"));
    const line = (pair) => `user_pref(${pair.map((each) => JSON.stringify(each))});\n`;
    const preferences = { ...PREFERENCES, ...(this.#adapter && WEBGPU_PREFERENCES) };
    writeFileSync(join(profile, "user.js"), Object.entries(preferences).map(line).join(""));
    const args = ["--headless", "--no-remote", "--profile", profile, address];
    const env = { ...process.env, ...this.#adapter, HOME: profile };
    this.#process = spawn(this.program, args, { stdio: "ignore", env });
  }

  async close() {
    if (this.#process?.kill()) await once(this.#process, "exit");
  }
}
