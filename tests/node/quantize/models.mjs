// Small float models, and how far a quantised one is from its original.

import { manualSeed, quantize, randn, Session, tensor } from "heddle";
import { floats, graphOf } from "../support/helpers.mjs";

manualSeed(1);

/** Normally distributed, and then changed element by element. */
export const normal = (shape, change = (x) => x) => tensor(randn(shape).data.map(change), shape);

/** A constant with a name. */
export const weight = (b, name, values) => b.named(name, b.constant(values));

/** A product by each matrix in turn. They are named w0, w1 and so on. */
export const chain = (...matrices) =>
  graphOf({ x: floats("rows", matrices[0].shape[0]) }, (b, { x }) => ({
    y: matrices.reduce((rows, w, i) => b.matmul(rows, weight(b, `w${i}`, w)), x),
  }));

/** A stem, a residual block with a batch norm, and a classifier, for images of 3 × 16 × 16. */
export const convolutional = () =>
  graphOf({ x: floats("batch", 3, 16, 16) }, (b, { x }) => {
    const conv = (input, name, channels) =>
      b.op(
        "Conv",
        [
          input,
          weight(
            b,
            name,
            normal([16, channels, 3, 3], (w) => w / 8),
          ),
          b.constant(normal([16])),
        ],
        { pads: [1, 1, 1, 1] },
      )[0];
    const positive = () => b.constant(normal([16], (v) => 1 + Math.abs(v)));
    const [stem] = b.op("MaxPool", [b.relu(conv(x, "stem", 3))], { kernel_shape: [2, 2] });
    const [inner] = b.op("BatchNormalization", [
      conv(stem, "inner", 16),
      ...[positive(), positive(), positive(), positive()],
    ]);
    const last = conv(b.relu(b.add(inner, stem)), "last", 16);
    const [pooled] = b.op("Flatten", b.op("GlobalAveragePool", [last]));
    return { y: b.matmul(pooled, weight(b, "classifier", normal([16, 20]))) };
  });

export const operatorsOf = (graph) => graph.nodes.map(({ op }) => op.replace("com.microsoft.", ""));

export async function outputOf(model, feeds, options) {
  const session = await Session.create(model, options);
  const outputs = await session.run(feeds).finally(() => session.dispose());
  return Object.values(outputs)[0].toArray().flat(Infinity);
}

/** The RMS of the difference, over that of `expected`. */
export function relativeError(actual, expected) {
  const squares = (of) => expected.reduce((sum, value, i) => sum + of(value, i) ** 2, 0);
  return Math.sqrt(squares((value, i) => actual[i] - value) / squares((value) => value));
}

/** Quantises, and gives the error of the saved file's first output too. */
export async function shrink(original, options, feeds) {
  const { graph, stats } = await quantize(original, options);
  const actual = await outputOf(await graph.toOnnx(), feeds);
  return { graph, stats, error: relativeError(actual, await outputOf(original, feeds)) };
}
