// The installed package runs in pages with no configuration, bundled or not, under a strict policy.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { pathToFileURL } from "node:url";
import { promisify } from "node:util";
import { scriptsOfPage } from "../../scripts/lib/download.mjs";
import { distance, EXPECTED } from "../node/media/expected.mjs";
import { MODEL, serveHub, weightsOf } from "../node/support/hub.mjs";
import { assertClose } from "../node/support/numbers.mjs";
import { serve } from "../node/support/server.mjs";
import { Chromium, Firefox, WebKit } from "./browsers.mjs";
import { createProject, expected, run, settings, tool } from "./project.mjs";

const POLICY = "script-src 'self' 'wasm-unsafe-eval'";
const STRICT = { "content-security-policy": POLICY };
const ISOLATED = {
  ...STRICT,
  "cross-origin-opener-policy": "same-origin",
  "cross-origin-embedder-policy": "require-corp",
};
const onOneThread = (reason) => ({ threads: 1, notes: [`running on one thread: ${reason}`] });
const NOT_ISOLATED = onOneThread("the page is not cross-origin isolated");
const expectedIn = ({ notes }, differences) =>
  expected({ ...differences, notes: [...notes, ...(differences?.notes ?? [])] });
const timeout = 60_000;

const [plain, bundled] = [await createProject("plain"), await createProject("bundled")];
const model = readFileSync(join(plain, "public/model.onnx"));
const browsers = [new Chromium(), new Firefox(), new WebKit()];
// Firefox waits for its next page at the server of its last one.
const servers = [];
after(async () => {
  for (const closable of [...browsers, ...servers]) await closable.close();
});

async function start(routes, headers) {
  servers.push(await serve(routes, headers));
  return servers.at(-1);
}

/** Serves a folder, and opens its page. */
async function visit(browser, folder, headers, query) {
  const routes = { ...browser.routes, "/model.onnx": model, "/": folder };
  const { url, requests } = await start(routes, headers);
  const outcome = await browser.visit(`${url}/index.html?${query}`);
  return { outcome, requests, binaries: requests.filter((path) => path.endsWith(".wasm")) };
}

/** Calls `make` the first time, and gives that result always. */
function lazily(make) {
  let made;
  return () => (made ??= make());
}

const BUILDS = {
  Vite: lazily(async () => {
    const { stderr } = await run(bundled, process.execPath, [tool("vite/bin/vite.js"), "build"]);
    // On a busy machine, Vite remarks on how long its own plugins took.
    assert.equal(stderr.replace(/^\[PLUGIN_TIMINGS\].*?#bundlertimings\s*/gms, ""), "");
    return join(bundled, "dist");
  }),
  webpack: lazily(async () => {
    const webpack = promisify(createRequire(import.meta.url)(tool("webpack")));
    const path = join(bundled, "webpack");
    const stats = await webpack({ mode: "production", context: bundled, output: { path } });
    const { errors, warnings } = stats.toJson({ all: false, errors: true, warnings: true });
    // Webpack remarks on any asset above 244 KiB.
    const problems = [...errors, ...warnings].map(({ message }) => message);
    assert.deepEqual(
      problems.filter((text) => !/size limit|performance recomm/.test(text)),
      [],
    );
    writeFileSync(join(path, "index.html"), '<!doctype html><script src="main.js"></script>');
    return path;
  }),
};

for (const browser of browsers) {
  describe(browser.name, { skip: !browser.program }, () => {
    const check = (title, folder, headers, query, differences) =>
      test(title, { timeout }, async () => {
        const { outcome, binaries } = await visit(browser, await folder(), headers, query);
        assert.deepEqual(outcome, expectedIn(browser, differences));
        assert.equal(binaries.length, 1, `it fetched ${binaries}`);
      });

    check("a plain page", () => plain, STRICT, "in=page", NOT_ISOLATED);
    check("an isolated page", () => plain, ISOLATED, "in=page");
    check("a module worker", () => plain, ISOLATED, "in=worker");
    check("a service worker", () => plain, STRICT, "in=serviceWorker", {
      ...onOneThread("this context cannot start workers"),
      worker: "unsupported: worker: this context cannot start workers",
    });
    for (const [name, build] of Object.entries(BUILDS)) {
      check(`a ${name} build`, build, STRICT, "in=page", NOT_ISOLATED);
      check(`a ${name} build, in an isolated worker`, build, ISOLATED, "in=worker");
    }

    test("from a CDN, where workers need blob: in the policy", { timeout }, async () => {
      const cdn = await start({ "/": plain }, { "access-control-allow-origin": "*" });
      const open = (workers) => {
        const policy = `${POLICY} ${cdn.url}; worker-src ${workers}`;
        const headers = { ...ISOLATED, "content-security-policy": policy };
        return visit(browser, plain, headers, `in=page&cdn=${cdn.url}`);
      };
      const { outcome, requests } = await open(`blob: ${cdn.url}`);
      assert.deepEqual(outcome, expectedIn(browser));
      assert.ok(!requests.some((path) => path.includes("node_modules")));

      const { session, worker } = (await open("'self'")).outcome;
      assert.deepEqual(session, expected().session);
      assert.match(worker, /^load-failed: could not start the worker/);
    });

    test("with `cache`, a second visit works with the hub gone", { timeout }, async (t) => {
      const folder = "/mill/loom/resolve/main";
      const weights = Buffer.concat([weightsOf(2), Buffer.alloc(5_000_001, "no two pieces alike")]);
      const hub = await serveHub({
        [`${folder}/model.onnx`]: MODEL,
        [`${folder}/weights.bin`]: weights,
      });
      t.after(hub.close);
      const { url } = await start({ ...browser.routes, "/": plain }, ISOLATED);
      const page = `${url}/index.html?in=kept&model=${hub.url}${folder}/model.onnx`;
      assert.deepEqual(await browser.visit(page), [3]);
      hub.close();
      assert.deepEqual(await browser.visit(page), [3]);
    });

    test("fromImage reads files as Pillow does, and the page's images", { timeout }, async () => {
      const { files } = EXPECTED;
      const routes = { ...browser.routes, "/images.json": JSON.stringify(Object.keys(files)) };
      for (const name in files) routes[`/images/${encodeURI(name)}`] = files[name].file;
      const { url } = await start({ ...routes, "/": plain }, STRICT);
      const outcome = await browser.visit(`${url}/index.html?in=images`);
      const bad = ["a text file", "a broken <img>", "an empty <video>", "a <div>"];
      const faults = Object.entries(outcome).filter(([name, found]) => {
        if (bad.includes(name)) return found !== "invalid-argument";
        const { width, data, alpha } = files[name] ?? files["PNG in grey"];
        // WebKit keeps only as much of a colour as its alpha lets through.
        const isVeiled = alpha && browser instanceof WebKit;
        const seen = (bytes) =>
          Array.from(bytes ?? [], (byte, i) =>
            isVeiled ? (byte * alpha[Math.floor(i / 3)]) / 255 : byte,
          );
        return !(found.width === width && distance(seen(found.data), seen(data)) <= 2);
      });
      assert.deepEqual(Object.keys(Object.fromEntries(faults)), []);
      assert.ok(bad.every((name) => name in outcome));
    });

    test("a page fetches just the scripts that `npm run size` counts", { timeout }, async () => {
      const { outcome, requests } = await visit(browser, plain, ISOLATED, "in=alone");
      assert.deepEqual(outcome, [17, 0]);
      const dist = "/node_modules/heddle/dist/";
      const counted = scriptsOfPage(join(plain, dist), "index.js").map((path) => dist + path);
      const scripts = requests.filter((path) => path.startsWith(dist) && path.endsWith(".js"));
      assert.deepEqual(
        scripts.filter((path) => !counted.includes(path)),
        [],
      );
    });

    test("a worker finds the binary when the page has no engine", { timeout }, async () => {
      const { outcome, binaries } = await visit(browser, plain, ISOLATED, "in=alone&worker");
      assert.deepEqual([outcome, binaries.length], [[17, 0], 1]);
    });
  });
}

// Its WGSL compiler is not that of Chromium and Node, and lacks parts of the language.
test("WebGPU in Firefox", { timeout: 3 * timeout, skip: !settings.firefox }, async (t) => {
  const firefox = new Firefox(settings.lavapipe);
  t.after(() => firefox.close());
  const { outcome } = await visit(firefox, plain, STRICT, "in=devices");
  assert.ok(outcome.features?.includes("shader-f16"), JSON.stringify(outcome));
  assertClose(outcome.float32.webgpu, outcome.float32.cpu, 1e-5);
  assertClose(outcome.float16.webgpu, outcome.float16.cpu, 2e-3);
});

test("WebKitGTK as it comes isolates a page, but has no threads", {
  timeout,
  skip: !settings.webkit,
}, async (t) => {
  const webkit = new WebKit({ sharesMemory: false });
  t.after(() => webkit.close());
  const { outcome } = await visit(webkit, plain, ISOLATED, "in=page");
  assert.deepEqual(outcome, expectedIn(webkit, onOneThread("this host has no SharedArrayBuffer")));
});

const inChromium = { timeout, skip: !browsers[0].program };

for (const vite of ["vite", "vite7"]) {
  test(`the development server of ${vite}`, inChromium, async (t) => {
    const { createLogger, createServer } = await import(
      pathToFileURL(tool(`${vite}/dist/node/index.js`))
    );
    const customLogger = createLogger("warn");
    const server = await createServer({
      root: await createProject("bundled"),
      customLogger,
      server: { host: "127.0.0.1", port: 0, headers: ISOLATED },
    });
    t.after(() => server.close());
    const [url] = (await server.listen()).resolvedUrls.local;
    for (const place of ["page", "worker"]) {
      assert.deepEqual(await browsers[0].visit(`${url}?in=${place}`), expected());
    }
    assert.equal(customLogger.hasWarned, false);
  });
}

test("a build by Vite 7, of an application with no worker of its own", inChromium, async () => {
  const project = await createProject("bundled");
  const page = `import { check, report } from "../check.js";
    import { modules } from "../modules.js";
    report(check(modules, "/model.onnx"));`;
  writeFileSync(join(project, "src/index.js"), page);
  await run(project, process.execPath, [tool("vite7/bin/vite.js"), "build"]);
  const { outcome } = await visit(browsers[0], join(project, "dist"), ISOLATED, "");
  assert.deepEqual(outcome, expected());
});
