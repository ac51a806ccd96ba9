// What is timed.

import type { GraphBuilder, Value } from "heddle";

/** A graph of one input, with random weights. */
export interface Workload {
  title: string;
  description: string;
  shape: number[];
  /** The multiplications and additions in its products. */
  operations: number;
  /** `weight` gives a random constant, scaled for a sum of `terms` products. */
  build(b: GraphBuilder, x: Value, weight: (shape: number[], terms: number) => Value): Value;
}

const [TOKENS, WIDTH, HEADS] = [128, 256, 4];

/** The workloads, in the order that they run. */
export const WORKLOADS: Workload[] = [
  {
    title: "Matrix product",
    description: "512 × 512 by 512 × 512",
    shape: [512, 512],
    operations: 2 * 512 ** 3,
    build: (b, x, weight) => b.matmul(x, weight([512, 512], 512)),
  },
  {
    title: "Convolution",
    description: "3 × 3, 64 channels, on 56 × 56 pixels",
    shape: [1, 64, 56, 56],
    operations: 2 * 9 * 64 ** 2 * 56 ** 2,
    build: (b, x, weight) =>
      b.conv2d(x, weight([64, 64, 3, 3], 9 * 64), { padding: [1, 1, 1, 1], activation: "relu" }),
  },
  {
    title: "Transformer layer",
    description: `${TOKENS} tokens, ${WIDTH} wide, ${HEADS} heads`,
    shape: [1, TOKENS, WIDTH],
    operations: 2 * (12 * TOKENS * WIDTH ** 2 + 2 * TOKENS ** 2 * WIDTH),
    build(b, x, weight) {
      const dense = (input: Value, from = WIDTH, to = WIDTH) =>
        b.linear(input, weight([to, from], from));
      const swap = (input: Value) => b.transpose(input, { permutation: [0, 2, 1, 3] });
      const heads = () => swap(b.reshape(dense(x), [1, TOKENS, HEADS, -1]));
      const attended = b.reshape(swap(b.attention(heads(), heads(), heads())), [1, TOKENS, WIDTH]);
      const mixed = b.layerNorm(b.add(x, dense(attended)));
      const hidden = b.gelu(dense(mixed, WIDTH, 4 * WIDTH));
      return b.layerNorm(b.add(mixed, dense(hidden, 4 * WIDTH, WIDTH)));
    },
  },
];
