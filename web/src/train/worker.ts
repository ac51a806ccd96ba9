// Trains the digit reader, runs it, and exports it.

import { freeze, GraphBuilder, manualSeed, Session, tensor } from "heddle";
import * as nn from "heddle/nn";
import { createQueue } from "../shared/queue.ts";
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

/** How a training ended, once it had made a step. */
export interface Outcome {
  /** Its accuracy is that of the weights as they were left. */
  last: Report & { accuracy: number };
  /** Whether its network is now the one in use. An earlier one that was trained further stays. */
  isKept: boolean;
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
  const rows = probabilities!.as("float32").toArray(2);
  const right = rows.filter((row, i) => row.indexOf(Math.max(...row)) === heldOut.digits.data[i]);
  return right.length / rows.length;
}

/** A network, and the sessions that read digits with its weights as they are now. */
class Pupil {
  readonly net = createNetwork();
  /** How many steps it has been trained for. */
  step = 0;
  readonly graph = graphOf(this.net);
  readonly #readers = new Map<Device, Promise<Session>>();

  readerOn(device: Device): Promise<Session> {
    const reader = this.#readers.get(device) ?? Session.create(this.graph, { device });
    this.#readers.set(device, reader);
    // A device that failed is tried again the next time.
    reader.catch(() => this.#readers.delete(device));
    return reader;
  }

  async dispose() {
    for (const reader of await Promise.allSettled(this.#readers.values())) {
      if (reader.status === "fulfilled") reader.value.dispose();
    }
    this.graph.dispose();
    this.net.dispose();
  }
}

/** The network in use. The first is in use while it learns, and a later one once it has learned. */
let pupil: Pupil | undefined;
let trainings = 0;

/** Calls wait their turn, so that no network is freed while it is being read. */
const inTurn = createQueue();

/** Trains until the end or until `signal` says stop. Gives the last report, if it made a step. */
async function teach(
  learner: Pupil,
  device: Device,
  report: (report: Report) => void,
  signal: AbortSignal,
) {
  const { net } = learner;
  const { images, digits } = trainingSet();
  const reader = await learner.readerOn(device);

  const steps = EPOCHS * Math.ceil(digits.size / BATCH_SIZE);
  const start = performance.now();
  let accuracy: number | undefined;
  let losses: number[] = [];
  let latest: Report | undefined;
  async function onProgress({ step, loss }: nn.FitProgress) {
    learner.step = step;
    optimizer.lr = 4e-3 * (1 - step / (steps + 1));
    if (step % STEPS_PER_TEST === 0) accuracy = await accuracyOf(reader);
    losses.push(loss);
    const mean = losses.reduce((sum, each) => sum + each) / losses.length;
    latest = { step, steps, loss: mean, accuracy, ms: performance.now() - start };
    if (step % STEPS_PER_REPORT !== 0) return;
    report(latest);
    losses = [];
  }

  // #region
  const optimizer = new nn.AdamW({ lr: 4e-3 });
  const trainer = new nn.Trainer(net, { loss: nn.crossEntropy, optimizer, device });
  // #endregion
  try {
    // #region
    await trainer.fit(images, digits, {
      epochs: EPOCHS,
      batchSize: BATCH_SIZE,
      onProgress,
      signal,
    });
    // #endregion
  } catch (error) {
    if (!signal.aborted) throw error;
  } finally {
    trainer.dispose();
  }
  return latest && { ...latest, accuracy: await accuracyOf(reader) };
}

/** Trains a new network. The page starts no other training until this one has ended. */
async function train(
  device: Device,
  report: (report: Report) => void,
  signal: AbortSignal,
): Promise<Outcome | undefined> {
  manualSeed(++trainings);
  const [earlier, learner] = [pupil, new Pupil()];
  pupil ??= learner;
  let isKept = false;
  try {
    const last = await teach(learner, device, report, signal);
    isKept = learner.step > 0 && learner.step >= (earlier?.step ?? 0);
    return last && { last, isKept };
  } finally {
    pupil = isKept ? learner : earlier;
    const unused = isKept ? earlier : learner;
    inTurn(async () => unused?.dispose());
  }
}

/** The probability of each digit. */
async function read(pixels: Float32Array, device: Device): Promise<Float32Array | undefined> {
  if (!pupil) return undefined;
  const reader = await pupil.readerOn(device);
  // #region
  const { probabilities } = await reader.run({ images: tensor(pixels, [1, 1, SIDE, SIDE]) });
  // #endregion
  return probabilities!.as("float32").data;
}

async function exportOnnx() {
  const trained = pupil!.graph;
  // #region
  const { graph, stats } = await freeze(trained);
  const file = await graph.toOnnx();
  // #endregion
  graph.dispose();
  return { file, stats };
}

const api = serve({
  train,
  read: (pixels: Float32Array, device: Device) => inTurn(() => read(pixels, device)),
  exportOnnx: () => inTurn(exportOnnx),
});

/** What the page can call. */
export type Api = typeof api;
