// The tuned convolutions against their definition, and the layouts that whole networks keep.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, randn, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";
import { assertSteps } from "../support/steps.mjs";

manualSeed(7);

const ints = (values) => tensor(values.map(BigInt));
const op = (b, type, inputs, attributes) => b.op(type, inputs, attributes)[0];

/** ONNX's Conv of two spatial axes, summed in float64. */
function referenceConv(x, w, bias, { strides, dilations, pads, group }) {
  const [batch, channels, height, width] = x.shape;
  const [outputs, inputs, rows, columns] = w.shape;
  const [down, across] = [0, 1].map((axis) => {
    const span = (w.shape[2 + axis] - 1) * dilations[axis] + 1;
    return Math.floor((x.shape[2 + axis] + pads[axis] + pads[axis + 2] - span) / strides[axis]) + 1;
  });
  const y = new Float32Array(batch * outputs * down * across);
  for (let i = 0; i < y.length; i++) {
    const plane = Math.floor(i / (down * across));
    const output = plane % outputs;
    const first =
      Math.floor(plane / outputs) * channels + Math.floor(output / (outputs / group)) * inputs;
    let sum = bias.data[output];
    for (let tap = 0; tap < rows * columns; tap++) {
      const row = (Math.floor(i / across) % down) * strides[0];
      const top = row + Math.floor(tap / columns) * dilations[0] - pads[0];
      const left = (i % across) * strides[1] + (tap % columns) * dilations[1] - pads[1];
      if (top < 0 || top >= height || left < 0 || left >= width) continue;
      for (let c = 0; c < inputs; c++) {
        const weight = w.data[(output * inputs + c) * rows * columns + tap];
        sum += x.data[((first + c) * height + top) * width + left] * weight;
      }
    }
    y[i] = sum;
  }
  return tensor(y, [batch, outputs, down, across]);
}

/** Checks a convolution with a residual and an activation, on an input in either layout. */
async function checkConv(shape, weightShape, given = {}, inputOf = randn) {
  const attributes = { strides: [1, 1], dilations: [1, 1], pads: [1, 1, 1, 1], group: 1, ...given };
  const [x, w, bias] = [inputOf(shape), randn(weightShape), randn([weightShape[0]])];
  const sums = referenceConv(x, w, bias, attributes);
  const residual = randn(sums.shape);
  const activated = sums.data.map((sum, i) => {
    const total = sum + residual.data[i];
    return total / (1 + Math.exp(-total));
  });
  const session = await sessionOf({ x: floats(...shape) }, (b, { x }) => {
    const identity = b.constant(tensor(Array(shape[1]).fill(1), [shape[1], 1, 1, 1]));
    const channelsLast = op(b, "Conv", [x, identity], { group: shape[1] });
    const total = b.add(op(b, "Conv", [channelsLast, w, bias], attributes), residual);
    return {
      sums: op(b, "Conv", [x, w, bias], attributes),
      activated: b.mul(total, b.sigmoid(total)),
    };
  });
  try {
    assertSameResults(session.runSync({ x }), { sums, activated: tensor(activated, sums.shape) });
  } catch (cause) {
    throw new Error(`[${shape}] with [${weightShape}], ${JSON.stringify(given)}`, { cause });
  } finally {
    session.dispose();
  }
}

test("convolutions of few channels", async () => {
  await checkConv([2, 3, 37, 41], [10, 3, 3, 3], { strides: [2, 2] });
  await checkConv([1, 3, 15, 14], [8, 3, 7, 7], { strides: [2, 2], pads: [3, 3, 3, 3] });
  await checkConv([3, 15, 4, 5], [3, 15, 2, 2], { dilations: [2, 1], pads: [0, 4, 2, 3] });
  await checkConv([1, 3, 16, 32], [20, 3, 16, 16], { strides: [16, 16], pads: [0, 0, 0, 0] });
  await checkConv([1, 1, 1, 700], [300, 1, 1, 255], { strides: [1, 128], pads: [0, 9, 0, 0] });
  await checkConv([1, 2, 1, 1], [5, 2, 3, 3]);
});

test("depthwise convolutions", async () => {
  for (const size of [3, 4, 5, 7]) {
    for (const stride of [1, 2]) {
      const pads = [size >> 1, size >> 1, size >> 1, size - 1];
      for (const [group, width] of [
        [4, 1],
        [7, 9],
        [33, 30],
      ]) {
        const attributes = { group, pads, strides: [stride, stride] };
        await checkConv([2, group, 5, width], [group, 1, size, size], attributes);
      }
    }
  }
});

test("Winograd convolutions, however their squares and weights are shared", async () => {
  await checkConv([1, 16, 7, 5], [20, 16, 3, 3]);
  await checkConv([2, 20, 18, 19], [76, 20, 3, 3], { pads: [0, 2, 1, 0] });
  await checkConv([2, 16, 29, 30], [36, 16, 3, 3]);
  await checkConv([1, 132, 7, 6], [140, 132, 3, 3]);
  await checkConv([64, 16, 5, 7], [1028, 16, 3, 3]);
});

test("SiLU keeps its digits over the whole range", async () => {
  const finite = Array.from({ length: 4001 }, (_, i) => Math.fround((i - 2000) / 23.7));
  const extremes = [Number.POSITIVE_INFINITY, 3e38, -200, 0, Number.NaN].map(Math.fround);
  const session = await sessionOf({ x: floats("n") }, (b, { x }) => ({ y: op(b, "Swish", [x]) }));
  const run = (values) => session.runSync({ x: tensor(values) }).y.toArray();
  for (const [i, y] of run(finite).entries()) {
    const expected = finite[i] / (1 + Math.exp(-finite[i]));
    assert.ok(
      Math.abs(y - expected) <= 4 * 2 ** -23 * Math.abs(expected),
      `${finite[i]} gives ${y}`,
    );
  }
  const [infinite, large, ...others] = run(extremes);
  assert.deepEqual([infinite, ...others], [Number.POSITIVE_INFINITY, -0, 0, Number.NaN]);
  assert.ok(Math.abs(large / 3e38 - 1) < 1e-6);
  session.dispose();
});

const CONV = "ChannelsLastConv";

function conv(b, x, outputs, size = 1, attributes = { pads: Array(4).fill(size >> 1) }) {
  const weights = b.mul(randn([outputs, x.shape[1], size, size]), 0.2);
  return op(b, "Conv", [x, weights], attributes);
}

/** Requires the steps between a network's first convolution and its last. */
const checkBetween = (steps, middle) =>
  assertSteps({ x: [2, 3, 6, 10] }, [CONV, steps, CONV, "Transpose"].flat().join(" "), (b, { x }) =>
    conv(b, middle(b, conv(b, x, 24, 3)), 9),
  );

test("activations with operands of their own are epilogues", async () => {
  await checkBetween([], (b, x) => b.prelu(x, randn([24, 1, 1])));
  await checkBetween([], (b, x) => b.add(b.mul(b.relu(x), randn([24, 1, 1])), 0.5));
  await checkBetween([], (b, x) => b.mul(x, b.tanh(b.softplus(x))));
  await checkBetween([CONV], (b, x) => b.add(b.leakyRelu(conv(b, x, 24, 3)), x));
});

test("channels stay last through a network", async () => {
  await checkBetween(["ReduceMean", CONV, "Mul"], (b, x) =>
    b.mul(x, b.hardSigmoid(conv(b, op(b, "GlobalAveragePool", [x]), 24))),
  );
  await checkBetween(["ChannelsLastPool", "Resize", "Concat"], (b, x) => {
    const pooled = op(b, "MaxPool", [x], { kernel_shape: [2, 2], strides: [2, 2] });
    return b.concat([op(b, "Resize", [pooled, null, tensor([1, 1, 2, 2])]), x], 1);
  });
  await checkBetween(["Split", CONV, "Concat"], (b, x) => {
    const [kept, changed] = b.split(x, [10, 14], { axis: 1 });
    return b.concat([kept, conv(b, changed, 6)], 1);
  });
});

test("a shuffle of channels or of pixels is one Transpose", async () => {
  await checkBetween(["Reshape", "Transpose", "Reshape"], (b, x) => {
    const groups = b.transpose(b.reshape(x, [2, 3, 8, 6, 10]), { permutation: [0, 2, 1, 3, 4] });
    return b.reshape(groups, [2, 24, 6, 10]);
  });
  await checkBetween(["Reshape", "Transpose", "Reshape"], (b, x) =>
    op(b, "DepthToSpace", [x], { blocksize: 2, mode: "CRD" }),
  );
  await assertSteps({ x: [2, 3, 8, 12] }, `${CONV} Reshape`, (b, { x }) => {
    const patches = b.reshape(conv(b, x, 5, 4, { strides: [4, 4] }), [2, 5, 6]);
    return b.transpose(patches, { permutation: [0, 2, 1] });
  });
});

test("a convolution absorbs a Pad only if that adds zeros around the image", async () => {
  const padded =
    (pads, value, mode = "constant") =>
    (b, x) =>
      op(b, "Pad", [x, ints(pads), value], { mode });
  const around = [0, 0, 1, 0, 0, 0, 2, 3];
  await checkBetween([], padded(around, null));
  await checkBetween([], padded(around, 0));
  await checkBetween(["Pad"], padded(around, 1));
  await checkBetween(["Pad"], padded(around, null, "edge"));
  await checkBetween(["Pad"], padded([0, 0, -1, 0, 0, 0, 1, 1], null));
  await checkBetween(["Pad"], padded([0, 1, 1, 0, 0, 0, 1, 1], null));
  await assertSteps({ x: [1, 3, 5, 5] }, `${CONV} Transpose`, (b, { x }) =>
    conv(b, padded(around, null)(b, x), 4, 3),
  );
});

test("a depthwise convolution expands its input line by line", async () => {
  const depthwise = (b, x, size, stride) => {
    const group = x.shape[1];
    const attributes = { group, strides: [stride, stride], pads: [size >> 1, 1, 1, size - 1] };
    return op(b, "Conv", [x, randn([group, 1, size, size]), randn([group])], attributes);
  };
  const expand = (b, x) => op(b, "Conv", [x, randn([70, x.shape[1], 1, 1]), randn([70])]);
  const fused = "Transpose PointwiseDepthwiseConv Transpose";
  for (const [size, stride] of [
    [3, 1],
    [3, 2],
    [5, 2],
    [2, 3],
  ]) {
    await assertSteps({ x: [2, 5, 23, 51] }, fused, (b, { x }) =>
      b.tanh(depthwise(b, b.clamp(expand(b, x), { minValue: 0, maxValue: 2 }), size, stride)),
    );
  }
  await assertSteps({ x: [3, 9, 1, 200] }, fused, (b, { x }) =>
    b.relu(depthwise(b, b.add(b.hardSwish(expand(b, x)), 1), 3, 1)),
  );

  const apart = `Transpose ${CONV} ${CONV} Transpose`;
  const shapes = { x: [1, 5, 4, 50] };
  await assertSteps(shapes, apart, (b, { x }) => {
    const wide = expand(b, x);
    const attributes = { group: 70, pads: [1, 1, 1, 1] };
    return b.add(op(b, "Conv", [wide, randn([70, 1, 3, 3])], attributes), wide);
  });
  await assertSteps(shapes, apart, (b, { x }) =>
    depthwise(b, b.prelu(expand(b, x), randn([70, 1, 1])), 3, 1),
  );
  for (const attributes of [{ strides: [2, 1] }, { pads: [1, 0, 0, 0] }]) {
    await assertSteps(shapes, apart, (b, { x }) =>
      depthwise(b, conv(b, x, 8, 1, attributes), 3, 1),
    );
  }
});

test("a convolution is right where it skips the zeros of a ReLU", async () => {
  const rectified = (shape) =>
    tensor(
      randn(shape).data.map((x) => Math.max(x, 0)),
      shape,
    );
  await checkConv([2, 70, 19, 21], [99, 70, 1, 1], { pads: [0, 0, 0, 0] }, rectified);
  await checkConv([1, 130, 41, 43], [75, 130, 1, 1], { strides: [2, 2] }, rectified);
  await checkConv([1, 160, 29, 27], [136, 160, 2, 2], { strides: [2, 2] }, rectified);
});
