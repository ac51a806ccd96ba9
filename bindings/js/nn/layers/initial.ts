// PyTorch's initial distributions.

import { Variable } from "../../graph/variable.js";
import { rand } from "../../tensor/fill.js";

/** A variable that is uniform between `-bound` and `bound`. */
export function uniformVariable(shape: readonly number[], bound: number): Variable {
  const initial = rand(shape);
  const data = initial.data as Float32Array;
  for (let i = 0; i < data.length; i++) data[i] = (2 * data[i]! - 1) * bound;
  return new Variable(initial);
}

/** The weight or bias of a layer whose outputs each have `fanIn` inputs. */
export function layerVariable(shape: readonly number[], fanIn: number): Variable {
  return uniformVariable(shape, 1 / Math.sqrt(fanIn));
}
