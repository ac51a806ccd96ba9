// What real models lose when `heddle quantize` shrinks them, beside ONNX Runtime's quantisers, on
// feeds that calibration did not see. `npm run test:models -- quantizing` supplies the settings.
// Times are reported, and never asserted.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";

const { entry, modelsFolder, python } = JSON.parse(process.env.HEDDLE_MODEL_TESTS);
const { Session, tensor } = await import(pathToFileURL(entry).href);

const mean = (numbers) => numbers.reduce((sum, each) => sum + each) / numbers.length;
const text = (file, args) => execFileSync(file, args, { encoding: "utf8", maxBuffer: 2 ** 28 });
const heddle = (...args) => text(process.execPath, [join(dirname(entry), "cli/main.js"), ...args]);

/** A model's float file, a folder of feeds and of ONNX Runtime's results, and what works on them. */
function bench(t, name) {
  const folder = mkdtempSync(join(tmpdir(), "heddle-quantized-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const script = join(import.meta.dirname, "judge_quantized.py");
  const judge = (command, ...files) =>
    text(python, ["-B", script, command, name, modelsFolder, folder, ...files]);
  judge("prepare");
  const original = join(modelsFolder, name, "model.onnx");
  return {
    original,
    inFolder: (file) => join(folder, file),

    shrink(to, { calibrated = false } = {}) {
      const file = join(folder, `${to}${calibrated ? "-calibrated" : ""}.onnx`);
      const calibration = calibrated ? ["--calibration", join(folder, "calibration")] : [];
      const start = performance.now();
      heddle("quantize", original, "--to", to, "-o", file, ...calibration);
      t.diagnostic(`${file} took ${((performance.now() - start) / 1000).toFixed(1)} s`);
      return file;
    },

    /** Each file's size, RMS error and KL divergence in ONNX Runtime. */
    measure: (...files) =>
      JSON.parse(judge("compare", ...files)).map(({ error, divergences }, i) => {
        const result = { bytes: statSync(files[i]).size, error, divergence: mean(divergences) };
        t.diagnostic(`${files[i]}: ${JSON.stringify({ ...result, divergences })}`);
        return result;
      }),

    /** The RMS of Heddle's difference from ONNX Runtime on a file that was measured, over its own. */
    disagreement(file, output) {
      const feeds = join(folder, "held-out/00.npz");
      heddle("run", file, "-i", feeds, "--fetch", output, "-o", `${file}.heddle.npy`);
      const [actual, expected] = [`${file}.heddle.npy`, `${file}.npy`].map((path) => {
        const bytes = readFileSync(path);
        return new Float32Array(new Uint8Array(bytes.subarray(10 + bytes.readUInt16LE(8))).buffer);
      });
      const squares = (of) => expected.reduce((sum, value, i) => sum + of(value, i) ** 2, 0);
      const share = Math.sqrt(squares((value, i) => actual[i] - value) / squares((value) => value));
      t.diagnostic(`${file}: Heddle is ${share} from ONNX Runtime`);
      return share;
    },
  };
}

/** Reports the best time of each file, from alternating runs. */
async function race(t, files, feeds) {
  const sessions = await Promise.all(files.map((file) => Session.create(file)));
  const best = files.map(() => Infinity);
  for (let round = 0; round < 30; round++) {
    for (const [i, session] of sessions.entries()) {
      const start = performance.now();
      session.runSync(feeds);
      best[i] = Math.min(best[i], performance.now() - start);
    }
  }
  for (const session of sessions) session.dispose();
  for (const [i, file] of files.entries()) t.diagnostic(`${file}: ${best[i].toFixed(1)} ms a run`);
}

test("SmolLM2 in int4 is small, and nearer to the float model than ONNX Runtime's", (t) => {
  const { shrink, measure, disagreement, inFolder } = bench(t, "smollm2_fp32_genai");
  const files = [shrink("int4"), shrink("int4", { calibrated: true }), shrink("int8")];
  const [plain, calibrated, bytes, peer] = measure(...files, inFolder("peer.onnx"));
  assert.ok(calibrated.bytes <= 110e6);
  assert.ok(plain.divergence <= 0.85 * peer.divergence);
  assert.ok(calibrated.divergence <= 0.6 * peer.divergence);
  assert.ok(disagreement(files[1], "logits") < 1e-3);
  assert.ok(bytes.divergence < 0.1 * peer.divergence);
  assert.ok(disagreement(files[2], "logits") < 2 * bytes.error);
});

// Where activations are rounded, a difference in the last bit moves some of them by a step, and
// later layers amplify that. Two engines then differ, by about as much as the rounding costs.

test("MiniLM in int8 has half the error of the hub's, at much the same size", async (t) => {
  const { shrink, measure, disagreement } = bench(t, "minilm");
  const files = [shrink("int8"), shrink("int8", { calibrated: true }), shrink("float16")];
  const hub = join(modelsFolder, "minilm_int8/model.onnx");
  const [plain, calibrated, halves, peer] = measure(...files, hub);
  assert.ok(plain.error <= 0.5 * peer.error);
  assert.ok(calibrated.error <= 0.5 * peer.error);
  assert.ok(Math.max(plain.bytes, calibrated.bytes) <= 1.15 * peer.bytes);
  assert.ok(halves.error < 2e-3);
  assert.ok(disagreement(files[0], "last_hidden_state") < plain.error);
  assert.ok(disagreement(files[2], "last_hidden_state") < 1e-4);
  const row = (of) => tensor(Array.from({ length: 128 }, of), [1, 128], "int64");
  await race(t, [...files, hub], {
    input_ids: row((_, i) => 1000 + 37 * i),
    attention_mask: row(() => 1),
    token_type_ids: row(() => 0),
  });
});

test("ResNet-18 in static int8 has no more error than quantize_static gives", async (t) => {
  const { original, shrink, measure, disagreement, inFolder } = bench(t, "resnet18");
  const files = [shrink("int8", { calibrated: true }), shrink("int8")];
  const peers = ["peer.onnx", "peer-by-channel.onnx"].map(inFolder);
  const [ours, , ...theirs] = measure(...files, ...peers);
  for (const peer of theirs) assert.ok(ours.error <= peer.error);
  assert.ok(disagreement(files[0], "logits") < ours.error);
  const pixels = Float32Array.from({ length: 3 * 224 * 224 }, (_, i) => Math.sin(i));
  await race(t, [...files, original], { pixel_values: tensor(pixels, [1, 3, 224, 224]) });
});
