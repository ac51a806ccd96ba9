// Sandboxes that are cross-origin isolated pages, each in a renderer process of its own.

import { dirname, join } from "node:path";
import { chromium } from "playwright-core";
import { root } from "../../scripts/lib/paths.mjs";
import { ISOLATED, serve } from "../../tests/node/support/server.mjs";
import { sum } from "../statistics.mjs";

const PEERS = "/bench/node_modules";
const imports = {
  "onnxruntime-web": `${PEERS}/onnxruntime-web/dist/ort.wasm.min.mjs`,
  "onnxruntime-web/webgpu": `${PEERS}/onnxruntime-web/dist/ort.webgpu.min.mjs`,
  "@litertjs/core": `${PEERS}/@litertjs/core/dist/index.js`,
  "@litertjs/wasm-utils": `${PEERS}/@litertjs/wasm-utils/dist/index.js`,
  "@tensorflow/tfjs-core": `${PEERS}/@tensorflow/tfjs-core/dist/tf-core.es2017.js`,
  "@tensorflow/tfjs": `${PEERS}/@tensorflow/tfjs/dist/tf.es2017.js`,
  "@tensorflow/tfjs-backend-wasm": `${PEERS}/@tensorflow/tfjs-backend-wasm/dist/tf-backend-wasm.es2017.js`,
  "@jax-js/jax": `${PEERS}/@jax-js/jax/dist/index.js`,
  "@wllama/wllama": `${PEERS}/@wllama/wllama/esm/index.js`,
};
const PAGE = `<!doctype html><script type="importmap">${JSON.stringify({ imports })}</script><body>`;

/**
 * Runs in the page.
 * @param {{ tasks: string, task: string, args: unknown[] }} request
 */
async function perform({ tasks, task, args }) {
  return (await import(tasks))[task](...args);
}

/**
 * @param {string} executablePath
 * @param {import("./host.mjs").Paths} paths
 * @param {string[]} [args] for the browser
 * @returns {Promise<import("./host.mjs").Host>}
 */
export async function chromiumHost(executablePath, { entry, modelsFolder, earlier }, args) {
  const browser = await chromium.launch({ executablePath, args });
  const devTools = await browser.newBrowserCDPSession();
  const routes = {
    "/index.html": PAGE,
    "/heddle/": dirname(entry),
    ...(earlier && { "/earlier/": dirname(earlier.entry) }),
    "/models/": modelsFolder,
    "/bench/": join(root, "bench"),
    "/tests/": join(root, "tests"),
  };
  const server = await serve(routes, ISOLATED);

  /** That of the whole browser. */
  async function cpuMs() {
    const { processInfo } = await devTools.send("SystemInfo.getProcessInfo");
    return 1000 * sum(processInfo.map(({ cpuTime }) => cpuTime));
  }

  return {
    name: "chromium",
    title: `Chromium ${browser.version()}`,
    entry: `${server.url}/heddle/index.js`,
    earlier: earlier && { ...earlier, entry: `${server.url}/earlier/index.js` },
    modelsFolder: `${server.url}/models`,
    async open() {
      const page = await browser.newPage();
      await page.goto(`${server.url}/index.html`);
      return {
        call: (task, ...args) => page.evaluate(perform, { tasks: "/bench/tasks.mjs", task, args }),
        cpuMs,
        close: () => page.close(),
      };
    },
    async close() {
      server.close();
      await browser.close();
    },
  };
}
