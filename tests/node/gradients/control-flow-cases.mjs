// The cases of branches and loops.

import { loadOnnx } from "heddle";
import { python } from "../support/helpers.mjs";
import { ints, within } from "./operands.mjs";

const M = [2, 3];
const POSITIVE = within(0.5, 2);

/** A loop that runs `count` times, with a counter that the body does not see. */
function repeat(b, count, initial, body) {
  const step = (i, ...variables) => [b.add(i, 1), ...body(...variables)];
  return b.whileLoop([ints(0), ...initial], (i) => b.lesser(i, count), step).slice(1);
}

/** What the builder cannot write: a Scan's axes and directions, and a Loop that stacks. */
const MODEL = `
import onnx, sys
print(onnx.parser.parse_model("""
  <ir_version: 10, opset_import: ["" : 21]>
  flows (T[?] start, T[?, ?] items) => (T[?, ?] stack, T[?, ?] powers) {
    last, stack = Scan <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
        scan_output_axes = [-1], scan_output_directions = [1],
        body = step (T[?] h, T[?] item) => (T[?] next, T[?] out) {
      sum = Add(h, item)
      next = Tanh(sum)
      out = Mul(next, start)
    }> (start, items)
    count = Constant <value_int = 3> ()
    final, powers = Loop <body = turn (int64 i, bool on, T[?] p) => (bool go, T[?] q, T[?] kept) {
      go = Identity(on)
      q = Mul(p, last)
      kept = Identity(p)
    }> (count, , start)
  }""".replace("T[", sys.argv[1] + "[")).SerializeToString().hex())`;

const load = (type) => loadOnnx(Buffer.from(python("-c", MODEL, type).trim(), "hex"));
const models = { float32: await load("float"), float64: await load("double") };

const flow = (name, operands, build) => ({ name, operands, build });

export const controlFlow = [
  ...[0, 9].map((threshold) =>
    flow("If", [POSITIVE, [3], [3]], (b, x, v, w) =>
      b.cond(
        b.greater(b.reduceSum(x), threshold),
        () => [b.mul(b.tanh(x), v), x],
        () => [b.add(x, w), b.exp(x)],
      ),
    ),
  ),
  ...[0, 3].flatMap((count) => [
    // The second value starts as a constant, and the body ignores the third.
    flow("Loop", [M, [3, 3], M], (b, x, w, z) =>
      repeat(b, count, [x, b.cast(0, x.dtype), z], (h, sum) => [
        b.tanh(b.linear(h, w)),
        b.add(sum, b.reduceSum(h)),
        b.sin(h),
      ]),
    ),
    flow("Scan", [[3], [count, 3], [3]], (b, start, items, w) => {
      const { carried, outputs } = b.scan([start], [items], ([h], [item]) => {
        const next = b.tanh(b.add(b.mul(h, w), item));
        return { carried: [next], outputs: [b.mul(next, item), h] };
      });
      return [...carried, outputs[0]];
    }),
  ]),
  flow("Scan", [[2], M], (b, start, items) =>
    Object.values(b.call(models[start.dtype], { start, items })),
  ),
  // A value whose rank changes, which leaves its gradient's own without the ranks that it needs.
  {
    ...flow("Loop", [[], M], (b, start, x) => repeat(b, 3, [start], (h) => [b.sin(b.mul(h, x))])),
    twice: false,
  },
  {
    ...flow(
      "Scan",
      [[], M],
      (b, start, items) =>
        b.scan([start], [items], ([h], [item]) => ({ carried: [b.sin(b.add(h, item))] })).carried,
    ),
    twice: false,
  },
  // A value that grows.
  flow("Loop", [[2], []], (b, x, w) =>
    repeat(b, 3, [x], (h) => [b.concat([b.sin(b.mul(h, w)), x], 0)]),
  ),
  flow(
    "Scan",
    [[1], [3, 2]],
    (b, start, items) =>
      b.scan([start], [items], ([h], [item]) => ({ carried: [b.sin(b.concat([h, item], 0))] }))
        .carried,
  ),
  // A branch in a loop, with a loop in one of its arms.
  flow("Loop", [[3], [3]], (b, x, w) =>
    repeat(b, 4, [x], (h) =>
      b.cond(
        b.greater(b.reduceSum(h), 0),
        () => repeat(b, 2, [h], (inner) => [b.sub(b.mul(inner, w), 0.4)]),
        () => [b.cos(h)],
      ),
    ),
  ),
];
