// The UCI digits, as tensors: see examples/digits.

import { rand, type Tensor, tensor } from "heddle";
import csv from "../../../examples/digits/digits.csv.gz";
import { SIDE } from "./strokes.ts";

interface Example {
  pixels: number[];
  digit: number;
}

/** Images of `[count, 1, 8, 8]` from 0 to 1, and their digits. */
export interface Examples {
  images: Tensor;
  digits: Tensor;
}

const MOST_INK = 16;
const MIDDLE = (SIDE - 1) / 2;

const all = csv
  .trim()
  .split("\n")
  .map((line): Example => {
    const numbers = line.split(",").map(Number);
    return { digit: numbers.pop()!, pixels: numbers.map((ink) => ink / MOST_INK) };
  });

function stack(examples: Example[]): Examples {
  const pixels = Float32Array.from(examples.flatMap((example) => example.pixels));
  return {
    images: tensor(pixels, [examples.length, 1, SIDE, SIDE]),
    digits: tensor(Int32Array.from(examples, (example) => example.digit)),
  };
}

/** The ink at a place between pixels. */
function inkAt(pixels: number[], x: number, y: number): number {
  let ink = 0;
  for (const row of [Math.floor(y), Math.floor(y) + 1]) {
    for (const column of [Math.floor(x), Math.floor(x) + 1]) {
      if (Math.min(row, column) < 0 || Math.max(row, column) >= SIDE) continue;
      ink += pixels[row * SIDE + column]! * (1 - Math.abs(x - column)) * (1 - Math.abs(y - row));
    }
  }
  return ink;
}

/** The same digit in another hand: slanted, tilted, stretched, shifted, and with another pen. */
function distort({ pixels, digit }: Example): Example {
  const draws = rand([7]).data.values();
  const within = (limit: number) => limit * (2 * draws.next().value! - 1);
  const [slant, tilt, width, height] = [within(0.25), within(0.15), within(0.18), within(0.08)];
  const [right, down, weight] = [within(0.5), within(0.4), within(0.2)];
  const moved = pixels.map((_, index) => {
    const [x, y] = [(index % SIDE) - MIDDLE, Math.floor(index / SIDE) - MIDDLE];
    const ink = inkAt(
      pixels,
      MIDDLE + (1 + width) * x + slant * y + right,
      MIDDLE + (1 + height) * y + tilt * x + down,
    );
    // Interpolation blurs, which the higher contrast undoes.
    return Math.min(1, Math.max(0, 1.35 * ink - 0.12 + weight * Math.sqrt(ink)));
  });
  return { pixels: moved, digit };
}

/** Every fifth digit, which training never sees. */
export const heldOut = stack(all.filter((_, index) => index % 5 === 0));

/** The others, each with three distorted copies. */
export function trainingSet(): Examples {
  const originals = all.filter((_, index) => index % 5 !== 0);
  return stack(originals.flatMap((each) => [each, distort(each), distort(each), distort(each)]));
}
