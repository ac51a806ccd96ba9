// A model's external data lies in its folder, or under its URL, and nowhere else.

import assert from "node:assert/strict";
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { loadOnnx, Session } from "heddle";
import { failure } from "../support/helpers.mjs";
import { externalTensor, model } from "../support/protos.mjs";
import { serve } from "../support/server.mjs";

const root = mkdtempSync(join(tmpdir(), "heddle-"));
const server = await serve({ "/": root });
const elsewhere = await serve({ "/": root });
after(() => {
  server.close();
  elsewhere.close();
  rmSync(root, { recursive: true });
});

function write(name, contents) {
  const path = join(root, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, contents);
  return path;
}

const secret = write("secret.bin", Float32Array.of(6, 6));
write("model/data/weights.bin", Float32Array.of(1, 2, 3, 4));

const modelOf = (entries) =>
  model({ initializers: externalTensor("w", [2], entries), outputs: ["w"] });

/** The places from which a model with this external tensor can be loaded. */
function sourcesOf(entries) {
  const path = write("model/model.onnx", modelOf(entries));
  return [path, pathToFileURL(path), `${server.url}/model/model.onnx`];
}

async function weightsOf(source, options) {
  const session = await Session.create(source, options);
  try {
    return (await session.run({})).w.toArray();
  } finally {
    session.dispose();
  }
}

test("a location that leaves the folder is refused before anything is opened", async () => {
  const bytes = (text) => Buffer.from(text, "latin1");
  for (const location of [
    "../secret.bin",
    "data/../../secret.bin",
    "./../secret.bin",
    "..\\secret.bin",
    ".. /secret.bin",
    ".\t./secret.bin",
    "..\0/secret.bin",
    // Overlong and broken UTF-8, which a lenient decoder reads as "../secret.bin".
    bytes("\xc0\xae\xc0\xae/secret.bin"),
    bytes("..\xe0\x80\xafsecret.bin"),
    bytes("\xc0\x2e\xc0\x2e/secret.bin"),
    // Half a surrogate pair, which no URL can hold.
    bytes("\xed\xa0\x80"),
    secret,
    "\\secret.bin",
    "C:\\secret.bin",
    "C:secret.bin",
    pathToFileURL(secret).href,
    `${elsewhere.url}/secret.bin`,
    `${elsewhere.url.replace("http:", "")}/secret.bin`,
    `${elsewhere.url.replace("http://", "\\\\")}\\secret.bin`,
    "data:,12345678",
    ".",
    "",
  ]) {
    for (const source of sourcesOf({ location })) {
      await assert.rejects(loadOnnx(source), failure("invalid-model", /model's folder/), location);
    }
  }
  assert.deepEqual([...new Set(server.requests), ...elsewhere.requests], ["/model/model.onnx"]);
});

test("percent signs are part of a file's name", async () => {
  for (const location of ["%2e%2e/secret.bin", ".%2E/secret.bin", "..%2fsecret.bin", "..%5cs"]) {
    const sources = sourcesOf({ location });
    for (const source of sources) await assert.rejects(loadOnnx(source), failure("load-failed"));
    write(`model/${location}`, Float32Array.of(1, 2));
    for (const source of sources) assert.deepEqual(await weightsOf(source), [1, 2]);
  }
  assert.ok(server.requests.every((path) => path.startsWith("/model/")));
});

test("a name may have folders, either kind of slash, dots and any alphabet", async () => {
  write("model/..é織🧵..bin", Float32Array.of(1, 2));
  for (const location of ["./data//weights.bin", "data\\weights.bin", "..é織🧵..bin"]) {
    for (const source of sourcesOf({ location })) assert.deepEqual(await weightsOf(source), [1, 2]);
  }
});

test("a model in the Hugging Face cache, whose files are links, loads", async () => {
  write("hub/blobs/0a1b", modelOf({ location: "model.onnx_data" }));
  write("hub/blobs/2c3d", Float32Array.of(7, 8));
  const snapshot = join(root, "hub/snapshots/4e5f");
  mkdirSync(snapshot, { recursive: true });
  symlinkSync("../../blobs/0a1b", join(snapshot, "model.onnx"));
  symlinkSync("../../blobs/2c3d", join(snapshot, "model.onnx_data"));
  for (const worker of [false, true])
    assert.deepEqual(await weightsOf(join(snapshot, "model.onnx"), { worker }), [7, 8]);
});

test("an offset and a length have to lie within the file, and to fit the tensor", async () => {
  const location = "data/weights.bin";
  for (const source of sourcesOf({ location, offset: "8", length: "8" }))
    assert.deepEqual(await weightsOf(source), [3, 4]);
  for (const [range, mention] of [
    [{ offset: "9" }, /offset 9 .* has 16 bytes/],
    [{ offset: `${2 ** 32}` }, /offset 4294967296 /],
    [{ offset: "18446744073709551612" }, /has 16 bytes/],
    [{ offset: "18446744073709551616" }, /offset or length/],
    [{ offset: "-8" }, /"-8"/],
    [{ offset: "8.0" }, /"8.0"/],
    [{ length: "4" }, /has 4 bytes .* needs 8/],
    [{ length: `${2 ** 32 + 8}` }, /has 4294967304 bytes/],
  ]) {
    for (const source of sourcesOf({ location, ...range }))
      await assert.rejects(loadOnnx(source), failure("invalid-model", mention));
  }
});
