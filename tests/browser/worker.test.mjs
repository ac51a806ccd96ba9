// What only a browser shows of `worker: true`. tests/node/worker/worker.test.mjs has the rest.

import assert from "node:assert/strict";
import { test } from "node:test";
import { dist, withPage } from "./support.mjs";

const site = { "/index.html": "<!doctype html>", "/heddle/": dist };

/** Runs in the page: squares a matrix twice in a worker, where the first result stays. */
async function squareTwice(device) {
  const { GraphBuilder, init, Session, tensor } = await import("/heddle/index.js");
  await init();
  const b = new GraphBuilder();
  const x = b.input("x", { dtype: "float32", shape: [2, 2] });
  const session = await Session.create(b.build({ y: b.matmul(x, x) }), { worker: true, device });
  const kept = await session.run({ x: tensor([1, 1, 0, 1], [2, 2]) }, { keepOnDevice: ["y"] });
  const { y } = await session.run({ x: kept.y });
  const outcome = [session.device, ...(await kept.y.read()).data, ...y.data];
  for (const each of [session, kept.y]) each.dispose();
  return outcome;
}

test("a worker runs on either device, and ends with its last session", () =>
  withPage(site, async (page) => {
    for (const device of ["cpu", "webgpu"]) {
      assert.deepEqual(await page.evaluate(squareTwice, device), [device, 1, 2, 0, 1, 1, 4, 0, 1]);
    }
    while (page.workers().length > 0) await page.waitForTimeout(10);
  }));

test("a worker whose script is missing or throws is load-failed", async () => {
  for (const [script, reason] of [
    [(response) => response.writeHead(404).end(), /could not start the worker: .*did not load/],
    ['throw new Error("broken")', /could not start the worker: .*broken/],
  ]) {
    await withPage({ "/heddle/session-worker.js": script, ...site }, async (page) => {
      const [code, message] = await page.evaluate(async () => {
        const { Session } = await import("/heddle/index.js");
        const failure = await Session.create(new Uint8Array(), { worker: true }).catch((e) => e);
        return [failure.code, failure.message];
      });
      assert.equal(code, "load-failed");
      assert.match(message, reason);
    });
  }
});
