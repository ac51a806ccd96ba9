// The package has to load with no configuration, and fetch only the binary that it uses.

import assert from "node:assert/strict";
import { test } from "node:test";
import { MODEL, serveHub, weightsOf } from "../node/support/hub.mjs";
import { bundle, site, withPage } from "./support.mjs";

function assertRan(outcome, { requests }) {
  assert.deepEqual(outcome, { simd: "relaxed", y: [[17, 0]], code: "missing-input" });
  assert.match(
    requests.filter((path) => path.endsWith(".wasm")).join(),
    /^[^,]*heddle-relaxed[^,]*$/,
  );
}

const checkPage = async (page, server) =>
  assertRan(await page.evaluate(() => globalThis.outcome), server);

test("a plain page", () =>
  withPage(site('<script type="module" src="plain.js"></script>'), checkPage));

test("a Vite build, without warnings", async (t) =>
  withPage({ "/": await bundle(t, "index.html") }, checkPage));

test("a service worker", () =>
  withPage(site(), async (page, server) => {
    const outcome = await page.evaluate(async () => {
      const { serviceWorker } = navigator;
      await serviceWorker.register("service-worker.js", { type: "module" });
      (await serviceWorker.ready).active.postMessage(null);
      return new Promise((resolve) => {
        serviceWorker.onmessage = ({ data }) => resolve(data);
      });
    });
    assertRan(outcome, server);
  }));

test("the baseline build, and a timer that aborts an endless run", () =>
  withPage(site(), async (page, { requests }) => {
    const outcome = await page.evaluate(async () => {
      const { init, GraphBuilder, Session, tensor } = await import("/heddle/index.js");
      const { simd } = await init({ simd: "baseline" });
      const b = new GraphBuilder();
      const x = b.input("x", { dtype: "float32", shape: [] });
      const [y] = b.whileLoop(
        [x],
        (value) => b.greater(value, 0),
        (value) => [b.sqrt(value)],
      );
      const session = await Session.create(b.build({ y }));
      const run = session.run({ x: tensor(2) }, { signal: AbortSignal.timeout(30) });
      return [simd, await run.catch((error) => error.name)];
    });
    assert.deepEqual(outcome, ["baseline", "TimeoutError"]);
    assert.deepEqual(
      requests.filter((path) => path.endsWith(".wasm")),
      ["/heddle/heddle-baseline.wasm"],
    );
  }));

test("a server that answers the binary's URL with a page", () => {
  const page = (response) =>
    response.writeHead(200, { "content-type": "text/html" }).end("<!doctype html>");
  return withPage({ "/heddle/heddle-relaxed.wasm": page, ...site() }, async (tab) => {
    const message = await tab.evaluate(async () =>
      (await import("/heddle/index.js")).init().catch((error) => error.message),
    );
    assert.match(message, /heddle-relaxed\.wasm is an HTML page/);
  });
});

test("external data beside a Response that a hub on another origin redirected", async (t) => {
  const folders = ["loom/resolve/main/onnx", "reed/resolve/main", "loom/resolve/main/tuned"];
  const files = folders.flatMap((folder, i) => [
    [`/mill/${folder}/model.onnx`, MODEL],
    [`/mill/${folder}/weights.bin`, weightsOf(i)],
  ]);
  const hub = await serveHub(Object.fromEntries(files));
  t.after(hub.close);
  const loadEach = async (urls) => {
    const { Session, tensor } = await import("/heddle/index.js");
    const outcomes = [];
    for (const url of urls) {
      const outcome = Session.create(await fetch(url))
        .then((session) => session.run({ x: tensor([0]) }))
        .then(({ y }) => y.data[0]);
      outcomes.push(await outcome.catch((error) => error.code));
    }
    return outcomes;
  };
  const urls = folders.map((folder) => `${hub.url}/mill/${folder}/model.onnx`);
  // The last has the same file as the first, in the same repository, so either could be its folder.
  const outcomes = await withPage(site(), (page) => page.evaluate(loadEach, urls));
  assert.deepEqual(outcomes, [0, 1, "load-failed"]);
});
