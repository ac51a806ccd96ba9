// Trains a small CNN on handwritten digits, freezes it, saves it as ONNX, and loads and runs that
// file. This is `npm start`.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";
import { freeze, manualSeed, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { runAndReport } from "./report.mjs";

const EPOCHS = 8;
const BATCH_SIZE = 32;
const [file = fileURLToPath(new URL("../build/digits.onnx", import.meta.url))] =
  process.argv.slice(2);

/** @param {number[][]} rows each with 64 pixels and then the digit */
function examplesOf(rows) {
  const pixels = rows.flatMap((row) => row.slice(0, 64).map((ink) => ink / 16));
  const digits = rows.flatMap((row) => row.slice(64));
  return {
    images: tensor(pixels, [rows.length, 1, 8, 8]),
    digits: tensor(digits, [rows.length], "int32"),
  };
}

const csv = String(gunzipSync(readFileSync(new URL("digits/digits.csv.gz", import.meta.url))));
const rows = csv
  .trim()
  .split("\n")
  .map((line) => line.split(",").map(Number));
const training = examplesOf(rows.filter((_, i) => i % 5 !== 0));
const heldOut = examplesOf(rows.filter((_, i) => i % 5 === 0));
console.log(
  `Data     ${training.digits.size} digits to train on and ${heldOut.digits.size} held out, from UCI (Alpaydin and Kaynak)`,
);

// Train.
manualSeed(1);
const network = new nn.Sequential(
  new nn.Conv2d(1, 16, 3, { padding: 1 }),
  new nn.BatchNorm(16),
  new nn.ReLU(),
  new nn.Conv2d(16, 32, 3, { padding: 1 }),
  new nn.BatchNorm(32),
  new nn.ReLU(),
  new nn.MaxPool2d(2),
  new nn.Flatten(),
  new nn.Dropout(0.25),
  new nn.Linear(32 * 4 * 4, 10),
);
const optimizer = new nn.AdamW({ lr: 3e-3 });
const trainer = new nn.Trainer(network, { loss: nn.crossEntropy, optimizer });
const stepsPerEpoch = Math.ceil(training.digits.size / BATCH_SIZE);
const start = performance.now();
let total = 0;
await trainer.fit(training.images, training.digits, {
  epochs: EPOCHS,
  batchSize: BATCH_SIZE,
  onProgress({ epoch, step, loss }) {
    total += loss;
    if (step % stepsPerEpoch !== 0) return;
    const seconds = ((performance.now() - start) / 1000).toFixed(1);
    const mean = (total / stepsPerEpoch).toFixed(4);
    console.log(`Epoch    ${epoch + 1} of ${EPOCHS}: loss ${mean}, after ${seconds} s`);
    total = 0;
    optimizer.lr *= 0.75;
  },
});

// Freeze, and save.
const { graph, stats } = await freeze(
  network.toGraph({ dtype: "float32", shape: ["batch", 1, 8, 8] }),
);
console.log(
  `Frozen   ${stats.nodesBefore} nodes to ${stats.nodesAfter}: ` +
    `${stats.constantsFolded} folded, ${stats.deadNodesRemoved} dead, ${stats.opsFused} fused; ` +
    `weights ${stats.bytesBefore} bytes to ${stats.bytesAfter}`,
);
mkdirSync(dirname(file), { recursive: true });
writeFileSync(file, await graph.toOnnx());
console.log(`Saved    ${file}`);

// Load the file again, and try it on the digits that training never saw.
const session = await Session.create(file);
const { output } = await session.run({ input: heldOut.images });
const scores = /** @type {number[][]} */ (output?.toArray());
const correct = scores.filter((row, i) => row.indexOf(Math.max(...row)) === heldOut.digits.data[i]);
const percentage = ((100 * correct.length) / scores.length).toFixed(1);
console.log(`Accuracy ${percentage}% held-out (${correct.length} of ${scores.length})`);
await runAndReport(session, { input: examplesOf(rows.slice(0, 1)).images });
