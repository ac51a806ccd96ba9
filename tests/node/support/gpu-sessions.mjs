// Small sessions that the tests of WebGPU share.

import { tensor, Variable } from "heddle";
import { floats, graphOf, sessionOf } from "./helpers.mjs";
import { specOf } from "./numbers.mjs";
import * as sessions from "./sessions.mjs";

export const onGpu = { device: "webgpu" };
export const values = ({ data }) => [...data];
export const doubler = (options = onGpu) => sessions.doubler(options);
export const devicesOf = async (session, feeds) =>
  (await session.profile(feeds)).steps.map(({ op, device }) => `${op} ${device}`);

/** A session that adds each feed to a variable, and that variable. */
export async function accumulator() {
  const total = new Variable(tensor([1, 2]));
  const session = await sessionOf(
    { x: floats(2) },
    (b, { x }) => {
      b.assign(total, b.add(total, x));
      return { y: b.neg(x) };
    },
    onGpu,
  );
  return { session, total };
}

/** The graph that `body` builds on inputs with the dtypes and shapes of `feeds`. */
export function graphFor(feeds, body) {
  const specs = Object.entries(feeds).map(([name, feed]) => [name, specOf(feed)]);
  return graphOf(Object.fromEntries(specs), body);
}
