// Training on the packed package: against PyTorch step by step, on real digits, and on a real model.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, describe, test } from "node:test";
import { fileURLToPath, pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { compareOutputs, mapValues, parseRecording } from "./compare.mjs";
import { casesOf } from "./training/cases.mjs";

const { entry, modelsFolder, python, mnist } = JSON.parse(process.env.HEDDLE_MODEL_TESTS);
const heddle = await import(pathToFileURL(entry));
const nn = await import(new URL("nn/node.js", pathToFileURL(entry)));
const { freeze, loadOnnx, manualSeed, tensor } = heddle;

const folder = mkdtempSync(join(tmpdir(), "heddle-training-"));
after(() => rmSync(folder, { recursive: true }));

function runPython(script, ...args) {
  const path = fileURLToPath(new URL(`training/${script}`, import.meta.url));
  return execFileSync(python, ["-B", "-W", "ignore", path, ...args], {
    cwd: folder,
    maxBuffer: 2 ** 26,
  });
}

/** The tensors of a safetensors file, by name. */
function tensorsIn(file) {
  const bytes = Buffer.from(file);
  const start = 8 + bytes.readUint32LE();
  return mapValues(JSON.parse(bytes.subarray(8, start)), ({ dtype, shape, data_offsets }) => {
    const { buffer } = Uint8Array.from(bytes.subarray(start).subarray(...data_offsets));
    return tensor(new { F32: Float32Array, I64: BigInt64Array }[dtype](buffer), shape);
  });
}

describe("from the same weights, 20 steps follow PyTorch", () => {
  const STEPS = 20;
  runPython("record.py");
  for (const [title, settings] of Object.entries(casesOf(heddle, nn))) {
    test(title, async (t) => {
      const {
        module,
        loss = nn.mseLoss,
        optimizer = new nn.SGD({ lr: 0.1 }),
        unsettled,
      } = settings;
      const read = (kind) => readFileSync(join(folder, `${title.split(" ")[0]}.${kind}`));
      const data = tensorsIn(read("data"));
      await module.load(read("weights"));

      const trainer = new nn.Trainer(module, { loss, optimizer });
      let largest = 0;
      for (let step = 0; step < STEPS; step++) {
        const actual = await trainer.step(data[`x${step}`], data[`y${step}`]);
        const expected = data[`loss${step}`].data[0];
        largest = Math.max(largest, Math.abs(actual - expected));
        assert.ok(largest < 1e-3, `the loss of step ${step} is ${actual}, not ${expected}`);
      }
      t.diagnostic(`the losses differ by at most ${largest.toExponential(1)}`);

      const [actual, expected] = [await module.save(), read("final")].map(tensorsIn);
      assert.deepEqual(Object.keys(actual).sort(), Object.keys(expected).sort());
      const settled = Object.entries(expected).filter(([name]) => !unsettled?.test(name));
      compareOutputs(actual, Object.fromEntries(settled));
      const output = await module.run(data[`x${STEPS - 1}`]);
      compareOutputs({ output }, { output: data.output });
    });
  }
});

test("a CNN reads 96% of held-out MNIST digits", async (t) => {
  const rows = String(gunzipSync(readFileSync(mnist)))
    .trim()
    .split("\n")
    .map((line) => line.split(",").map(Number));
  const [training, heldOut] = [false, true].map((isHeldOut) => {
    const part = rows.filter((_, i) => (i % 5 === 0) === isHeldOut);
    const pixels = Float32Array.from(
      part.flatMap((row) => row.slice(0, -1)),
      (ink) => ink / 255,
    );
    const labels = Int32Array.from(part, (row) => row.at(-1));
    return { images: tensor(pixels, [part.length, 1, 28, 28]), labels: tensor(labels) };
  });

  manualSeed(1);
  const block = (inputs, outputs) => [
    new nn.Conv2d(inputs, outputs, 5, { bias: false }),
    ...[new nn.BatchNorm(outputs), new nn.ReLU(), new nn.MaxPool2d(2)],
  ];
  const network = new nn.Sequential(
    ...[...block(1, 16), ...block(16, 32)],
    ...[new nn.Flatten(), new nn.Dropout(0.25), new nn.Linear(32 * 4 * 4, 10)],
  );
  const optimizer = new nn.AdamW();
  await new nn.Trainer(network, { loss: nn.crossEntropy, optimizer }).fit(
    training.images,
    training.labels,
    { epochs: 4, onProgress: ({ epoch }) => (optimizer.lr = 3e-3 / 2 ** epoch) },
  );

  const scores = (await network.run(heldOut.images)).toArray();
  const correct = scores.filter(
    (row, i) => row.indexOf(Math.max(...row)) === heldOut.labels.data[i],
  );
  t.diagnostic(`${correct.length} of ${scores.length} are right`);
  assert.ok(correct.length >= 0.96 * scores.length);
});

test("MiniLM's last layer is fine-tuned, and ONNX Runtime runs it", async (t) => {
  const original = join(modelsFolder, "minilm", "model.onnx");
  const { runs } = parseRecording(
    readFileSync(join(modelsFolder, "minilm", "recording.json"), "utf8"),
  );
  // Five sentences, each of which is to become a class of its own.
  const feeds = mapValues(runs[2].feeds, ({ data, shape }) => tensor(data, shape));
  const labels = tensor([0n, 1n, 2n, 3n, 4n]);
  const loss = (b, states, classes) =>
    nn.crossEntropy(b, b.reshape(b.slice(states, [0, 0, 0], [-1, 1, 5]), [-1, 5]), classes);

  const graph = await loadOnnx(original);
  const encoder = new nn.OnnxModule(graph, {
    trainable: (_, { shape, consumers }) =>
      shape.length > 0 && consumers.every((node) => node.includes("/layer.5/")),
  });
  assert.equal(encoder.parameters().size, 16);
  const trainer = new nn.Trainer(encoder, { loss, optimizer: new nn.AdamW({ lr: 1e-3 }) });
  const losses = [];
  for (let step = 0; step < 15; step++) losses.push(await trainer.step(feeds, labels));
  t.diagnostic(`the loss falls from ${losses[0].toFixed(3)} to ${losses.at(-1).toFixed(3)}`);
  assert.ok(losses.at(-1) < losses[0] / 4);
  // The layer's 1.8 million weights and Adam's two averages of them, and none of the other 21.
  assert.ok((await trainer.save({ trainableOnly: true })).length < 3 * 4 * 1.8e6);

  const specs = Object.fromEntries(graph.inputs.map((input) => [input.name, input]));
  const frozen = await freeze(encoder.toGraph(specs));
  writeFileSync(join(folder, "tuned.onnx"), await frozen.graph.toOnnx());
  const lists = mapValues(feeds, (ids) => ids.toArray().map((row) => row.map(Number)));
  const judged = JSON.parse(runPython("run_onnx.py", "tuned.onnx", JSON.stringify(lists)));
  compareOutputs({ states: await encoder.run(feeds) }, { states: tensor(judged) });
  const classOf = ([first]) => first.indexOf(Math.max(...first.slice(0, 5)));
  assert.deepEqual(judged.map(classOf), [0, 1, 2, 3, 4]);
});
