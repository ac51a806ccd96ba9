// Steps that spell out parts of a decoder's layer. `usually` marks where a near miss departs.

import { tensor } from "heddle";
import { ints, isFixed, product, range } from "./composer.mjs";

const columns = (g, x, start, end, step = 1) =>
  g.op("Slice", [
    x,
    ints([start]),
    ints([end]),
    ints([g.pick([-1, x.shape.length - 1])]),
    ints([step]),
  ]);

/** The two elements of each pair of columns. */
function pairsOf(g, x, interleaved) {
  const half = x.shape.at(-1) / 2;
  const sliced = () => [columns(g, x, 0, half), columns(g, x, g.pick([half, -half]), 99)];
  const split = () => g.builder.op("Split", [x, ints([half, half])], { axis: -1 }, { outputs: 2 });
  const pairs = interleaved
    ? [columns(g, x, 0, 99, 2), columns(g, x, 1, 99, 2)]
    : g.oneOf(sliced, split);
  return g.usually(pairs, pairs.toReversed(), [pairs[0], pairs[0]]);
}

/** Joins the last two axes. */
const flattened = (g, x) =>
  g.op("Reshape", [x, ints([...x.shape.slice(2).fill(0), product(x.shape.slice(-2))])]);

function joined(g, parts, interleaved) {
  if (!interleaved) return g.op("Concat", parts, { axis: -1 });
  const axis = g.usually(-1, -2);
  const stacked = parts.map((part) => g.op("Unsqueeze", [part, ints([axis])]));
  return flattened(g, g.op("Concat", stacked, { axis }));
}

/** Each angle twice, once for each element of its pair. */
function doubled(g, angles, interleaved) {
  const repeated = (type, sizes) =>
    flattened(g, g.op(type, [g.op("Unsqueeze", [angles, ints([-1])]), ints(sizes)]));
  const concatenated = () =>
    joined(g, [angles, g.usually(angles, g.op("Neg", [angles]))], interleaved);
  if (!interleaved) return concatenated();
  return g.oneOf(
    concatenated,
    () => repeated("Expand", [2]),
    () => repeated("Tile", [...angles.shape.map(() => 1), 2]),
  );
}

export function rotaryEmbedding(g) {
  const [batch, length, heads] = [g.pick([1, 2, "h"]), g.pick([1, 3, "w"]), g.pick([1, 2, 3])];
  const [pairs, rest] = [g.pick([1, 2, 5]), g.pick([0, 0, 1, 4])];
  const [interleaved, headsFirst] = [g.chance(), g.chance(0.7)];
  const shape = (items, tokens, count, size) =>
    headsFirst ? [items, count, tokens, size] : [items, tokens, count, size];
  const size = 2 * pairs + rest;
  const whole =
    headsFirst && g.chance(0.7)
      ? g.transpose(g.shaped([batch, length, heads, size]), [0, 2, 1, 3])
      : g.shaped(shape(batch, length, heads, size));
  const x = rest > 0 ? columns(g, whole, 0, 2 * pairs) : whole;

  // A table may have more sequences or positions than the heads have, and then stretches them.
  const along = (dim) => g.pick(dim === 1 ? [1, 1, 2, "h"] : [dim, dim, 1]);
  const tokens = shape(along(batch), along(length), g.usually(1, heads), pairs);
  const angles = g.shaped(tokens.slice(g.pick([0, 0, 1, 2])));
  const tablesOf = (source) => ["Cos", "Sin"].map((type) => g.op(type, [source]));
  const [a, b] = pairsOf(g, x, interleaved);

  const byHeads = () => {
    const [cos, sin] = tablesOf(doubled(g, angles, g.usually(interleaved, !interleaved)));
    const turned = joined(g, [g.op(g.usually("Neg", "Abs"), [b]), a], interleaved);
    return g.add(g.mul(g.usually(x, g.op("Sin", [x])), cos), g.mul(turned, sin));
  };
  const byPairs = () => {
    const [cos, sin] = tablesOf(angles);
    const real = g.sub(g.mul(a, cos), g.mul(b, g.usually(sin, cos)));
    return joined(g, [real, g.add(g.mul(b, cos), g.mul(a, sin))], interleaved);
  };
  const rotated = g.oneOf(byHeads, byHeads, byPairs);
  if (rest === 0 || `${rotated.shape}` !== `${x.shape}`) return rotated;
  const first = g.usually(2 * pairs, 0);
  return g.op("Concat", [rotated, columns(g, whole, first, first + rest)], { axis: -1 });
}

/** Attention in which Where replaces some scores, and often all of a row. */
export function attentionMaskedByWhere(g) {
  const [queries, keys, size] = [g.pick([1, 3, 19, "h"]), g.pick([1, 3, 6, 70]), g.pick([2, 8])];
  const leading = g.pick([[g.pick([1, 2, "h"]), g.pick([1, 2])], [2]]);
  const operands = [g.shaped([...leading, queries, size]), g.shaped([...leading, size, keys])];
  const scaled = (x) => (g.chance() ? x : g.div(x, g.number(g.usually(2, -2))));
  const biased = (x) => (g.chance(0.7) ? x : g.add(x, g.shaped(g.partnerShape(x.shape))));
  const scores = biased(scaled(g.op("MatMul", operands)));

  const shape = g.fixedPartnerShape(scores.shape);
  const flags = Uint8Array.from(range(product(shape)), () => g.chance());
  const mask = g.builder.constant(tensor(flags, shape, "bool"));
  const stretches = !scores.shape.every(isFixed) && g.chance();
  const condition = stretches ? g.op("Expand", [mask, g.op("Shape", [scores])]) : mask;

  // No later step may see an infinity, or a number so large that a rounding error matters.
  return g.with({ leakRate: 0 }, () => {
    const lowest = g.dtype === "float16" ? -8 : -3e38;
    const fill = g.usually(g.pick([lowest, lowest, -2, Number.NEGATIVE_INFINITY]), 0, 1);
    const replaced = g.op("Where", [condition, ...g.shuffled([scores, g.number(fill)])]);
    let weights = g.op("Softmax", [biased(scaled(replaced))]);
    if (!Number.isFinite(fill)) {
      weights = g.op("Where", [g.op("IsNaN", [weights]), g.number(0), weights]);
    }
    return g.op("MatMul", [weights, g.shaped([...leading, weights.shape.at(-1), size])]);
  });
}
