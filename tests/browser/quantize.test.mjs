// `quantize` in a page, and in a worker of the page's own.

import assert from "node:assert/strict";
import { test } from "node:test";
import { site, withPage } from "./support.mjs";

/** Runs in the page or the worker: shrinks a product, and saves and runs the result. */
async function shrink() {
  const { GraphBuilder, init, quantize, randn, Session } = await import("/heddle/index.js");
  await init();
  const b = new GraphBuilder();
  const x = b.input("x", { dtype: "float32", shape: ["rows", 64] });
  const original = b.build({ y: b.matmul(x, randn([64, 64])) });
  const feeds = { x: randn([100, 64]) };
  let progress;
  const onProgress = (latest) => (progress = latest);
  const { graph } = await quantize(original, { to: "int4", calibration: [feeds], onProgress });
  const file = await graph.toOnnx();
  const run = async (model) => (await (await Session.create(model)).run(feeds)).y.data;
  const [actual, expected] = [await run(file), await run(original)];
  const error = Math.hypot(...actual.map((y, i) => y - expected[i])) / Math.hypot(...expected);
  return { progress, bytes: file.length, error };
}

function shrinkInWorker() {
  return new Promise((resolve, reject) => {
    const worker = new Worker("/shrink.js", { type: "module" });
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message));
  });
}

test("a page and a worker quantise a model", () =>
  withPage({ "/shrink.js": `postMessage(await (${shrink})());`, ...site() }, async (page) => {
    for (const work of [shrink, shrinkInWorker]) {
      const { progress, bytes, error } = await page.evaluate(work);
      assert.deepEqual(progress, { feeds: 1, loaded: 64 * 64 * 4, total: 64 * 64 * 4 });
      assert.ok(bytes < 64 * 64, `${bytes}`);
      assert.ok(error < 0.1, `${error}`);
    }
  }));
