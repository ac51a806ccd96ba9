// External data of a model whose URL redirects. Each folder has a weight of its own, so the result
// tells which file was read.

import assert from "node:assert/strict";
import { after, beforeEach, test } from "node:test";
import { init, loadOnnx, Session, tensor } from "heddle";
import { failure, initOptions } from "../support/helpers.mjs";
import { MODEL as model, serveHub, weightsOf } from "../support/hub.mjs";
import { serve } from "../support/server.mjs";

await init(initOptions);

const FOLDERS = [
  "/mill/loom/resolve/main/onnx",
  "/mill/loom/resolve/main/tuned",
  "/mill/reed/resolve/main",
  "/small/loom/resolve/main/onnx",
  "/private/loom/resolve/main",
];
const files = FOLDERS.flatMap((each, i) => [
  [`${each}/model.onnx`, model],
  [`${each}/weights.bin`, weightsOf(i)],
]);
const hub = await serveHub(Object.fromEntries(files), {
  "/bridge/millloom/weights.bin": weightsOf(-1),
});
const [loom, tuned, reed, small, gated] = FOLDERS.map((each) => `${hub.url}${each}/model.onnx`);

const redirect = (location) => (response) => response.writeHead(302, { location }).end();
const site = await serve({
  "/latest.onnx": redirect("/v2/model.onnx"),
  "/v2/model.onnx": model,
  "/v2/weights.bin": weightsOf(7),
  "/app/model.onnx": redirect("/blobs/1"),
  "/app/weights.bin": weightsOf(8),
  "/blobs/1": model,
  "/blobs/weights.bin": weightsOf(-1),
  "/silent.onnx": () => {},
  "/broken.onnx": (response) => response.destroy(),
});
after(() => {
  hub.close();
  site.close();
});
beforeEach(() => performance.clearResourceTimings());

async function weightIn(source, options) {
  const session = await Session.create(source, options);
  const { y } = await session.run({ x: tensor([0]) });
  session.dispose();
  return y.data[0];
}

const download = async (url) => (await fetch(url)).arrayBuffer();
const UNKNOWN = failure("load-failed", /weights\.bin/, /redirected/, /URL or a Request/);

for (const [kind, sourceOf] of Object.entries({
  URL: async (url) => [url],
  Request: async (url) => [new Request(url)],
  Response: async (url) => [await fetch(url)],
  "promise of a Response": async (url) => [fetch(url)],
})) {
  test(`a ${kind} finds the data in the hub's folder`, async () => {
    assert.equal(await weightIn(...(await sourceOf(loom))), 0);
    assert.equal(await weightIn(...(await sourceOf(reed))), 2);
    assert.equal(await weightIn(...(await sourceOf(small))), 3);
    assert.equal(await weightIn(...(await sourceOf(`${site.url}/app/model.onnx`))), 8);
    assert.equal(await weightIn(...(await sourceOf(`${loom}?download=true`)), { worker: true }), 0);
  });
}

test("a Response that ends at a named file finds the data beside that", async () => {
  assert.equal(await weightIn(await fetch(`${site.url}/latest.onnx`)), 7);
});

test("a Request's headers go with the requests for its data", async () => {
  const headers = { authorization: "Bearer token" };
  assert.equal(await weightIn(new Request(gated, { headers })), 4);
  await assert.rejects(loadOnnx(await fetch(gated, { headers })), UNKNOWN);
});

test("a Response that may have come from either of two folders is refused", async () => {
  await download(loom);
  await assert.rejects(loadOnnx(await fetch(tuned)), UNKNOWN);
  assert.equal(await weightIn(tuned), 1);
  const externalData = { "weights.bin": fetch(tuned.replace("model.onnx", "weights.bin")) };
  assert.equal(await weightIn(await fetch(tuned), { externalData }), 1);
});

test("a Response is refused if the host's list of requests was full", async (t) => {
  performance.setResourceTimingBufferSize(1);
  t.after(() => performance.setResourceTimingBufferSize(250));
  await download(loom);
  await assert.rejects(loadOnnx(await fetch(tuned)), UNKNOWN);
});

test("a promise that fails is a failed load", async () => {
  const broken = () => fetch(`${site.url}/broken.onnx`);
  await assert.rejects(loadOnnx(broken()), failure("load-failed", /the model/));
  await assert.rejects(Session.create(broken(), { worker: true }), failure("load-failed"));
  const externalData = { "weights.bin": Promise.reject(new Error("offline")) };
  await assert.rejects(loadOnnx(loom, { externalData }), failure("load-failed", /offline/));
});

test("a signal ends the wait for a promise, and a Request's signal ends its download", async () => {
  const controller = new AbortController();
  const { signal } = controller;
  const request = new Request(`${site.url}/silent.onnx`, { signal });
  const loads = [loadOnnx(new Promise(() => {}), { signal }), loadOnnx(request)];
  controller.abort(new Error("enough"));
  await Promise.all(loads.map((load) => assert.rejects(load, /enough/)));
});
