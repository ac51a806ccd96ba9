import assert from "node:assert/strict";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { gzipSync } from "node:zlib";
import { GraphBuilder, init, loadOnnx, Session, shutdown, tensor } from "heddle";
import { failure, initOptions, python } from "../support/helpers.mjs";
import { serve } from "../support/server.mjs";

const folder = mkdtempSync(join(tmpdir(), "heddle-"));
python(fileURLToPath(new URL("../support/write_models.py", import.meta.url)), folder);
const path = (name) => join(folder, `${name}.onnx`);
const plain = readFileSync(path("plain"));
const weights = new Float32Array([10, 20]);
const PAGE = "\n<!DOCTYPE html><title>App</title>";
const POINTER = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n";

let onSilence;
const server = await serve({
  "/models/%252e%252e/a%23b%3F.bin": Buffer.from(weights.buffer),
  "/models/": folder,
  "/dist/": fileURLToPath(new URL(".", import.meta.resolve("heddle"))),
  "/page.onnx": PAGE,
  "/page.wasm": PAGE,
  "/silent.wasm": () => onSilence(),
  "/stalls.onnx": (response) => response.write(plain.subarray(0, 9)),
});
const url = (name) => `${server.url}/models/${name}.onnx`;
after(() => {
  server.close();
  rmSync(folder, { recursive: true });
});

async function assertWorks(source, options) {
  const session = await Session.create(source, options);
  assert.deepEqual(session.runSync({ x: tensor([[1, 2]]) }).y.toArray(), [[11, 22]]);
}

test("every kind of source loads", async () => {
  const shared = new Uint8Array(new SharedArrayBuffer(plain.length + 3), 3);
  shared.set(plain);
  const trickle = new Blob(Array.from(plain, (byte) => Uint8Array.of(byte)));
  for (const source of [
    path("plain"),
    pathToFileURL(path("plain")),
    plain,
    Uint8Array.from(plain).buffer,
    shared,
    trickle,
    new Response(plain),
    url("plain"),
    new URL(url("plain")),
    new Request(url("plain")),
    fetch(url("plain")),
  ]) {
    await assertWorks(source);
  }
  await assert.rejects(loadOnnx(42), failure("invalid-argument", /42/));
});

test("loading frees no chunk that the program can still read", async () => {
  const own = Uint8Array.from(plain);
  await assertWorks(new Response(ReadableStream.from([own])));
  assert.deepEqual(own, Uint8Array.from(plain));

  const blob = new Blob([plain]);
  for (const response of [await fetch(url("plain")), new Response(blob)]) {
    const [earlier, later] = [response.clone(), response.clone()];
    for (const source of [earlier, response, later, blob]) await assertWorks(source);
  }
});

test("external data is found beside the model, or given by name", async () => {
  for (const name of ["external", "odd-name"]) {
    for (const source of [path(name), url(name), await fetch(url(name))]) await assertWorks(source);
  }
  const bytes = readFileSync(path("external"));
  for (const name of ["weights.bin", "./weights.bin"])
    await assertWorks(bytes, { externalData: { [name]: weights } });
  await assert.rejects(loadOnnx(bytes), failure("load-failed", /weights\.bin/, /externalData/));
  for (const locate of [path, url]) {
    await assert.rejects(loadOnnx(locate("absent")), failure("load-failed", /absent\.bin/));
    await assert.rejects(
      loadOnnx(locate("climbs")),
      failure("invalid-model", /\.\.\/weights\.bin/),
    );
  }
  assert.ok(server.requests.every((request) => request.startsWith("/models/")));
});

test("what is no model says what it is", async () => {
  await assert.rejects(
    loadOnnx(`${server.url}/page.onnx`),
    failure("load-failed", /page\.onnx/, /HTML/),
  );
  await assert.rejects(loadOnnx(Buffer.from(POINTER)), failure("load-failed", /Git LFS/));
  const externalData = { "weights.bin": Buffer.from(POINTER) };
  await assert.rejects(
    loadOnnx(path("external"), { externalData }),
    failure("load-failed", /weights\.bin/, /Git LFS/),
  );
  await assert.rejects(loadOnnx(url("nowhere")), failure("load-failed", /nowhere\.onnx/, /404/));
  await assert.rejects(loadOnnx(path("nowhere")), failure("load-failed", /nowhere\.onnx/));
  await assert.rejects(loadOnnx(folder), failure("load-failed"));
  for (const length of [0, 40])
    await assert.rejects(loadOnnx(plain.subarray(0, length)), failure("invalid-model"));
});

test("a file of another format is named, with what to do", async () => {
  const written = (code) => {
    const script = `import gzip, io, pickle, sys, zipfile
file = io.BytesIO()
def archive(name):
    with zipfile.ZipFile(file, "w") as z: z.writestr(name, "contents")
${code}
print(file.getvalue().hex())`;
    return Buffer.from(python("-c", script).trim(), "hex");
  };
  for (const [file, ...mentions] of [
    [Buffer.from("\x14\0\0\0ORTM\0\0\0\0"), /\.ort format/, /\.onnx file/],
    [gzipSync(plain), /gzip/, /decompress/],
    [written(`archive("model.onnx")`), /zip archive/, /extract/],
    [written(`archive("model/data.pkl")`), /PyTorch/, /torch\.onnx\.export/],
    [written("pickle.dump({}, file, protocol=2)"), /pickle/, /torch\.onnx\.export/],
    [written("pickle.dump({}, file, protocol=5)"), /pickle/],
    [Buffer.from("\x1c\0\0\0TFL3\0\0\0\0"), /TensorFlow Lite/],
    [Buffer.from("GGUF\x03\0\0\0"), /GGUF/],
    [Buffer.from('\x08\0\0\0\0\0\0\0{"w":{}}'), /safetensors/],
  ]) {
    await assert.rejects(loadOnnx(file), failure("invalid-model", ...mentions));
  }
  const inWorker = Session.create(gzipSync(plain), { worker: true });
  await assert.rejects(inWorker, failure("invalid-model", /gzip/));
  // A producer's name can put the signature of a .ort file in its place.
  await assertWorks(Buffer.concat([Buffer.from("\x08\x08\x12\x09ORTModule"), plain]));
});

test("a cycle names a node on it, and unsupported operators are listed together", async () => {
  await assert.rejects(
    loadOnnx(path("cycle")),
    failure("invalid-model", /cycle\.onnx/, /chicken|egg/),
  );
  await assert.rejects(Session.create(path("unsupported")), failure("unsupported", /Warp/, /Weft/));
});

test("dims fixes a named dimension", async () => {
  const session = await Session.create(plain, { dims: { batch: 3 } });
  assert.deepEqual(
    [session.inputs[0].shape, session.outputs[0].shape],
    [
      [3, 2],
      [3, 2],
    ],
  );
  await assert.rejects(
    loadOnnx(plain, { dims: { bacth: 3 } }),
    failure("invalid-argument", /bacth/),
  );
  await assert.rejects(
    loadOnnx(plain, { dims: { batch: -1 } }),
    failure("invalid-argument", /batch/),
  );
});

test("progress counts every file, and a signal stops a download", async () => {
  const reports = [];
  await loadOnnx(url("external"), { onProgress: (progress) => reports.push(progress) });
  const size = readFileSync(path("external")).length + weights.byteLength;
  assert.deepEqual(reports.at(-1), { loaded: size, total: size });

  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: () => controller.abort("enough") };
  await assert.rejects(
    loadOnnx(`${server.url}/stalls.onnx`, options),
    (reason) => reason === "enough",
  );
  await assert.rejects(
    loadOnnx(plain, { onProgress: () => JSON.parse("") }),
    failure("callback-failed"),
  );
});

test("init reports the build, and the options that had no effect", async () => {
  const { simd, threads, notes } = await init({ threads: 9, wasm: "late.wasm" });
  assert.equal(simd, process.env.HEDDLE_SIMD ?? simd);
  assert.equal(threads, Math.min(availableParallelism(), 8));
  assert.match(notes.join("\n"), /threads came too late.*\n.*wasm came too late/);
  await assert.rejects(init({ simd: "avx" }), failure("invalid-argument", /"avx"/));
});

test("a wasm option that gives no binary says so, and a later one is tried afresh", async () => {
  await shutdown();
  const start = (wasm) => init({ ...initOptions, threads: 1, wasm });
  await assert.rejects(
    start(`${server.url}/page.wasm`),
    failure("load-failed", /page\.wasm/, /HTML/),
  );
  await assert.rejects(start(Buffer.from(POINTER)), failure("load-failed", /Git LFS/));
  await assert.rejects(start(plain), failure("load-failed"));
  const { simd } = await start((name) => `${server.url}/dist/${name}`);
  assert.equal(server.requests.at(-1), `/dist/heddle-${simd}.wasm`);
  await assertWorks(plain);
});

test("shutdown ends a download that has stalled", async () => {
  const ended = failure("disposed", /shutdown/);
  for (const worker of [false, true]) {
    await init(initOptions);
    const options = { worker, onProgress: () => void shutdown() };
    await assert.rejects(Session.create(`${server.url}/stalls.onnx`, options), ended);
  }

  // The server answers this one with nothing at all, and it is the engine's own binary.
  await shutdown();
  const stopped = new Promise((resolve) => {
    onSilence = () => resolve(shutdown());
  });
  await assert.rejects(init({ ...initOptions, wasm: `${server.url}/silent.wasm` }), ended);
  await stopped;
  await init(initOptions);
  await assertWorks(url("plain"));
});

test("progress has a total for a compressed body, whose encoding another origin hides", async () => {
  await init(initOptions);
  const b = new GraphBuilder();
  const file = await b.build({ y: b.neg(tensor(new Float32Array(10_000))) }).toOnnx();
  const inPieces = (bytes, headers) => {
    const pieces = [];
    for (let at = 0; at < bytes.length; at += 1000) pieces.push(bytes.subarray(at, at + 1000));
    const pull = (stream) => (pieces.length > 0 ? stream.enqueue(pieces.shift()) : stream.close());
    return new Response(new ReadableStream({ pull }), { headers });
  };
  const hidden = (bytes) => ({ "content-length": gzipSync(bytes).length });
  const progressOf = async (source, options) => {
    const reports = [];
    await loadOnnx(source, { ...options, onProgress: (progress) => reports.push(progress) });
    return reports;
  };

  for (const headers of [hidden(file), { ...hidden(file), "content-encoding": "gzip" }]) {
    const reports = await progressOf(inPieces(file, headers));
    assert.deepEqual(reports[0], { loaded: 1000, total: file.length });
    assert.deepEqual(reports.at(-1), { loaded: file.length, total: file.length });
    assert.ok(reports.every(({ total }) => total === file.length));
  }

  // Nothing tells the size of external data, so its total follows what has arrived.
  const data = new Uint8Array(5000);
  const externalData = { "weights.bin": inPieces(data, hidden(data)) };
  const [model, ...reports] = await progressOf(path("external"), { externalData });
  assert.deepEqual(reports.pop(), { loaded: model.total + 5000, total: model.total + 5000 });
  assert.ok(reports.length > 0 && reports.every(({ loaded, total }) => loaded < total));
});
