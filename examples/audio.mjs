// From a WAV file to the features that Whisper's encoder takes.

import { readFileSync } from "node:fs";
import { GraphBuilder, Session, tensor } from "heddle";

const RATE = 16000;
const [FRAME, HOP] = [400, 160];
const BINS = FRAME / 2 + 1;

/** Whisper hears 30 seconds at a time. */
export const WINDOW_SAMPLES = 30 * RATE;

/**
 * The samples of a file with one channel of 16 bits at 16 kHz.
 * @param {string} path
 */
export function readWav(path) {
  const file = readFileSync(path);
  const chunks = new Map();
  for (let at = 12; at + 8 <= file.length; ) {
    const size = file.readUInt32LE(at + 4);
    chunks.set(file.toString("latin1", at, at + 4), file.subarray(at + 8, at + 8 + size));
    at += 8 + size + (size % 2);
  }
  const [format, data] = [chunks.get("fmt "), chunks.get("data")];
  const found = format && [format.readUInt16LE(2), format.readUInt16LE(14), format.readUInt32LE(4)];
  if (!data || `${found}` !== `1,16,${RATE}`) {
    throw new Error(`${path} must be mono, 16 bits and 16 kHz: try ffmpeg -ac 1 -ar ${RATE}`);
  }
  return Float32Array.from({ length: data.length >> 1 }, (_, i) => data.readInt16LE(2 * i) / 32768);
}

/**
 * Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz. It gives [mels, BINS].
 * @param {number} mels
 */
function melFilters(mels) {
  const step = Math.log(6.4) / 27;
  const highest = 15 + Math.log(RATE / 2000) / step;
  /** @param {number} index */
  function corner(index) {
    const mel = (highest * index) / (mels + 1);
    return mel < 15 ? (1000 * mel) / 15 : 1000 * Math.exp(step * (mel - 15));
  }
  const weights = Float32Array.from({ length: mels * BINS }, (_, i) => {
    const [filter, hertz] = [Math.floor(i / BINS), ((i % BINS) * RATE) / FRAME];
    const [low, peak, high] = [corner(filter), corner(filter + 1), corner(filter + 2)];
    const height = Math.min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
    return (2 * Math.max(height, 0)) / (high - low);
  });
  return tensor(weights, [mels, BINS]);
}

/**
 * The log-mel spectrogram of the first 30 seconds, [1, mels, 3000].
 * @param {Float32Array} samples
 * @param {number} mels
 */
export async function logMel(samples, mels) {
  // The first frame is centred on the first sample, with a mirror image before it.
  const padded = Float32Array.from({ length: WINDOW_SAMPLES + FRAME - HOP }, (_, i) => {
    const at = Math.abs(i - FRAME / 2);
    return at < WINDOW_SAMPLES ? (samples[at] ?? 0) : 0;
  });
  const b = new GraphBuilder();
  const signal = b.input("signal", { dtype: "float32", shape: [1, padded.length, 1] });
  const [window] = b.op("HannWindow", [tensor(BigInt(FRAME))]);
  const [spectrum] = b.op("STFT", [signal, tensor(BigInt(HOP)), window]);
  const power = b.reduceSumSquare(/** @type {import("heddle").Value} */ (spectrum), { axes: [3] });
  const energies = b.matmul(melFilters(mels), b.transpose(power, { permutation: [0, 2, 1] }));
  const logs = b.div(b.log(b.max(energies, 1e-10)), Math.LN10);
  const features = b.div(b.add(b.max(logs, b.sub(b.reduceMax(logs), 8)), 4), 4);

  const graph = b.build({ features });
  const session = await Session.create(graph);
  const results = await session.run({ signal: tensor(padded, [1, padded.length, 1]) });
  for (const each of [b, graph, session]) each.dispose();
  return results.features;
}
