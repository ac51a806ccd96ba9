// What the API tests share. Importing this starts the build that is under test.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { GraphBuilder, HeddleError, init, memory, Session } from "heddle";

export const initOptions = { simd: process.env.HEDDLE_SIMD === "baseline" ? "baseline" : "auto" };
await init(initOptions);

/** The spec of a float32 input. */
export const floats = (...shape) => ({ dtype: "float32", shape });

/** A graph of the inputs in `specs`, and the outputs that `body(builder, inputs)` gives. */
export function graphOf(specs, body) {
  const b = new GraphBuilder();
  try {
    const inputs = Object.entries(specs).map(([name, spec]) => [name, b.input(name, spec)]);
    return b.build(body(b, Object.fromEntries(inputs)));
  } finally {
    b.dispose();
  }
}

/** A session of such a graph. */
export async function sessionOf(specs, body, options) {
  const graph = graphOf(specs, body);
  try {
    return await Session.create(graph, options);
  } finally {
    graph.dispose();
  }
}

/** For assert.throws and assert.rejects: a HeddleError with this code that says all these things. */
export const failure =
  (code, ...mentions) =>
  (error) => {
    assert.ok(error instanceof HeddleError, error);
    assert.equal(error.code, code, error.message);
    for (const mention of mentions) assert.match(error.message, mention);
    return true;
  };

/** Fails unless this is a HeddleError after which the engine works, and so is what caused it. */
export function expectRefusal(error) {
  if (!(error instanceof HeddleError) || error.code === "internal") throw error;
  if (error.cause instanceof HeddleError) expectRefusal(error.cause);
  return true;
}

/**
 * Gives a function that fails if more memory is in use than now. The allocator gives a block up to
 * 16 bytes that would be too few for another, so the count of the same blocks varies a little.
 */
export function watchMemory(rounding = 128) {
  const before = memory().usedBytes;
  return () => {
    const growth = memory().usedBytes - before;
    assert.ok(growth <= rounding, `${growth} more bytes are in use`);
  };
}

/** What Python prints for these arguments. */
export function python(...args) {
  return execFileSync(process.env.HEDDLE_PYTHON, ["-B", ...args], { encoding: "utf8" });
}
