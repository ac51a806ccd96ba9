// Holds a version's outputs against the original's.

import { Tensor } from "heddle";
import { numbersOf } from "../graph/elements.ts";

/** The float output that differs most. `error` is NaN if its shape or its finite elements differ. */
export interface Loss {
  output: string;
  /** The RMS of the difference, over the RMS of the original's output. */
  error: number;
}

function relativeError(original: Tensor, other: unknown): number {
  if (!(other instanceof Tensor) || `${other.shape}` !== `${original.shape}`) return Number.NaN;
  const [expected, actual] = [numbersOf(original), numbersOf(other)];
  let [difference, magnitude] = [0, 0];
  for (let i = 0, { size } = original; i < size; i++) {
    const [x, y] = [Number(expected(i)), Number(actual(i))];
    if (Number.isFinite(x) && Number.isFinite(y)) {
      difference += (x - y) ** 2;
      magnitude += x ** 2;
    } else if (!Object.is(x, y)) {
      return Number.NaN;
    }
  }
  return difference === 0 ? 0 : Math.sqrt(difference / magnitude);
}

/** It is `undefined` for a model that gives no tensor of floats. */
export function lossOf(original: Record<string, unknown>, other: Record<string, unknown>) {
  let worst: Loss | undefined;
  for (const [output, result] of Object.entries(original)) {
    if (!(result instanceof Tensor && result.dtype.includes("float"))) continue;
    const error = relativeError(result, other[output]);
    if (!worst || error > worst.error || Number.isNaN(error)) worst = { output, error };
  }
  return worst;
}
