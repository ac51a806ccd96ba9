// The 8-bit kernels on this processor's own instructions, and the rewrites that lead to them.

import assert from "node:assert/strict";
import { test } from "node:test";
import { Session, tensor } from "heddle";
import { assertSameResults } from "../random-graphs/compare.mjs";
import { product, Random, range } from "../random-graphs/composer.mjs";
import { graphOf } from "../support/helpers.mjs";

const random = new Random(5);

/** Bytes whose distance from the middle of their dtype is what `draw` gives. */
function bytes(dtype, shape, draw = () => random.integer(-128, 127)) {
  const middle = dtype === "uint8" ? 128 : 0;
  const elements = range(product(shape)).map(() => middle + Math.min(Math.max(draw(), -128), 127));
  return tensor(elements, shape, dtype);
}

/** Like trained weights: mostly small, with a share of large ones. */
const bell = (spread, outliers) => () =>
  random.chance(outliers)
    ? random.pick([-128, 127])
    : random.integer(-spread, spread) + random.integer(-spread, spread);

/** The steps and the results of `body(op, x)`, which gives a value or several. */
async function run(x, body, options) {
  const graph = graphOf({ x: { dtype: x.dtype, shape: x.shape } }, (b, inputs) => {
    const op = (type, operands, attributes, outputs = 1) => {
      const values = operands.map((each) => (each?.data ? b.constant(each) : each));
      const [, domain, name] = type.match(/^(?:(.*)\.)?(\w+)$/);
      const results = b.op(name, values, attributes, { outputs, domain });
      return outputs === 1 ? results[0] : results;
    };
    return Object.fromEntries([body(op, inputs.x)].flat().map((y, i) => [`output${i}`, y]));
  });
  const session = await Session.create(graph, options);
  try {
    const { steps } = await session.profile({ x });
    return { steps: steps.map(({ op }) => op).join(" "), results: session.runSync({ x }) };
  } finally {
    session.dispose();
    graph.dispose();
  }
}

const [FLOAT, INT32, DOUBLE] = [1, 6, 11];

/** Holds MatMulInteger or ConvInteger against the same product in float64. */
async function assertExact(type, [x, w, xZero, wZero], attributes = {}) {
  const { results } = await run(x, (op, input) => {
    const real = (value) => op("Cast", [value], { to: DOUBLE });
    const perFilter = type === "Conv" && wZero.shape.length === 1;
    const filterShape = w.shape.map((size, axis) => (axis === 0 ? size : 1));
    const spread = perFilter ? tensor(wZero.data, filterShape) : wZero;
    const factors = [op("Sub", [real(input), real(xZero)]), op("Sub", [real(w), real(spread)])];
    return [
      op(`${type}Integer`, [input, w, xZero, wZero], attributes),
      op("Cast", [op(type, factors, attributes)], { to: INT32 }),
    ];
  });
  assertSameResults({ y: results.output0 }, { y: results.output1 }, 0);
}

const DTYPES = ["uint8", "int8"];
const DRAWS = [undefined, bell(32, 0), bell(40, 0.01), bell(3, 0.002)];

test("8-bit matrix products are exact, whatever the sizes and the spread of the values", async () => {
  for (let i = 0; i < 160; i++) {
    const [left, right] = [random.pick(DTYPES), random.pick(DTYPES)];
    const rows = random.pick([1, 2, 3, 4, 5, 6, 7, 13, 70]);
    const depth = random.pick([1, 3, 4, 17, 64, 301]);
    const columns = random.pick([1, 3, 8, 17, 100, 210]);
    const batch = random.pick([[], [], [2]]);
    await assertExact("MatMul", [
      bytes(left, [...batch, rows, depth], random.pick(DRAWS)),
      bytes(right, [...(random.chance() ? batch : []), depth, columns], random.pick(DRAWS)),
      bytes(left, random.chance(0.15) ? [rows, 1] : [], random.pick(DRAWS)),
      bytes(right, random.pick([[], [columns]]), random.pick([() => 0, undefined])),
    ]);
  }
});

test("sums that reach the bounds of 16 bits are exact", async () => {
  // With equal elements, the bound that ends a run of 16-bit sums is met with equality.
  for (const weight of [-128, -65, -64, -16, -1, 1, 16, 33, 64, 65, 127]) {
    for (const [element, zero] of [
      [127, -128],
      [-128, 127],
      [0, -128],
      [127, 111],
      [127, 112],
      [-128, -112],
      [127, 127],
    ]) {
      await assertExact("MatMul", [
        bytes("uint8", [5, 600], () => element),
        bytes("int8", [600, 8], () => weight),
        bytes("uint8", [], () => zero),
        bytes("int8", [], () => 0),
      ]);
    }
  }
});

test("8-bit convolutions are exact", async () => {
  const cases = [
    [[2, 3, 11, 9], [10, 3, 3, 3], { strides: [2, 1], pads: [1, 0, 2, 1] }],
    [[1, 40, 9, 9], [24, 40, 1, 1], {}],
    [[1, 20, 6, 5], [7, 20, 1, 1], { strides: [2, 2], pads: [1, 1, 0, 1] }],
    [[1, 36, 7, 7], [18, 18, 3, 3], { group: 2, pads: [1, 1, 1, 1] }],
    [[2, 19, 13, 14], [19, 1, 3, 3], { group: 19, pads: [1, 1, 1, 1] }],
    [[1, 32, 9, 8], [32, 1, 2, 5], { group: 32, strides: [2, 2], auto_pad: "SAME_UPPER" }],
    [[1, 5, 6, 90], [4, 5, 2, 3], { dilations: [1, 2], pads: [0, 3, 1, 0] }],
    [[3, 16, 30], [16, 1, 1], { group: 16 }],
    [[1, 16, 30], [32, 1, 4], { group: 16, dilations: [3], pads: [5, 0] }],
    [[2, 5, 3, 4, 5], [3, 5, 2, 3, 2], { pads: [1, 1, 0, 0, 1, 1] }],
  ];
  for (const [x, w, attributes] of cases) {
    for (const [i, draw] of DRAWS.entries()) {
      const [left, right] = [DTYPES[i % 2], DTYPES[i >> 1]];
      const zeros = [bytes(left, []), bytes(right, i % 3 === 0 ? [w[0]] : [])];
      await assertExact("Conv", [bytes(left, x), bytes(right, w, draw), ...zeros], attributes);
    }
  }
});

/** Requires the steps, and that they give what the graph does as written. */
async function assertFused(x, steps, body) {
  const fused = await run(x, body);
  assert.equal(fused.steps, steps);
  assertSameResults(fused.results, (await run(x, body, { optimize: false })).results);
}

const reals = (...shape) => random.tensor(shape, "float32");
const offsets = (count) =>
  tensor(
    range(count).map(() => random.integer(-900, 900)),
    [count],
    "int32",
  );
/** Powers of two keep float arithmetic exact, so that no result rounds to another step. */
const power = (exponent) => tensor([2 ** exponent], []);
const powers = (count, exponent) =>
  tensor(
    range(count).map((i) => 2 ** (exponent - (i % 3))),
    [count],
  );

/** QuantizeLinear and DequantizeLinear, with a zero point that counts from the dtype's middle. */
const conversions = (dtype) =>
  ["QuantizeLinear", "DequantizeLinear"].map(
    (type) => (op, x, scale, zero) =>
      op(type, [x, tensor([scale], []), bytes(dtype, [], () => zero)]),
  );

/** As ONNX Runtime's quantiser writes it, with the sigmoid quantised too. */
function silu(op, dtype, x) {
  const [quantize, real] = conversions(dtype);
  const gate = quantize(op, op("Sigmoid", [real(op, x, 0.05, -9)]), 1 / 256, -128);
  return quantize(op, op("Mul", [real(op, x, 0.05, -9), real(op, gate, 1 / 256, -128)]), 0.03, -99);
}

test("a chain of unary steps between conversions is one look-up", async () => {
  for (const dtype of DTYPES) {
    const [quantize, real] = conversions(dtype);
    const [quantizeToOther] = conversions(DTYPES.find((other) => other !== dtype));
    let next = 0;
    const x = bytes(dtype, [2, 256, 17], () => (next++ % 256) - 128);
    const three = bytes(dtype, [1, 1], () => 30);
    const chains = [
      (op, input) => silu(op, dtype, input),
      (op, input) => silu(op, dtype, silu(op, dtype, input)),
      (op, input) => quantizeToOther(op, op("Gelu", [real(op, input, 0.02, 5)]), 0.011, -40),
      // It is NaN below the zero point, and minus infinity there.
      (op, input) => quantize(op, op("Log", [real(op, input, 0.02, 5)]), 0.03, 60),
      (op, input) => {
        const y = real(op, input, 0.07, 0);
        const shifted = op("Add", [y, real(op, three, 0.1, 0)]);
        return quantize(op, op("Where", [op("Less", [y, power(0)]), shifted, y]), 0.09, 1);
      },
      (op, input) => quantize(op, real(op, input, 0.1, 0), 0.1, 1),
    ];
    for (const chain of chains) await assertFused(x, "LookUpBytes", chain);
  }
});

test("sums, differences and products of quantised tensors stay in bytes", async () => {
  for (const dtype of DTYPES) {
    const [quantize, real] = conversions(dtype);
    const shape = [3, 5, 1001];
    for (const type of ["Add", "Sub", "Mul"]) {
      for (const otherShape of [shape, [3, 1, 1001], [5, 1]]) {
        const other = bytes(dtype, otherShape);
        const clamps = otherShape !== shape;
        await assertFused(bytes(dtype, shape), "CombineBytes", (op, x) => {
          const y = op(type, [real(op, x, 0.031, 7), real(op, other, 0.017, -50)]);
          return quantize(op, clamps ? op("Relu", [y]) : y, 0.04, -3);
        });
      }
    }
    const zero = bytes(dtype, [], () => 11);
    const operands = [power(-3), zero, bytes(dtype, [7]), power(-4), null, power(-2), zero];
    for (const type of ["com.microsoft.QLinearAdd", "com.microsoft.QLinearMul"]) {
      await assertFused(bytes(dtype, [7]), "CombineBytes", (op, x) => op(type, [x, ...operands]));
    }
  }
});

test("steps that pick elements of quantised tensors pick bytes", async () => {
  for (const dtype of DTYPES) {
    const [quantize, real] = conversions(dtype);
    const image = bytes(dtype, [2, 6, 7, 5]);
    const between = (steps, body, scale = 0.1) =>
      assertFused(image, steps, (op, x) =>
        [body(op, real(op, x, scale, 4), x)].flat().map((y) => quantize(op, y, scale, 4)),
      );
    const pool = (pads) => (op, x) => op("MaxPool", [x], { kernel_shape: [2, 2], pads });
    await between("Transpose ChannelsLastPool Transpose", pool([1, 0, 1, 1]));
    await between("Resize", (op, x) => op("Resize", [x, null, tensor([1, 1, 2, 2])]));
    await between("Split", (op, x) => op("Split", [x], { axis: 1, num_outputs: 2 }, 2));
    await between("Pad", (op, x) => op("Pad", [x, tensor([0n, 0n, 1n, 2n, 0n, 0n, 2n, 1n])]));
    await between("LookUpBytes Concat", (op, x, integers) =>
      op("Concat", [x, real(op, integers, 0.23, -60)], { axis: 1 }),
    );

    // A window in the padding has no byte, and a negative scale turns the order around.
    const inFloats = "Transpose DequantizeBytes ChannelsLastPool QuantizeBytes Transpose";
    await between(inFloats, pool([2, 0, 0, 0]));
    await between(inFloats, pool([0, 0, 0, 0]), -0.1);
    // The zeros that Trilu writes are real ones, not bytes.
    await between("DequantizeBytes Trilu QuantizeBytes", (op, x) => op("Trilu", [x]));
  }
});

test("average pools read and write bytes", async () => {
  const windows = [
    [[2, 6, 7, 5], { kernel_shape: [2, 2], strides: [2, 2], ceil_mode: 1 }],
    // Several bands of each image.
    [[2, 20, 61, 47], { kernel_shape: [3, 3], pads: [1, 1, 1, 1], dilations: [2, 1] }],
    [[1, 8, 9, 9], { kernel_shape: [2, 2], pads: [3, 2, 3, 2], count_include_pad: 1 }],
    [[3, 5, 4001], { kernel_shape: [3], strides: [2] }],
    [[2, 4, 5, 6, 7], { kernel_shape: [2, 1, 3], pads: [1, 0, 0, 0, 0, 1] }],
    [[1, 16, 12, 12], { kernel_shape: [7, 7] }, "Transpose Pool Pool Transpose"],
    [[2, 3, 90, 130], { kernel_shape: [3, 2], strides: [3, 1] }, "Pool"],
  ];
  for (const [i, [shape, window, steps = "Transpose Pool Transpose"]] of windows.entries()) {
    const [, real] = conversions(DTYPES[i % 2]);
    const [quantize] = conversions(DTYPES[(i >> 1) % 2]);
    const x = bytes(DTYPES[i % 2], shape);
    await assertFused(x, steps.replaceAll("Pool", "ChannelsLastPool"), (op, input) =>
      quantize(op, op("AveragePool", [real(op, input, 0.1, 4)], window), i ? 0.07 : 0.1, -9),
    );
  }
});

test("a mean over the pixels of an image reads bytes", async () => {
  const [, real] = conversions("int8");
  await assertFused(bytes("int8", [2, 16, 8, 24]), "ChannelsLastPool ReduceMean", (op, x) =>
    op("ReduceMean", [real(op, x, 1 / 16, 4), tensor([1n, 2n])], { keepdims: 0 }),
  );
});

test("Resize interpolates between bytes", async () => {
  const cases = [
    [[2, 3, 40, 50], [1, 1, 2, 2], { mode: "linear" }],
    [[1, 70, 90, 24], [1, 0.4, 1.7, 1], { mode: "linear", antialias: 1 }],
    [[1, 2, 9, 5], [1, 1, 1, 3], { mode: "cubic" }],
    [[1, 2, 19, 15], [1, 1, 1, 1], { mode: "linear" }],
  ];
  for (const [i, [shape, scales, attributes]] of cases.entries()) {
    const [, real] = conversions(DTYPES[i % 2]);
    const [quantize] = conversions(DTYPES[i >> 1]);
    await assertFused(bytes(DTYPES[i % 2], shape), "ResizeBytes", (op, x) =>
      quantize(op, op("Resize", [real(op, x, 0.1, 4), null, tensor(scales)], attributes), 0.08, 7),
    );
  }
});

test("Transposes cancel through the steps between quantised convolutions", async () => {
  const [quantize, real] = conversions("uint8");
  const filters = [16, 32].map((channels) => bytes("int8", [16, channels, 3, 3], bell(9, 0)));
  const convolve = (op, x, w) => {
    const operands = [real(op, x, 1 / 32, -99), op("DequantizeLinear", [w, power(-7)])];
    return silu(op, "uint8", quantize(op, op("Conv", operands, { pads: [1, 1, 1, 1] }), 0.05, -9));
  };
  const steps = "Transpose IntegerConv CombineBytes ChannelsLastPool Concat IntegerConv Transpose";
  await assertFused(bytes("uint8", [1, 16, 9, 8]), steps, (op, x) => {
    const requantize = (y) => quantize(op, y, 1 / 32, -99);
    const reals = (y) => real(op, y, 1 / 32, -99);
    const sum = requantize(op("Add", [reals(x), reals(convolve(op, x, filters[0]))]));
    const window = { kernel_shape: [3, 3], pads: [1, 1, 1, 1] };
    const pooled = requantize(op("MaxPool", [reals(sum)], window));
    const joined = requantize(op("Concat", [reals(sum), reals(pooled)], { axis: 1 }));
    return convolve(op, joined, filters[1]);
  });
});

test("dynamic quantisation is fused with its product", async () => {
  const w = bytes("int8", [24, 18], bell(30, 0.01));
  const zeros = bytes("int8", [18], () => 0);
  const linear = (op, x, scale) => {
    const [q, xScale, xZero] = op("DynamicQuantizeLinear", [x], {}, 3);
    const sums = op("Cast", [op("MatMulInteger", [q, w, xZero, zeros])], { to: FLOAT });
    return [op("Mul", [sums, op("Mul", [xScale, scale])]), sums];
  };
  const [x, bias, residual] = [reals(2, 5, 24), reals(18), reals(2, 5, 18)];
  const scale = powers(18, -6);
  const quantize = "ChooseQuantization QuantizeBytes";
  await assertFused(x, `${quantize} Mul IntegerMatMul`, (op, input) =>
    op("Gelu", [op("Add", [op("Add", [bias, linear(op, input, scale)[0]]), residual])]),
  );
  await assertFused(x, `${quantize} Mul IntegerMatMul`, (op, input) =>
    op("com.microsoft.DynamicQuantizeMatMul", [input, w, scale, zeros, bias]),
  );
  // The sums are wanted too; a scale for each row is left to the program.
  await assertFused(x, `${quantize} IntegerMatMul Mul Mul`, (op, input) =>
    linear(op, input, scale),
  );
  const perRow = reals(5, 1);
  await assertFused(x, `${quantize} IntegerMatMul`, (op, input) => {
    const [q, , xZero] = op("DynamicQuantizeLinear", [input], {}, 3);
    return op("Mul", [op("Cast", [op("MatMulInteger", [q, w, xZero])], { to: FLOAT }), perRow]);
  });
});

test("DynamicQuantizeLinear finds its range anywhere, and passes NaN on", async () => {
  for (let at = 0; at < 19; at++) {
    for (const [element, scale, zero] of [
      [-510, 2, 255],
      [510, 2, 0],
      [Number.NaN, Number.NaN, 0],
    ]) {
      const x = tensor(
        range(19).map((i) => (i === at ? element : 0)),
        [19],
      );
      const { results } = await run(x, (op, input) => op("DynamicQuantizeLinear", [input], {}, 3));
      assert.deepEqual([results.output1.data[0], results.output2.data[0]], [scale, zero]);
    }
  }
});

test("DynamicQuantizeLinear joins the ranges of its tiles", async () => {
  const elements = new Float32Array(70001);
  [elements[9000], elements[70000]] = [-110, 400];
  const x = tensor(elements);
  const { results } = await run(x, (op, input) => op("DynamicQuantizeLinear", [input], {}, 3));
  assert.deepEqual([results.output1.data[0], results.output2.data[0]], [2, 55]);
  assert.deepEqual([...results.output0.data.subarray(-2)], [55, 255]);
});

test("QLinearMatMul and QLinearConv are one step each", async () => {
  const zero = bytes("uint8", [], () => -7);
  const operands = (w, columns) => [
    power(-4),
    zero,
    w,
    powers(columns, -6),
    bytes("int8", [columns], () => 0),
    power(-2),
    zero,
  ];
  const matrix = operands(bytes("int8", [33, 21], bell(30, 0)), 21);
  await assertFused(bytes("uint8", [9, 33]), "IntegerMatMul", (op, x) =>
    op("QLinearMatMul", [x, ...matrix]),
  );
  const filters = operands(bytes("int8", [16, 16, 3, 3], bell(10, 0)), 16);
  const bias = offsets(16);
  await assertFused(
    bytes("uint8", [1, 16, 7, 7]),
    "Transpose IntegerConv IntegerConv Transpose",
    (op, x) => op("QLinearConv", [op("QLinearConv", [x, ...filters, bias]), ...filters]),
  );
});

test("a product absorbs the activation that follows its quantising", async () => {
  for (const dtype of DTYPES) {
    for (const columns of [7, 16, 37, 210]) {
      const [quantize, real] = conversions(dtype);
      const weights = [bytes("int8", [9, columns]), powers(columns, -7)];
      const bias = [offsets(columns), powers(columns, -11)];
      await assertFused(bytes(dtype, [70, 9]), "IntegerMatMul", (op, x) => {
        const w = op("DequantizeLinear", weights, { axis: 1 });
        const b = op("DequantizeLinear", bias, { axis: 0 });
        const sums = op("Gemm", [real(op, x, 1 / 16, 3), w, b]);
        const clipped = op("Clip", [sums, tensor([-3.3], []), tensor([5.1], [])]);
        return silu(op, dtype, quantize(op, clipped, 0.05, -9));
      });
    }
  }
});

test("products between DequantizeLinear and QuantizeLinear run on integers", async () => {
  for (const dtype of DTYPES) {
    const zero = bytes(dtype, [], () => -20);
    const real = (op, x) => op("DequantizeLinear", [x, power(-4), zero]);
    const quantized = (op, x) => op("QuantizeLinear", [x, power(-4), zero]);
    const weights = (shape, axis) => {
      const operands = [bytes("int8", shape, bell(20, 0.01)), powers(shape[axis], -7)];
      return (op) => op("DequantizeLinear", operands, { axis });
    };
    const sums = [offsets(20), powers(20, -11)];
    const bias = (op) => op("DequantizeLinear", sums, { axis: 0 });

    const [dense, depthwise] = [weights([20, 5, 3, 3], 0), weights([20, 1, 3, 3], 0)];
    const image = bytes(dtype, [2, 5, 8, 7]);
    await assertFused(image, "Transpose IntegerConv IntegerConv Transpose", (op, x) => {
      const first = op("Relu", [op("Conv", [real(op, x), dense(op), bias(op)])]);
      const operands = [real(op, quantized(op, first)), depthwise(op), bias(op)];
      return quantized(op, op("Conv", operands, { group: 20, pads: [1, 1, 1, 1] }));
    });

    const rows = bytes(dtype, [6, 20]);
    const [byRow, byColumn] = [weights([20, 20], 0), weights([20, 20], 1)];
    const gemm = (w, transB) => (op, x) =>
      quantized(op, op("Gemm", [real(op, x), w(op), bias(op)], { transB }));
    await assertFused(rows, "IntegerMatMul", gemm(byRow, 1));
    await assertFused(rows, "IntegerMatMul", gemm(byColumn, 0));
    // A scale that changes along the depth cannot come out of the sum.
    const inFloats = "DequantizeBytes DequantizeLinear StridedMatMul QuantizeBytes";
    await assertFused(rows, inFloats, gemm(byRow, 0));
    await assertFused(rows, inFloats, gemm(byColumn, 1));
  }
});
