// Convolutions, pools and Col2Im against their definitions in float64, at seeded shapes that reach
// each kernel: Toom-Cook filtering, lines of few channels, and taps that lie in padding.

import assert from "node:assert/strict";
import { test } from "node:test";
import { manualSeed, rand, randn, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { floats, sessionOf } from "../support/helpers.mjs";
import { assertSteps } from "../support/steps.mjs";

manualSeed(11);

const sizeOf = (shape) => shape.reduce((a, b) => a * b, 1);
const between = (least, most) => least + Math.floor(rand([1]).data[0] * (most - least + 1));
const oneOf = (...choices) => choices[between(0, choices.length - 1)];
const op = (b, type, inputs, attributes) => b.op(type, inputs, attributes)[0];
const SPECIALS = [Number.NaN, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];

/** A random tensor, in which a few elements may be NaN or infinite. */
function inputOf(shape, hasSpecials) {
  const x = randn(shape);
  for (const value of hasSpecials ? SPECIALS : []) x.data[between(0, x.data.length - 1)] = value;
  return x;
}

/** A window's attributes, with their defaults spelled out. */
function windowOf(kernel_shape, given = {}) {
  const ones = kernel_shape.map(() => 1);
  const pads = [...ones, ...ones].fill(0);
  return { kernel_shape, strides: ones, dilations: ones, pads, ...given };
}

const spanOf = ({ kernel_shape, dilations }, axis) =>
  (kernel_shape[axis] - 1) * dilations[axis] + 1;
const paddingOf = ({ pads }, axis) => pads[axis] + pads[axis + pads.length / 2];

const positionsIn = (sizes, window) =>
  sizes.map((size, axis) => {
    const travel = size + paddingOf(window, axis) - spanOf(window, axis);
    return Math.floor(travel / window.strides[axis]) + 1;
  });

/** Each `[position, tap, element]` at which a window meets an image, numbered in row-major order. */
function meetingsOf(sizes, positions, { kernel_shape, strides, dilations, pads }) {
  let meetings = [[0, 0, 0]];
  for (const [axis, size] of sizes.entries()) {
    const own = [];
    for (let position = 0; position < positions[axis]; position++) {
      for (let tap = 0; tap < kernel_shape[axis]; tap++) {
        const element = position * strides[axis] + tap * dilations[axis] - pads[axis];
        if (element >= 0 && element < size) own.push([position, tap, element]);
      }
    }
    const counts = [positions[axis], kernel_shape[axis], size];
    meetings = meetings.flatMap((outer) =>
      own.map((inner) => inner.map((number, i) => outer[i] * counts[i] + number)),
    );
  }
  return meetings;
}

/** Conv or ConvTranspose, as float64 sums and their shape. */
function referenceConv(type, x, w, bias, attributes) {
  const transposed = type === "ConvTranspose";
  const [batch, channels, ...sizes] = x.shape;
  const results = transposed
    ? sizes.map(
        (size, axis) =>
          (size - 1) * attributes.strides[axis] +
          spanOf(attributes, axis) -
          paddingOf(attributes, axis) +
          (attributes.output_padding?.[axis] ?? 0),
      )
    : positionsIn(sizes, attributes);
  const meetings = transposed
    ? meetingsOf(results, sizes, attributes).map((meeting) => meeting.reverse())
    : meetingsOf(sizes, results, attributes);
  const flat = Int32Array.from(meetings.flat());
  const [from, to, taps] = [sizes, results, attributes.kernel_shape].map(sizeOf);
  const count = bias.data.length;
  const [inputs, outputs] = [channels / attributes.group, count / attributes.group];
  const sums = new Float64Array(batch * count * to);
  const [elements, weights] = [x.data, w.data];
  for (let plane = 0; plane < batch * count; plane++) {
    const output = plane % count;
    const y = sums.subarray(plane * to, (plane + 1) * to).fill(bias.data[output]);
    for (let i = 0; i < inputs; i++) {
      const input = Math.floor(output / outputs) * inputs + i;
      const image = (Math.floor(plane / count) * channels + input) * from;
      const filter =
        (transposed ? input * outputs + (output % outputs) : output * inputs + i) * taps;
      for (let k = 0; k < flat.length; k += 3) {
        y[flat[k]] += elements[image + flat[k + 2]] * weights[filter + flat[k + 1]];
      }
    }
  }
  return { sums, shape: [batch, count, ...results] };
}

/** Runs a graph of one input, whose last axis is free, and names `what` if its results differ. */
async function check(what, x, body, expected, tolerance) {
  const session = await sessionOf({ x: floats(...x.shape.slice(0, -1), "n") }, (b, inputs) =>
    body(b, inputs.x),
  );
  try {
    assertSameResults(session.runSync({ x }), expected, tolerance);
  } catch (cause) {
    throw new Error(`[${x.shape}], ${JSON.stringify(what)}`, { cause });
  } finally {
    session.dispose();
  }
}

/** Checks a layer alone, and one with channels last, a residual and an activation. */
async function checkConv(type, shape, outputs, window, hasSpecials) {
  const attributes = { group: 1, ...window };
  const [first, second] = type === "Conv" ? [outputs, shape[1]] : [shape[1], outputs];
  const w = randn([first, second / attributes.group, ...attributes.kernel_shape]);
  const [x, bias] = [inputOf(shape, hasSpecials), randn([outputs])];
  const { sums, shape: result } = referenceConv(type, x, w, bias, attributes);
  const residual = randn(result);
  const leaky = (total) => (total < 0 ? total / 4 : total);
  const expected = {
    sums: tensor(Float32Array.from(sums), result),
    activated: tensor(
      Float32Array.from(sums, (sum, i) => leaky(sum + residual.data[i])),
      result,
    ),
  };
  const body = (b, input) => {
    const ones = shape.slice(2).fill(1);
    const identity = tensor(Array(shape[1]).fill(1), [shape[1], 1, ...ones]);
    const channelsLast = op(b, "Conv", [input, identity], { group: shape[1] });
    const total = b.add(op(b, type, [channelsLast, w, bias], attributes), residual);
    return {
      sums: op(b, type, [input, w, bias], attributes),
      activated: op(b, "LeakyRelu", [total], { alpha: 0.25 }),
    };
  };
  await check({ type, outputs, hasSpecials, attributes }, x, body, expected);
}

/** A window of seeded sizes, whose padding differs from side to side. */
function randomWindow(rank, { taps, stride, dilation }) {
  const each = (most) => Array.from({ length: rank }, () => between(1, most));
  const window = windowOf(each(taps), { strides: each(stride), dilations: each(dilation) });
  window.pads = window.pads.map((_, i) => between(0, window.kernel_shape[i % rank] - 1));
  return window;
}

/** Sizes that the window fits, of which the last is longer by up to `line`. */
const sizesFor = (window, line) =>
  window.kernel_shape.map(
    (_, axis, { length }) => spanOf(window, axis) + between(0, axis + 1 === length ? line : 5),
  );

test("1-D convolutions of 2 to 25 taps, short and long", async () => {
  for (let taps = 2; taps <= 25; taps += taps < 13 ? 1 : 6) {
    for (const length of [between(100, 250), between(1200, 1400)]) {
      const dilations = [oneOf(1, 2, 3, 4)];
      const pads = [between(0, 2 * taps), between(0, taps)];
      const shape = [length < 1000 ? 2 : 1, between(24, 35), length];
      const window = windowOf([taps], { dilations, pads });
      await checkConv("Conv", shape, between(32, 70), window, between(0, 1) === 1);
    }
  }
});

test("Toom-Cook filtering with strides, long dilations and several axes", async () => {
  for (const hasSpecials of [false, true]) {
    for (const [shape, outputs, window] of [
      [[2, 33, 1301], 41, windowOf([8], { strides: [2], pads: [3, 1] })],
      [[1, 30, 901], 65, windowOf([13], { strides: [3], pads: [0, 7] })],
      [[1, 24, 1500], 36, windowOf([7], { dilations: [37], pads: [100, 11] })],
      [[2, 17, 13, 39], 34, windowOf([5, 5], { pads: [2, 1, 0, 3] })],
      [[1, 26, 9, 47], 40, windowOf([3, 3], { dilations: [3, 2], pads: [3, 2, 1, 2] })],
      [
        [1, 19, 3, 5, 30],
        33,
        windowOf([2, 3, 6], { strides: [1, 2, 1], pads: [1, 0, 2, 0, 1, 3] }),
      ],
    ]) {
      await checkConv("Conv", shape, outputs, window, hasSpecials);
    }
  }
});

test("Toom-Cook filtering is about as exact as Winograd's, and is left out of an unoptimised graph", async () => {
  const run = async (x, w, options) => {
    const session = await sessionOf(
      { x: floats(...x.shape) },
      (b, inputs) => ({ y: op(b, "Conv", [inputs.x, w]) }),
      options,
    );
    const { y } = session.runSync({ x });
    session.dispose();
    return y.data;
  };
  const errorOf = async (sizes, kernel) => {
    const [x, w] = [randn([1, 64, ...sizes]), randn([32, 64, ...kernel])];
    const attributes = { ...windowOf(kernel), group: 1 };
    const { sums } = referenceConv("Conv", x, w, tensor(Array(32).fill(0)), attributes);
    const y = await run(x, w);
    assert.notDeepEqual(y, await run(x, w, { optimize: false }));
    return Math.hypot(...sums.map((sum, i) => sum - y[i])) / Math.hypot(...sums);
  };
  const winograd = await errorOf([26, 26], [3, 3]);
  for (const taps of [3, 5, 7, 9, 11]) {
    const error = await errorOf([600], [taps]);
    assert.ok(error < 1.1 * winograd, `${taps} taps are off by ${error}, and 3×3 by ${winograd}`);
  }
});

test("inputs that would overflow the transforms give finite sums", async () => {
  const x = tensor(
    randn([32 * 500]).data.map((value) => value * 1e36),
    [1, 32, 500],
  );
  const [w, bias] = [randn([32, 32, 7]), randn([32])];
  const { sums, shape } = referenceConv("Conv", x, w, bias, { ...windowOf([7]), group: 1 });
  const y = tensor(Float32Array.from(sums), shape);
  await check("large", x, (b, input) => ({ y: op(b, "Conv", [input, w, bias]) }), { y });
});

test("convolutions whose taps lie mostly in padding", async () => {
  for (const dilation of [5, 12, 30]) {
    const pads = [dilation, dilation + 1, dilation - 2, dilation];
    const window = windowOf([3, 3], { dilations: [dilation, dilation], pads });
    await checkConv("Conv", [2, 18, 11, 17], 21, window, dilation === 12);
  }
  await checkConv("Conv", [1, 16, 2, 3], 9, windowOf([1, 1], { pads: [3, 8, 2, 9] }));
});

test("convolutions of few outputs in each group, in both directions", async () => {
  for (let i = 0; i < 120; i++) {
    const type = oneOf("Conv", "ConvTranspose");
    const rank = oneOf(1, 2, 2, 3);
    const window = randomWindow(rank, { taps: 9 - 2 * rank, stride: oneOf(1, 4), dilation: 2 });
    const group = oneOf(1, 1, 2, 3, 5);
    const sizes = sizesFor(window, [0, 2000, 120, 40][rank]);
    const shape = [between(1, 2), group * between(1, 5), ...sizes];
    await checkConv(type, shape, group * between(1, 7), { ...window, group }, i % 2 === 0);
  }
  await checkConv("Conv", [1, 1, 4000], 1, windowOf([127], { pads: [126, 0] }), true);
  await checkConv("Conv", [1, 2, 4000], 2, windowOf([200], { strides: [160] }));
  await checkConv("Conv", [1, 41, 9, 333], 3, windowOf([3, 3], { pads: [2, 1, 1, 0] }), true);
  await checkConv(
    "Conv",
    [2, 6, 7, 45],
    4,
    windowOf([1, 2], { group: 2, pads: [1, 0, 1, 0] }),
    true,
  );
  await checkConv("Conv", [2, 3, 70, 1], 2, windowOf([4, 1], { pads: [1, 0, 2, 0] }));
});

test("transposed 1-D convolutions whose taps are a multiple of the stride", async () => {
  for (let i = 0; i < 24; i++) {
    const stride = oneOf(1, 2, 5, 16);
    const window = windowOf([stride * between(1, 4)], { strides: [stride] });
    window.pads = oneOf([0, 0], [between(0, stride), between(0, stride)]);
    window.output_padding = [oneOf(0, stride - 1)];
    const shape = [between(1, 2), oneOf(3, 22, 41), between(3, 150)];
    await checkConv("ConvTranspose", shape, oneOf(1, 3, 12), window, i % 2 === 0);
  }
});

test("few channels need no Transpose, and a transposed 1-D convolution is a plain one", async () => {
  const image = { x: [2, 3, 9, 40] };
  await assertSteps(image, "ChannelsLastConv", (b, { x }) =>
    op(b, "Conv", [x, randn([3, 1, 5, 5])], { group: 3 }),
  );
  await assertSteps(image, "ChannelsLastConvTranspose", (b, { x }) =>
    op(b, "ConvTranspose", [x, randn([3, 2, 3, 3])], { strides: [2, 2] }),
  );
  await assertSteps(image, "ChannelsLastPool", (b, { x }) =>
    op(b, "MaxPool", [x], { kernel_shape: [2, 2], strides: [2, 2] }),
  );
  await assertSteps(
    { x: [1, 20, 30] },
    "Transpose ChannelsLastConv Reshape Transpose",
    (b, { x }) => op(b, "ConvTranspose", [x, randn([20, 6, 8])], { strides: [4] }),
  );
});

test("pools of few channels, of large windows, and with indices", async () => {
  for (let i = 0; i < 80; i++) {
    const rank = oneOf(1, 2, 2, 3);
    const window = randomWindow(rank, { taps: oneOf(3, 10 - 2 * rank), stride: 3, dilation: 2 });
    const sizes = sizesFor(window, 40);
    const x = inputOf([between(1, 2), oneOf(1, 2, 3, 6), ...sizes], i % 2 === 0);
    // Ties, of which the first wins.
    x.data.set(x.data.map((value) => Math.round(3 * value) + 0));
    const positions = positionsIn(sizes, window);
    const [from, to] = [sizes, positions].map(sizeOf);
    const shape = [...x.shape.slice(0, 2), ...positions];
    const windows = Array.from({ length: sizeOf(shape) }, () => []);
    for (const [position, , element] of meetingsOf(sizes, positions, window)) {
      for (let plane = 0; plane * to < windows.length; plane++) {
        windows[plane * to + position].push(plane * from + element);
      }
    }
    const each = (reduce) =>
      tensor(
        Float32Array.from(windows, (offsets) => reduce(offsets.map((at) => x.data[at]))),
        shape,
      );
    const sum = (values) => values.reduce((a, b) => a + b);
    const largest = each((values) => Math.max(...values));
    const firsts = windows.map((offsets, k) =>
      BigInt(offsets.find((at) => Object.is(x.data[at], largest.data[k]))),
    );
    const body = (b, input) => {
      const [found, indices] = b.op("MaxPool", [input], window, { outputs: 2 });
      return {
        found,
        indices,
        largest: op(b, "MaxPool", [b.add(input, 0)], window),
        mean: op(b, "AveragePool", [input], window),
        padded: op(b, "AveragePool", [input], { ...window, count_include_pad: 1 }),
      };
    };
    await check(window, x, body, {
      found: largest,
      indices: tensor(BigInt64Array.from(firsts), shape),
      largest,
      mean: each((values) => sum(values) / values.length),
      padded: each((values) => sum(values) / sizeOf(window.kernel_shape)),
    });
  }
});

test("Col2Im of any rank, with short and long strides", async () => {
  for (let i = 0; i < 40; i++) {
    const rank = oneOf(1, 2, 3);
    const window = randomWindow(rank, {
      taps: rank === 1 ? 30 : 5,
      stride: oneOf(1, 3, 12),
      dilation: 2,
    });
    const { kernel_shape: block, ...attributes } = window;
    const sizes = sizesFor(window, 60);
    const positions = positionsIn(sizes, window);
    const [pixels, taps, count] = [sizes, block, positions].map(sizeOf);
    const x = inputOf([2, 3 * taps, count], i % 2 === 0);
    const sums = new Float64Array(6 * pixels);
    for (const [position, tap, element] of meetingsOf(sizes, positions, window)) {
      for (let plane = 0; plane < 6; plane++) {
        sums[plane * pixels + element] += x.data[(plane * taps + tap) * count + position];
      }
    }
    const shapes = [sizes, block].map((values) => tensor(values.map(BigInt)));
    const body = (b, input) => ({ y: op(b, "Col2Im", [input, ...shapes], attributes) });
    await check(window, x, body, { y: tensor(Float32Array.from(sums), [2, 3, ...sizes]) });
  }
});
