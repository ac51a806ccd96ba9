// From sound to the log-mel spectrogram that Whisper's encoder takes.

import { checkInteger, checkOptions, refuse, tagOf } from "../base/check.js";
import type { GraphBuilder } from "../builder/builder.js";
import { type Tensor, tensor } from "../tensor/tensor.js";
import { runGraph } from "./graphs.js";
import { inputsFor, RATE, resample } from "./resample.js";

/** The options of {@link logMel}. */
export interface LogMelOptions {
  /** The rate of the samples, in hertz. The default is 16,000, and any other is converted to that. */
  sampleRate?: number;
  /** The model's `num_mel_bins`. The default is 80; Whisper large-v3 and turbo take 128. */
  mels?: number;
  /** The sound is cut to this length, or padded with silence. The default is 30, which Whisper needs. */
  seconds?: number;
}

/** A frame's samples, and the step from one frame to the next. */
const [FRAME, HOP] = [400, 160];
const BINS = FRAME / 2 + 1;

const [LOWEST_RATE, HIGHEST_RATE] = [1000, 384_000];
const [FEWEST_SECONDS, MOST_SECONDS] = [0.02, 3600];
const MOST_MELS = 1024;
/** Sound may be louder than 1, as unscaled integers are. Far beyond that, its power would overflow. */
const LOUDEST = 2 ** 31;

/** Triangles of equal area on Slaney's mel scale, which is linear up to 1 kHz: `[mels, BINS]`. */
function melFilters(mels: number): Tensor {
  const step = Math.log(6.4) / 27;
  const highest = 15 + Math.log(RATE / 2000) / step;
  const corner = (index: number) => {
    const mel = (highest * index) / (mels + 1);
    return mel < 15 ? (1000 * mel) / 15 : 1000 * Math.exp(step * (mel - 15));
  };
  const weights = new Float32Array(mels * BINS);
  for (let mel = 0; mel < mels; mel++) {
    const [low, peak, high] = [corner(mel), corner(mel + 1), corner(mel + 2)];
    for (let bin = 0; bin < BINS; bin++) {
      const hertz = (bin * RATE) / FRAME;
      const height = Math.min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      weights[mel * BINS + bin] = (2 * Math.max(height, 0)) / (high - low);
    }
  }
  return tensor(weights, [mels, BINS]);
}

function defineFeatures(b: GraphBuilder, mels: number) {
  const signal = b.input("signal", { dtype: "float32", shape: [1, "samples", 1] });
  const padding = b.input("padding", { dtype: "int64", shape: [6] });
  const [window] = b.op("HannWindow", [tensor(BigInt(FRAME))]);
  // STFT sums in float64. A convolution is faster, but its rounding shows 80 dB below a loud tone.
  const [spectrum] = b.op("STFT", [signal, tensor(BigInt(HOP)), window]);
  const power = b.reduceSumSquare(spectrum!, { axes: [3] });
  const heard = b.matmul(melFilters(mels), b.transpose(power, { permutation: [0, 2, 1] }));
  const [energies] = b.op("Pad", [heard, padding]);
  const logs = b.div(b.log(b.max(energies!, 1e-10)), Math.LN10);
  // Whisper keeps the 80 dB below the loudest value, and scales that to about -1 to 1.
  return b.div(b.add(b.max(logs, b.sub(b.reduceMax(logs), 8)), 4), 4);
}

/** The samples of the first `frames` frames of a sound that is cut or padded to `length`. */
function centredSignal(sound: Float32Array, length: number, frames: number): Float32Array {
  const half = FRAME / 2;
  const signal = new Float32Array((frames - 1) * HOP + FRAME);
  signal.set(sound.subarray(0, Math.min(length, signal.length - half)), half);
  // A frame is centred on its time, so those at either end reach into a mirror image of the sound.
  for (let i = 1; i <= half; i++) signal[half - i] = signal[half + i] ?? 0;
  const last = half + length - 1;
  for (let i = 1; last + i < signal.length; i++) signal[last + i] = signal[last - i]!;
  return signal;
}

/** A copy of the first `count` samples, which have to be numbers. */
function checkSamples(samples: ArrayLike<number>, count: number): Float32Array {
  if (!/^(Float(32|64))?Array$/.test(tagOf(samples))) {
    refuse("logMel: the samples", "a Float32Array of one channel, from -1 to 1", samples);
  }
  const copy = new Float32Array(Math.min(samples.length, count));
  for (let i = 0; i < copy.length; i++) {
    const sample = samples[i]!;
    if (typeof sample !== "number" || !(Math.abs(sample) <= LOUDEST)) {
      refuse(`logMel: sample ${i}`, "a number from -1 to 1", sample);
    }
    copy[i] = sample;
  }
  return copy;
}

function checkRange(option: string, value: number, least: number, most: number): void {
  if (typeof value === "number" && value >= least && value <= most) return;
  refuse(`logMel: ${option}`, `a number from ${least} to ${most}`, value);
}

/**
 * Computes the input of Whisper's encoder from one channel of sound, as transformers'
 * `WhisperFeatureExtractor` does. Samples run from -1 to 1. The result has the shape
 * `[1, mels, frames]`, with 100 frames for each of the `seconds`.
 *
 * @example
 * const file = await fetch("speech.wav");
 * const sound = await new AudioContext().decodeAudioData(await file.arrayBuffer());
 * const input_features = await logMel(sound.getChannelData(0), { sampleRate: sound.sampleRate });
 */
export async function logMel(
  samples: Float32Array | Float64Array | readonly number[],
  options: LogMelOptions = {},
): Promise<Tensor<"float32">> {
  const {
    sampleRate = RATE,
    mels = 80,
    seconds = 30,
  } = checkOptions("logMel", options, ["sampleRate", "mels", "seconds"]);
  checkRange(
    "sampleRate",
    checkInteger("logMel: sampleRate", sampleRate),
    LOWEST_RATE,
    HIGHEST_RATE,
  );
  checkRange("mels", checkInteger("logMel: mels", mels), 1, MOST_MELS);
  checkRange("seconds", seconds, FEWEST_SECONDS, MOST_SECONDS);
  const length = Math.round(seconds * RATE);
  const sound = await resample(checkSamples(samples, inputsFor(length, sampleRate)), sampleRate);

  // The frames after the sound's end have no energy, so they are padded on instead of computed.
  const frames = Math.floor(length / HOP);
  const heardFrames = Math.min(frames, Math.ceil((sound.length + FRAME / 2) / HOP));
  const signal = centredSignal(sound, length, heardFrames);
  const feeds = {
    signal: tensor(signal, [1, signal.length, 1]),
    padding: tensor([0, 0, 0, 0, 0, frames - heardFrames], [6], "int64"),
  };
  return (await runGraph(["mel", mels], (b) => defineFeatures(b, mels), feeds)).as("float32");
}
