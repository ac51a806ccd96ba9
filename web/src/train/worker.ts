// Trains the digit reader, runs it, and exports it.

import { freeze, GraphBuilder, manualSeed, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { type Device, serve } from "../shared/serve.ts";
import { heldOut, trainingSet } from "./digits.ts";
import { SIDE } from "./strokes.ts";

/** How training stands. */
export interface Report {
  step: number;
  steps: number;
  /** The mean since the last report. */
  loss: number;
  /** On the held-out digits, when that was last measured. */
  accuracy: number | undefined;
  ms: number;
}

const EPOCHS = 5;
const BATCH_SIZE = 32;
const STEPS_PER_REPORT = 5;
const STEPS_PER_TEST = 60;

function createNetwork() {
  // #region
  const net = new nn.Sequential(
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
  // #endregion
  return net;
}

/** The network with a softmax, for inference. The graph sees the weights as they change. */
function graphOf(net: nn.Module) {
  const b = new GraphBuilder();
  const images = b.input("images", { dtype: "float32", shape: ["batch", 1, SIDE, SIDE] });
  const graph = b.build({ probabilities: b.softmax(net.forward(b, images)) });
  b.dispose();
  return graph;
}

async function accuracyOf(reader: Session): Promise<number> {
  const { probabilities } = await reader.run({ images: heldOut.images });
  const rows = probabilities!.toArray() as number[][];
  const right = rows.filter((row, i) => row.indexOf(Math.max(...row)) === heldOut.digits.data[i]);
  return right.length / rows.length;
}

/** A network, and the sessions that read digits with its weights as they are now. */
class Pupil {
  readonly net = createNetwork();
  readonly #graph = graphOf(this.net);
  readonly #readers = new Map<Device, Promise<Session>>();

  readerOn(device: Device): Promise<Session> {
    const reader = this.#readers.get(device) ?? Session.create(this.#graph, { device });
    this.#readers.set(device, reader);
    return reader;
  }

  async dispose() {
    for (const reader of await Promise.allSettled(this.#readers.values())) {
      if (reader.status === "fulfilled") reader.value.dispose();
    }
    this.#graph.dispose();
    this.net.dispose();
  }
}

/** The one that was trained last, or is being trained. */
let pupil: Pupil | undefined;

async function train(device: Device, report: (report: Report) => void, signal: AbortSignal) {
  manualSeed(1);
  const { images, digits } = trainingSet();
  pupil?.dispose();
  pupil = new Pupil();
  const { net } = pupil;
  const reader = await pupil.readerOn(device);

  const steps = EPOCHS * Math.ceil(digits.size / BATCH_SIZE);
  const start = performance.now();
  let accuracy: number | undefined;
  let total = 0;
  async function onProgress({ step, loss }: nn.FitProgress) {
    optimizer.lr = 4e-3 * (1 - step / (steps + 1));
    total += loss;
    if (step % STEPS_PER_TEST === 0 || step === steps) accuracy = await accuracyOf(reader);
    if (step % STEPS_PER_REPORT !== 0) return;
    report({
      step,
      steps,
      loss: total / STEPS_PER_REPORT,
      accuracy,
      ms: performance.now() - start,
    });
    total = 0;
  }

  // #region
  const optimizer = new nn.AdamW({ lr: 4e-3 });
  const trainer = new nn.Trainer(net, { loss: nn.crossEntropy, optimizer, device });
  await trainer
    .fit(images, digits, { epochs: EPOCHS, batchSize: BATCH_SIZE, onProgress, signal })
    .finally(() => trainer.dispose());
  // #endregion
}

/** The probability of each digit. */
async function read(pixels: Float32Array, device: Device): Promise<Float32Array> {
  const reader = await pupil!.readerOn(device);
  // #region
  const { probabilities } = await reader.run({ images: tensor(pixels, [1, 1, SIDE, SIDE]) });
  // #endregion
  return probabilities!.data as Float32Array;
}

async function exportOnnx() {
  const { net } = pupil!;
  // #region
  const { graph, stats } = await freeze(graphOf(net));
  const file = await graph.toOnnx();
  // #endregion
  graph.dispose();
  return { file, stats };
}

const api = serve({ train, read, exportOnnx });

/** What the page can call. */
export type Api = typeof api;
