// Converts sound to 16 kHz with a windowed-sinc filter, which removes what that rate cannot hold.
//
// The filter's weights repeat after a whole number of samples at both rates: a period. A period's
// outputs are cut into groups, each of which is one small matrix times the inputs around it.

import type { GraphBuilder } from "../builder/builder.js";
import { tensor } from "../tensor/tensor.js";
import { runGraph } from "./graphs.js";

/** The rate of the result, in hertz. */
export const RATE = 16000;

// These pass up to 92% of the lower rate's Nyquist frequency, and remove all above it by over 90 dB.
/** The filter's reach to either side, in samples of the lower rate. */
const REACH = 80;
/** Where it halves the amplitude, as a part of that Nyquist frequency. */
const CUTOFF = 0.96;
const WINDOW_STEEPNESS = 10;

/** The outputs in a group, and the fewest in a period. Both divide {@link RATE}. */
const [GROUP, SHORTEST_PERIOD] = [80, 320];

const gcd = (a: number, b: number): number => (b === 0 ? a : gcd(b, a % b));

/** The filter at a distance, in samples of the lower rate. Its window is close to Kaiser's. */
function filterAt(distance: number): number {
  if (Math.abs(distance) >= REACH) return 0;
  const window = Math.exp(WINDOW_STEEPNESS * (Math.sqrt(1 - (distance / REACH) ** 2) - 1));
  const sinc =
    distance === 0 ? CUTOFF : Math.sin(Math.PI * CUTOFF * distance) / (Math.PI * distance);
  return window * sinc;
}

/** The sizes that follow from an input's rate. All but `outputs` count input samples. */
function layoutOf(rate: number) {
  const cycle = RATE / gcd(rate, RATE);
  const outputs = (cycle * SHORTEST_PERIOD) / gcd(cycle, SHORTEST_PERIOD);
  const inputs = (outputs * rate) / RATE;
  const stretch = Math.max(rate / RATE, 1);
  const margin = Math.ceil(REACH * stretch);
  return {
    outputs,
    inputs,
    stretch,
    margin,
    /** What a group reads. */
    span: Math.ceil((GROUP * rate) / RATE) + 2 * margin + 1,
    /** What a period reads. */
    frame: inputs + 2 * margin + 2,
  };
}

function defineResampling(b: GraphBuilder, rate: number) {
  const { outputs, stretch, margin, span, frame } = layoutOf(rate);
  const groups = outputs / GROUP;
  const firstOf = (group: number) => Math.floor((group * GROUP * rate) / RATE);
  const places = Int32Array.from({ length: groups * span }, (_, i) => {
    return firstOf(Math.floor(i / span)) + (i % span);
  });
  const weights = new Float32Array(outputs * span);
  for (let output = 0; output < outputs; output++) {
    const centre = margin + (output * rate) / RATE - firstOf(Math.floor(output / GROUP));
    for (let i = 0; i < span; i++) {
      weights[output * span + i] = filterAt((i - centre) / stretch) / stretch;
    }
  }
  const frames = b.input("frames", { dtype: "float32", shape: ["periods", frame] });
  const spans = b.gather(b.transpose(frames), tensor(places, [groups, span]));
  const filtered = b.matmul(tensor(weights, [groups, GROUP, span]), spans);
  return b.transpose(filtered, { permutation: [2, 0, 1] });
}

/** The number of samples at `rate` that have an effect on the first `length` of the result. */
export function inputsFor(length: number, rate: number): number {
  return rate === RATE ? length : Math.ceil((length * rate) / RATE) + layoutOf(rate).margin;
}

/** The same sound at 16 kHz, taking all before and after it as silence. */
export async function resample(samples: Float32Array, rate: number): Promise<Float32Array> {
  if (rate === RATE || samples.length === 0) return samples;
  const { inputs, margin, frame } = layoutOf(rate);
  const periods = Math.ceil(samples.length / inputs);
  const frames = new Float32Array(periods * frame);
  for (let period = 0; period < periods; period++) {
    const start = period * inputs - margin;
    const skipped = Math.max(-start, 0);
    frames.set(samples.subarray(start + skipped, start + frame), period * frame + skipped);
  }
  const feeds = { frames: tensor(frames, [periods, frame]) };
  const result = await runGraph(["resample", rate], (b) => defineResampling(b, rate), feeds);
  return result.as("float32").data.subarray(0, Math.ceil((samples.length * RATE) / rate));
}
