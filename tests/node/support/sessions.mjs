// Small sessions that tests on this thread, in a worker and on a GPU share.

import { tensor } from "heddle";
import { floats, sessionOf } from "./helpers.mjs";

export const doubler = (options) =>
  sessionOf({ x: floats("n") }, (b, { x }) => ({ y: b.mul(x, 2) }), options);

/** Adds each feed to a running total, `steps` times over. */
export const accumulator = (options) =>
  sessionOf(
    { x: floats("n"), sum: floats("n"), steps: { dtype: "int64", shape: [] } },
    (b, { x, sum, steps }) => {
      const body = (total) => [b.add(total, x)];
      const [next] = b.whileLoop([sum], () => tensor(true), body, { maxIterations: steps });
      return { y: b.identity(next), next };
    },
    { state: { sum: "next" }, ...options },
  );

/** The feeds of an accumulator, and a number of steps that it never finishes. */
export const add = (x, steps = 1n) => ({ x: tensor([x]), steps: tensor(steps) });
export const FOREVER = 2n ** 62n;
