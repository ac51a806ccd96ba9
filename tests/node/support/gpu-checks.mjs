// Holds what shaders compute against the CPU.

import assert from "node:assert/strict";
import { after, before } from "node:test";
import { init, randn, Session, shutdown, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { plainDevice } from "./gpu.mjs";
import { graphFor } from "./gpu-sessions.mjs";
import { VARIANTS } from "./gpu-variants.mjs";

/** Has the tests of a suite share a device with WebGPU's default limits, and with any `variants`. */
export function usePlainDevice(variants = {}) {
  let device;
  before(async () => {
    device = await plainDevice();
    device[VARIANTS] = (chosen) => ({ ...chosen, ...variants });
    await init({ gpu: device });
  });
  after(() => shutdown().then(() => device.destroy()));
}

/** Gives the results of the GPU and of the CPU. Fails if the first needed the CPU for any step. */
export async function runOnBoth(feeds, body, options = {}) {
  const graph = graphFor(feeds, (b, inputs) => ({
    ...[body(b, inputs)].flat(),
  }));
  const onGpu = await Session.create(graph, { device: "webgpu", ...options });
  const onCpu = await Session.create(graph, { optimize: false });
  try {
    const { steps } = await onGpu.profile(feeds);
    assert.deepEqual(
      steps.filter(({ device }) => device === "cpu"),
      [],
    );
    return [await onGpu.run(feeds), onCpu.runSync(feeds)];
  } finally {
    for (const each of [graph, onGpu, onCpu]) each.dispose();
  }
}

export const check = async (feeds, body) => assertSameResults(...(await runOnBoth(feeds, body)));

/** As `check`, but every bit must agree. */
export const checkExactly = async (feeds, body) =>
  assert.deepEqual(...(await runOnBoth(feeds, body)));

/** One node on operands of which those that are arrays stand for random ones of that shape. */
export function checkOp(op, operands, attributes = {}, options = {}) {
  const given = operands.map((operand) => (Array.isArray(operand) ? randn(operand) : operand));
  const feeds = Object.entries(given).filter(([, operand]) => operand);
  return check(Object.fromEntries(feeds), (b, inputs) =>
    b.op(
      op,
      given.map((_, i) => inputs[i] ?? null),
      attributes,
      options,
    ),
  ).catch((cause) => assert.fail(`${op} ${JSON.stringify(attributes)}: ${cause.message}`));
}

export const ints = (values, shape = [values.length]) =>
  tensor(BigInt64Array.from(values, BigInt), shape);

export const bytes = (...shape) =>
  tensor(
    Uint8Array.from({ length: shape.reduce((a, b) => a * b) }, (_, i) => i * 167 + (i >> 5)),
    shape,
  );
