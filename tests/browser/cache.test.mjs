// The `cache` option: what is kept, what is not, and that a second visit needs no server.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileOf } from "../node/generate/models.mjs";
import { MODEL, serveHub, weightsOf } from "../node/support/hub.mjs";
import { site, withPage } from "./support.mjs";

/** Several pieces long, of which the model reads the first number. */
const padded = (number) => Buffer.concat([weightsOf(number), Buffer.alloc(2.5 * 2 ** 20 + 1, 7)]);

/** Runs in the page: gives what the model adds to 1, or the code of the error. */
async function runModel([url, options, init]) {
  const { Session, tensor } = await import("/heddle/index.js");
  try {
    const session = await Session.create(init ? new Request(url, init) : url, options);
    const { y } = await session.run({ x: tensor([1]) });
    session.dispose();
    return y.data[0];
  } catch ({ code }) {
    return code;
  }
}

const run = (page, url, options = { cache: true }, init = undefined) =>
  page.evaluate(runModel, [url, options, init]);

/** The paths of the files that a cache holds, without their manifests. */
const keptIn = (page, name = "heddle") =>
  page.evaluate(async (name) => {
    const requests = await (await caches.open(name)).keys();
    const urls = requests.map(({ url }) => new URL(url));
    return urls.flatMap(({ pathname, search }) => (search ? [] : pathname)).sort();
  }, name);

/** A page whose server has the model, and `files`, which a test may change. */
function withFiles(use) {
  const files = { "/model.onnx": MODEL, "/weights.bin": padded(2), ...site() };
  return withPage(files, (page, { requests }) => {
    const downloads = () => requests.splice(0).filter((path) => /\.(onnx|bin)$/.test(path));
    return use(page, files, downloads);
  });
}

test("a second visit works with the hub gone, however the model is loaded", async (t) => {
  const folder = "/mill/loom/resolve/main";
  const hub = await serveHub({
    [`${folder}/model.onnx`]: MODEL,
    [`${folder}/weights.bin`]: padded(2),
    [`${folder}/other.bin`]: weightsOf(5),
    [`${folder}/decoder.onnx`]: fileOf("t5"),
    [`${folder}/encoder.onnx`]: fileOf("t5-encoder"),
  });
  t.after(hub.close);
  const base = hub.url + folder;
  const url = `${base}/model.onnx`;

  async function visit(page) {
    const externalData = { "weights.bin": `${base}/other.bin` };
    assert.equal(await run(page, url), 3);
    assert.equal(await run(page, url, { cache: "worker", worker: true }), 3);
    assert.equal(await run(page, url, { cache: "gpu", device: "webgpu" }), 3);
    assert.equal(await run(page, url, { cache: "named", externalData }), 6);
    return page.evaluate(async (base) => {
      const { loadOnnx } = await import("/heddle/index.js");
      const { Decoder } = await import("/heddle/generate/index.js");
      for (const worker of [false, true]) {
        const options = { encoder: `${base}/encoder.onnx`, cache: `decoder ${worker}`, worker };
        (await Decoder.create(`${base}/decoder.onnx`, options)).dispose();
      }
      const reports = [];
      await loadOnnx(`${base}/model.onnx`, { cache: "graph", onProgress: (p) => reports.push(p) });
      return reports;
    }, base);
  }

  await withPage(site(), async (page) => {
    const first = await visit(page);
    assert.deepEqual(await keptIn(page), [`${folder}/model.onnx`, `${folder}/weights.bin`]);
    hub.close();
    await page.reload();
    const total = MODEL.length + padded(2).length;
    for (const reports of [first, await visit(page)]) {
      assert.deepEqual(reports.at(-1), { loaded: total, total });
      assert.ok(reports.some((each) => each.total === total && each.loaded < total));
    }
    assert.equal(await run(page, url, {}), "load-failed");
  });
});

test("a damaged entry is downloaded again, and replaced", () =>
  withFiles(async (page, _, downloads) => {
    await run(page, "model.onnx");
    for (const path of ["/model.onnx", "/weights.bin"]) {
      for (const damage of ["truncated", "extended", "one bit", "foreign", "no body"]) {
        await page.evaluate(
          async ([path, damage]) => {
            const cache = await caches.open("heddle");
            const entry = await cache.match(path);
            const bytes = new Uint8Array(await entry.arrayBuffer());
            const body = {
              truncated: bytes.slice(0, -1),
              extended: new Blob([bytes, new Uint8Array(1)]),
              "one bit": bytes.with(-1, bytes.at(-1) ^ 128),
              foreign: "garbage",
            }[damage];
            await cache.put(path, new Response(body, damage === "foreign" ? {} : entry));
          },
          [path, damage],
        );
        downloads();
        assert.deepEqual([await run(page, "model.onnx"), await run(page, "model.onnx")], [3, 3]);
        const expected = damage === "foreign" ? ["/model.onnx", "/weights.bin"] : [path];
        assert.deepEqual(downloads(), expected, damage);
      }
    }
  }));

test("a failed download is not kept, nor are files that make no model", () =>
  withFiles(async (page, files) => {
    const cutOff = (response) => {
      response.writeHead(200, { "content-length": 99 });
      response.write(MODEL.subarray(0, 9), () => response.destroy());
    };
    const answers = [
      [cutOff, "load-failed"],
      [(response) => response.writeHead(503).end(MODEL), "load-failed"],
      ["<!doctype html>Sign in", "load-failed"],
      [MODEL.subarray(0, 20), "invalid-model"],
    ];
    for (const worker of [false, true]) {
      for (const [answer, code] of answers) {
        files["/model.onnx"] = answer;
        assert.equal(await run(page, "model.onnx", { cache: true, worker }), code);
        assert.deepEqual(await keptIn(page), []);
      }
      Object.assign(files, { "/model.onnx": MODEL, "/weights.bin": "x" });
      assert.equal(await run(page, "model.onnx", { cache: true, worker }), "invalid-model");
      assert.deepEqual(await keptIn(page), []);
    }
  }));

test("an abort keeps no part of a file, and loses no file that was kept", () =>
  withFiles(async (page) => {
    const abortInWeights = () =>
      page.evaluate(async (modelBytes) => {
        const { loadOnnx } = await import("/heddle/index.js");
        const controller = new AbortController();
        const onProgress = ({ loaded }) => loaded > modelBytes && controller.abort();
        const options = { cache: true, onProgress, signal: controller.signal };
        return loadOnnx("model.onnx", options).catch(({ name }) => name);
      }, MODEL.length);
    assert.equal(await abortInWeights(), "AbortError");
    assert.deepEqual(await keptIn(page), ["/model.onnx"]);
    await run(page, "model.onnx");
    assert.equal(await abortInWeights(), "AbortError");
    assert.deepEqual(await keptIn(page), ["/model.onnx", "/weights.bin"]);
  }));

test("a kept model changes when it is reloaded, or its cache deleted", () =>
  withFiles(async (page, files) => {
    await run(page, "model.onnx");
    files["/weights.bin"] = weightsOf(5);
    assert.equal(await run(page, "model.onnx"), 3);
    assert.equal(await run(page, "model.onnx", { cache: true }, { cache: "reload" }), 6);
    files["/weights.bin"] = weightsOf(8);
    assert.equal(await run(page, "model.onnx"), 6);
    await page.evaluate(() => caches.delete("heddle"));
    assert.equal(await run(page, "model.onnx"), 9);
  }));

/** The model with a doc string, which stands for a later version of its graph. */
const NEXT_MODEL = Buffer.concat([MODEL, Buffer.from("\x32\x02v2")]);

const drop = (page, path) =>
  page.evaluate(async (path) => (await caches.open("heddle")).delete(path), path);

const truncate = (page, path) =>
  page.evaluate(async (path) => {
    const cache = await caches.open("heddle");
    await cache.put(path, new Response("x", await cache.match(path)));
  }, path);

test("files of two versions of a model are never put together", () =>
  withFiles(async (page, files, downloads) => {
    const failedReload = async () => {
      const weights = files["/weights.bin"];
      files["/weights.bin"] = (response) => response.writeHead(503).end();
      assert.equal(await run(page, "model.onnx", undefined, { cache: "reload" }), "load-failed");
      files["/weights.bin"] = weights;
    };
    const mishaps = {
      "no graph": () => drop(page, "/model.onnx"),
      "no weights": () => drop(page, "/weights.bin"),
      "a damaged graph": () => truncate(page, "/model.onnx"),
      "half a reload": failedReload,
      async "damaged weights"() {
        await truncate(page, "/weights.bin");
        assert.equal(await run(page, "model.onnx"), "load-failed");
      },
    };
    for (const [name, mishap] of Object.entries(mishaps)) {
      await page.evaluate(() => caches.delete("heddle"));
      Object.assign(files, { "/model.onnx": MODEL, "/weights.bin": weightsOf(2) });
      assert.equal(await run(page, "model.onnx"), 3);
      Object.assign(files, { "/model.onnx": NEXT_MODEL, "/weights.bin": weightsOf(5) });
      await mishap();
      downloads();
      assert.deepEqual(
        [await run(page, "model.onnx"), await run(page, "model.onnx")],
        [6, 6],
        name,
      );
      assert.deepEqual(downloads(), ["/model.onnx", "/weights.bin"], name);
    }
  }));

test("models that load at the same time, and share their weights, are all kept", () =>
  withFiles(async (page, files, downloads) => {
    files["/other.onnx"] = NEXT_MODEL;
    const urls = ["model.onnx", "model.onnx", "other.onnx"];
    const runAll = () => Promise.all(urls.map((url) => run(page, url)));
    assert.deepEqual(await runAll(), [3, 3, 3]);
    downloads();
    assert.deepEqual(await runAll(), [3, 3, 3]);
    assert.deepEqual(downloads(), []);
  }));

test("the load goes on where there is no room, or no Cache API", () =>
  withFiles(async (page) => {
    const devTools = await page.context().newCDPSession(page);
    const { origin } = new URL(page.url());
    await devTools.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 2 ** 20 });
    assert.equal(await run(page, "model.onnx"), 3);
    assert.deepEqual(await keptIn(page), ["/model.onnx"]);
    await page.evaluate(() => delete globalThis.caches);
    assert.equal(await run(page, "model.onnx"), 3);
    assert.equal(await run(page, "model.onnx", { cache: 1 }), "invalid-argument");
  }));
