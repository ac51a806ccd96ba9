// Trains a network to tell the dye of a thread from its place.

import { type GraphBuilder, tensor, type Value } from "heddle";
import { Adam, crossEntropy, Linear, Module, Trainer } from "heddle/nn";
import { type Device, serve } from "../shared/serve.ts";
import { CROSSINGS, DYES, pattern, THREADS } from "./cloth.ts";

/** The cloth as the network sees it, after some steps. */
export interface Weaving {
  dyes: number[];
  step: number;
  loss: number;
  msPerStep: number;
}

const STEPS = 240;
const STEPS_PER_FRAME = 2;

// #region
class Weaver extends Module {
  waves = new Linear(2, 64);
  hidden = new Linear(64, 48);
  dyes = new Linear(48, DYES.length);

  forward(b: GraphBuilder, place: Value) {
    const waves = b.sin(b.mul(this.waves.forward(b, b.abs(place)), 12));
    return this.dyes.forward(b, b.relu(this.hidden.forward(b, waves)));
  }
}
// #endregion

const places = tensor(CROSSINGS.map((place) => place.map((each) => (2 * each) / THREADS)));

/** `show` is awaited after every few steps, so the page sets the pace. */
async function weave(
  number: number,
  device: Device,
  show: (weaving: Weaving) => Promise<void>,
  signal: AbortSignal,
) {
  const wanted = tensor(Int32Array.from(pattern(number)));
  // #region
  const net = new Weaver().to(device);
  const optimizer = new Adam({ lr: 0.01 });
  const trainer = new Trainer(net, { loss: crossEntropy, optimizer });
  // #endregion
  try {
    let ms = 0;
    for (let step = 1; step <= STEPS; step++) {
      const start = performance.now();
      // #region
      const loss = await trainer.step(places, wanted, { signal });
      // #endregion
      ms += performance.now() - start;
      if (step % STEPS_PER_FRAME !== 0) continue;
      const scores = (await net.run(places)).as("float32").toArray(2);
      const dyes = scores.map((row) => row.indexOf(Math.max(...row)));
      await show({ dyes, step, loss, msPerStep: ms / step });
    }
  } finally {
    trainer.dispose();
    net.dispose();
  }
}

const api = serve({ weave });

/** What the page can call. */
export type Api = typeof api;
