// What the tests of `heddle/nn` share.

import assert from "node:assert/strict";
import { tensor, Variable } from "heddle";
import { Module } from "heddle/nn";

/** x * weight, for one trainable number. It counts its traces. */
export class Scale extends Module {
  traces = 0;

  constructor(factor) {
    super();
    this.weight = new Variable(tensor(factor));
  }

  forward(b, x) {
    this.traces++;
    return b.mul(x, this.weight);
  }
}

/** A module of a function. */
export function moduleOf(forward, fields = {}) {
  return Object.assign(new (class extends Module {})(), { forward }, fields);
}

/** The options of a run or an export in training. */
export const TRAINING = { training: true };

/** A loss whose gradient with respect to the prediction is the target. */
export const dotLoss = (b, prediction, target) => b.reduceSum(b.mul(prediction, target));

/** The elements of a variable. */
export const read = async (variable) => (await variable.read()).toArray();

/** Asserts that numbers, or nested arrays of them, agree to float32's precision. */
export function assertClose(actual, expected, tolerance = 1e-5) {
  const [found, wanted] = [actual, expected].map((numbers) => [numbers].flat(Infinity));
  const isClose = (x, i) => Math.abs(x - wanted[i]) <= tolerance * Math.max(1, Math.abs(wanted[i]));
  assert.ok(found.length === wanted.length && found.every(isClose), `${found} is not ${wanted}`);
}
