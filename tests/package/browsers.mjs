// Opens pages in browsers, and gives what each page reports (see apps/shared/check.js).

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { settings } from "./project.mjs";

/** Driven by Playwright. An uncaught error in a page fails the visit. */
export class Chromium {
  name = "Chromium";
  program = settings.chromium;
  /** What `init` notes in this browser, whatever the page. */
  notes = [];
  routes = {};
  #browser;
  #context;

  async visit(url) {
    this.#browser ??= chromium.launch({ executablePath: this.program });
    // The pages of one context share their storage, as a visitor's do.
    this.#context ??= this.#browser.then((browser) => browser.newContext());
    const page = await (await this.#context).newPage();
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
 * A browser that no driver controls. A page posts its outcome to `routes`, which its server has to
 * include, and is answered with the next page when there is one. A subclass has `launch`.
 */
class PostingBrowser {
  routes = {
    "/outcome": async (response) => {
      this.#idle = response;
      this.#deliver(await json(response.req));
    },
  };
  #processes = [];
  #idle;
  #deliver;

  async visit(url) {
    const address = `${url}&post`;
    const outcome = new Promise((resolve) => {
      this.#deliver = resolve;
    });
    if (this.#idle) {
      this.#idle.end(address);
    } else {
      await this.close();
      await this.launch(address, mkdtempSync(join(settings.workspace, `${this.name}-`)));
    }
    this.#idle = undefined;
    return outcome;
  }

  /** Starts a program that runs until `close`. */
  async start(program, args, options) {
    const child = spawn(program, args, options);
    await once(child, "spawn");
    this.#processes.unshift(child);
    return child;
  }

  async close() {
    for (const child of this.#processes.splice(0)) if (child.kill()) await once(child, "exit");
  }
}

/** Playwright drives only a patched Firefox. */
export class Firefox extends PostingBrowser {
  name = "Firefox";
  program = settings.firefox;
  notes = [];
  #adapter;

  /** Given the environment variables that name a Vulkan driver, it has WebGPU. */
  constructor(adapter) {
    super();
    this.#adapter = adapter;
  }

  async launch(address, profile) {
    const line = (pair) => `user_pref(${pair.map((each) => JSON.stringify(each))});\n`;
    const preferences = { ...PREFERENCES, ...(this.#adapter && WEBGPU_PREFERENCES) };
    writeFileSync(join(profile, "user.js"), Object.entries(preferences).map(line).join(""));
    const args = ["--headless", "--no-remote", "--profile", profile, address];
    const env = { ...process.env, ...this.#adapter, HOME: profile };
    await this.start(this.program, args, { stdio: "ignore", env });
  }
}

/**
 * WebKitGTK's MiniBrowser, which has Safari's engines, on a virtual display. Its WebDriver would make
 * the window a private one, which forgets its caches between pages.
 */
export class WebKit extends PostingBrowser {
  name = "WebKit";
  program = settings.webkit;
  notes = ["this host has no relaxed SIMD"];
  #sharesMemory;

  /** Unlike Safari, it gives an isolated page no SharedArrayBuffer unless it is told to. */
  constructor({ sharesMemory = true } = {}) {
    super();
    this.#sharesMemory = sharesMemory;
  }

  /** On a busy machine a page very seldom stays silent, for no known cause. It gets one more try. */
  async visit(url) {
    const silence = Symbol();
    const outcome = await Promise.race([super.visit(url), sleep(30_000, silence, { ref: false })]);
    if (outcome !== silence) return outcome;
    console.warn(`WebKit gave no answer for ${url}, so it is started again.`);
    return super.visit(url);
  }

  async launch(address, profile) {
    const stdio = ["ignore", "pipe", "ignore"];
    const xvfb = await this.start("Xvfb", ["-displayfd", "1", "-nolisten", "tcp"], { stdio });
    const [display] = await once(xvfb.stdout, "data");
    const env = {
      ...process.env,
      DISPLAY: `:${Number.parseInt(display, 10)}`,
      GDK_BACKEND: "x11",
      HOME: profile,
      XDG_CACHE_HOME: profile,
      XDG_DATA_HOME: profile,
      JSC_useSharedArrayBuffer: `${this.#sharesMemory}`,
    };
    await this.start(this.program, [address], { stdio: "ignore", env });
  }
}
