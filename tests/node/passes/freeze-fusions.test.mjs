// Each fusion of `freeze`: the nodes that it leaves, and the numbers.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { freeze, GraphBuilder, registerOp, tensor } from "heddle";
import { ints } from "../random-graphs/composer.mjs";
import {
  expectFrozen,
  functionOf,
  only,
  operators,
  positive,
  weights,
} from "../support/freezing.mjs";

describe("fuse", () => {
  const mean = (b, x, axis = -1) => b.op("ReduceMean", [x, ints([axis])])[0];
  const deviation = (b, x, axis) => b.sqrt(b.add(mean(b, b.pow(x, 2), axis), 1e-5));
  const batchNorm = (b, x) =>
    b.batchNorm(x, {
      mean: weights(4),
      variance: positive(4),
      scale: weights(4),
      bias: weights(4),
    });
  const layerNorm = (b, x, axis) => {
    const centred = b.sub(x, mean(b, x, axis));
    return b.add(b.mul(b.div(centred, deviation(b, centred, axis)), weights(4)), weights(4));
  };
  const gelu = (b, x, root) => b.mul(b.mul(x, b.add(b.erf(b.div(x, root)), 1)), 0.5);
  const swapped = (b, x) => b.transpose(x, { permutation: [0, 1, 3, 2] });
  const [MATRIX, IMAGE] = [
    ["n", 4],
    ["n", 2, 4, 4],
  ];

  const cases = {
    reshapes: [IMAGE, "Reshape", (b, x) => b.reshape(b.reshape(x, [-1, 16]), [-1, 8])],
    transposes: [IMAGE, "Transpose", (b, x) => swapped(b, b.transpose(x))],
    "added axes": [
      ["n", "m"],
      "Unsqueeze",
      (b, x) => b.op("Unsqueeze", [b.op("Unsqueeze", [x, ints([1])])[0], ints([2])])[0],
    ],
    "a transpose of flattened matrices": [
      IMAGE,
      "Transpose",
      (b, x) => {
        const transposed = b.transpose(b.reshape(x, [-1, 4, 4]), { permutation: [0, 2, 1] });
        return b.reshape(transposed, [-1, 2, 4, 4]);
      },
    ],
    "transposes with axes of length 1 between them": [
      IMAGE,
      "Transpose",
      (b, x) => {
        const moved = b.transpose(b.op("Unsqueeze", [x, ints([1])])[0], {
          permutation: [0, 3, 1, 2, 4],
        });
        return swapped(b, b.op("Squeeze", [moved, ints([2])])[0]);
      },
    ],
    "no transposes around a reshape that splits an axis": [
      IMAGE,
      "Transpose Reshape Transpose",
      (b, x) => swapped(b, b.reshape(swapped(b, x), [-1, 2, 2, 8])),
    ],
    "arithmetic with constants": [
      MATRIX,
      "Mul Add",
      (b, x) => b.sub(1, b.div(b.mul(b.add(x, weights(4)), 3), positive(4))),
    ],
    "batch norm into a conv": [
      IMAGE,
      "Conv",
      (b, x) => batchNorm(b, b.conv2d(x, weights(4, 2, 3, 3))),
    ],
    "a scale into a conv": [
      IMAGE,
      "Conv",
      (b, x) => b.mul(b.conv2d(x, weights(4, 2, 1, 1)), weights(4, 1, 1)),
    ],
    "no scale that varies along the width": [
      IMAGE,
      "Conv Mul",
      (b, x) => b.mul(b.conv2d(x, weights(4, 2, 1, 1)), weights(4)),
    ],
    "batch norm into a matmul": [
      MATRIX,
      "Gemm",
      (b, x) => batchNorm(b, b.matmul(x, weights(4, 4))),
    ],
    "a scale into a matmul": [
      IMAGE,
      "MatMul",
      (b, x) => b.div(b.matmul(x, weights(4, 3)), positive(3)),
    ],
    "matmul and add": [MATRIX, "Gemm", (b, x) => b.add(weights(3), b.matmul(x, weights(4, 3)))],
    "no add that stretches the product": [
      MATRIX,
      "MatMul Add",
      (b, x) => b.add(b.matmul(x, weights(4, 1)), weights(3)),
    ],
    "PyTorch's layer norm": [IMAGE, "LayerNormalization", layerNorm],
    "no layer norm over an inner axis": [
      IMAGE,
      "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add",
      (b, x) => layerNorm(b, x, 2),
    ],
    "TensorFlow's layer norm": [
      IMAGE,
      "LayerNormalization",
      (b, x) => {
        const centre = mean(b, x);
        const centred = b.sub(x, centre);
        const root = b.sqrt(b.add(mean(b, b.mul(centred, centred)), 1e-3));
        const gain = b.mul(b.reciprocal(root), weights(4));
        return b.add(b.mul(x, gain), b.sub(weights(4), b.mul(centre, gain)));
      },
    ],
    "Paddle's layer norm": [
      IMAGE,
      "LayerNormalization",
      (b, x) => {
        const centred = b.sub(x, mean(b, x));
        const root = b.sqrt(b.add(mean(b, b.pow(centred, tensor([2]))), tensor([1e-5])));
        return b.add(b.mul(b.div(centred, root), weights(1, 1, 1, 4)), weights(1, 1, 1, 4));
      },
    ],
    "a layer norm with a bias and no scale": [
      MATRIX,
      "LayerNormalization",
      (b, x) => {
        const centred = b.sub(x, mean(b, x));
        return b.add(b.div(centred, deviation(b, centred)), weights(4));
      },
    ],
    "an RMS norm whose mean is a pool": [
      ["n", "m", 4],
      "RMSNormalization",
      (b, x) => b.div(x, b.sqrt(b.add(b.op("GlobalAveragePool", [b.mul(x, x)])[0], 1e-6))),
    ],
    "RMS norm": [
      MATRIX,
      "RMSNormalization",
      (b, x) => b.mul(weights(4), b.mul(x, b.div(1, deviation(b, x)))),
    ],
    GELU: [MATRIX, "Gelu", (b, x) => gelu(b, x, Math.SQRT2)],
    "no GELU with another constant": [MATRIX, "Div Erf Add Mul Mul", (b, x) => gelu(b, x, 1.42)],
    "GELU by erfc": [
      MATRIX,
      "Gelu",
      (b, x) => b.mul(b.mul(0.5, x), b.sub(1, b.erf(b.mul(b.neg(x), Math.SQRT1_2)))),
    ],
    "GELU by tanh": [
      MATRIX,
      "Gelu",
      (b, x) => {
        const inner = b.mul(b.add(x, b.mul(b.pow(x, 3), 0.044715)), Math.sqrt(2 / Math.PI));
        return b.mul(b.mul(x, 0.5), b.add(b.tanh(inner), 1));
      },
    ],
    "attention with transposed scores": [
      IMAGE,
      "Attention",
      (b, x) => b.matmul(swapped(b, b.softmax(b.matmul(x, swapped(b, x)), { axis: 2 })), x),
    ],
    "attention whose heads share their keys": [
      [2, 1, 3, 4],
      "Concat Attention",
      (b, x) => {
        const keys = b.reshape(
          b.expand(b.reshape(x, [2, 1, 1, 3, 4]), [2, 1, 2, 3, 4]),
          [2, 2, 3, 4],
        );
        return b.matmul(b.softmax(b.matmul(b.concat([x, x], 1), swapped(b, keys))), keys);
      },
    ],
    attention: [
      IMAGE,
      "Attention",
      (b, x) => {
        const scores = b.add(b.div(b.matmul(x, swapped(b, x)), 2), weights(4, 4));
        return b.matmul(b.softmax(scores), x);
      },
    ],
  };
  for (const [title, [shape, expected, body]] of Object.entries(cases)) {
    it(title, async () => {
      const graph = functionOf(shape, body);
      const { stats } = await expectFrozen(graph, only("fuse"), expected);
      assert.equal(stats.opsFused, graph.nodeCount - expected.split(" ").length);
    });
  }

  it("does not take a custom operator for the built-in of its name", async (t) => {
    t.after(registerOp("Erf", { infer: (specs) => specs, run: (tensors) => tensors }));
    const { graph } = await freeze(functionOf(MATRIX, (b, x) => gelu(b, x, Math.SQRT2)));
    assert.equal(operators(graph), "Div Erf Add Mul Mul");
  });

  it("is not hindered by an unread node that it has removed", async () => {
    const graph = functionOf(MATRIX, (b, x) => {
      const product = b.matmul(x, weights(4, 4));
      b.identity(product);
      return b.mul(product, 2);
    });
    await expectFrozen(graph, only("fuse"), "MatMul");
  });

  it("folds a scale into float16 weights only if they keep their digits", async () => {
    const half = (data) => tensor(data, undefined, "float16");
    const scaled = (b, x) => b.mul(x, 500);
    const normalized = (b, x) => b.batchNorm(x, { mean: half([0]), variance: half([0]) });
    const shrunk = (b, x) => b.div(x, 500);
    const damped = (b, x) => b.batchNorm(x, { mean: half([0]), variance: half([60000]) });
    for (const [weight, after, expected] of [
      [3, scaled, "Cast MatMul"],
      [300, scaled, "Cast MatMul Mul"],
      [3, normalized, "Cast Gemm"],
      [300, normalized, "Cast MatMul BatchNormalization"],
      [3, shrunk, "Cast MatMul"],
      [1e-4, shrunk, "Cast MatMul Div"],
      [3, damped, "Cast Gemm"],
      [1e-4, damped, "Cast MatMul BatchNormalization"],
    ]) {
      const product = (b, x) => b.matmul(b.cast(x, "float16"), half([[weight]]));
      const { graph } = await freeze(functionOf([1, 1], (b, x) => after(b, product(b, x))));
      assert.equal(operators(graph), expected);
    }
  });

  it("keeps a pattern whose inner value is an output", async () => {
    const b = new GraphBuilder();
    const product = b.matmul(b.input("x", { dtype: "float32", shape: MATRIX }), weights(4, 4));
    await expectFrozen(b.build({ product, y: b.mul(product, 2) }), {}, "MatMul Mul");
  });
});
