// Threads start wherever a page may have them, and a page that may not is told why.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ISOLATED, serve } from "../node/support/server.mjs";
import { watchTiles } from "../node/support/watch-tiles.mjs";
import { bundle, dist, site, withPage, withPageUnder } from "./support.mjs";

/** The script of the pool's workers, preceded by code that reports their tiles to app/threads.js. */
const watched = (file) => `{
  const channel = new BroadcastChannel("tiles");
  (${watchTiles})(() => channel.postMessage(null));
}
${readFileSync(file, "utf8")}`;
const poolWorker = watched(join(dist, "pool-worker.js"));
const watchedSite = (html) => ({ "/heddle/pool-worker.js": poolWorker, ...site(html) });

const script = (query = "") => `<script type="module" src="threads-plain.js${query}"></script>`;
const outcomeOf = (page) => page.evaluate(() => globalThis.outcome);
const SHARED = { threads: 3, notes: [], isRight: true, code: "missing-input" };
const alone = (note) => ({ ...SHARED, threads: 1, notes: [note] });
const binariesOf = ({ requests }) => requests.filter((path) => path.endsWith(".wasm")).join();

test("an isolated page shares its steps, and shutdown ends the workers", () =>
  withPageUnder(ISOLATED, watchedSite(script()), async (page, server) => {
    assert.deepEqual(await outcomeOf(page), SHARED);
    assert.equal(binariesOf(server), "/heddle/heddle-relaxed-threads.wasm");
    while (page.workers().length > 0) await page.waitForTimeout(10);
  }));

test("a page that is not isolated runs on one thread, and fetches nothing for more", () =>
  withPage(site(script()), async (page, server) => {
    const note = "running on one thread: the page is not cross-origin isolated";
    assert.deepEqual(await outcomeOf(page), alone(note));
    assert.equal(binariesOf(server), "/heddle/heddle-relaxed.wasm");
    assert.ok(!server.requests.includes("/heddle/pool-worker.js"));
  }));

test("a module worker has threads of its own", () =>
  withPageUnder(ISOLATED, watchedSite(), async (page) => {
    const outcome = await page.evaluate(
      () =>
        new Promise((resolve) => {
          new Worker("threads-plain.js", { type: "module" }).onmessage = ({ data }) =>
            resolve(data);
        }),
    );
    assert.deepEqual(outcome, SHARED);
  }));

test("a Vite build has threads", async (t) => {
  const folder = await bundle(t, "threads.html");
  const assets = join(folder, "assets");
  for (const name of readdirSync(assets).filter((name) => name.startsWith("pool-worker"))) {
    writeFileSync(join(assets, name), watched(join(assets, name)));
  }
  const routes = { "/index.html": readFileSync(join(folder, "threads.html")), "/": folder };
  await withPageUnder(ISOLATED, routes, async (page, server) => {
    assert.deepEqual(await outcomeOf(page), SHARED);
    assert.match(binariesOf(server), /^[^,]*heddle-relaxed-threads[^,]*$/);
  });
});

test("a package on another origin has threads if the policy allows blob workers", async (t) => {
  const cdn = await serve(
    { "/pool-worker.js": poolWorker, "/": dist },
    { "access-control-allow-origin": "*" },
  );
  t.after(() => cdn.close());
  for (const [workers, expected] of [
    [`blob: ${cdn.url}`, SHARED],
    ["'self'", alone("a worker failed: its script did not load")],
  ]) {
    const policy = `script-src 'self' ${cdn.url} 'wasm-unsafe-eval'; worker-src ${workers}`;
    const headers = { ...ISOLATED, "content-security-policy": policy };
    await withPageUnder(headers, site(script(`?from=${cdn.url}`)), async (page) =>
      assert.deepEqual(await outcomeOf(page), expected),
    );
  }
});

test("a worker's script that never arrives delays nothing", () => {
  const routes = {
    "/heddle/pool-worker.js": () => {},
    ...site('<script type="module" src="plain.js"></script>'),
  };
  return withPageUnder(ISOLATED, routes, async (page) =>
    assert.deepEqual((await outcomeOf(page)).y, [[17, 0]]),
  );
});
