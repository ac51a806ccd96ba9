// Seeded random graphs with their feeds, for holding one way of running a graph against another.

import { GraphBuilder, tensor } from "heddle";
import { Composer, ints, isFixed, isNeverEmpty, range, SYMBOLS } from "./composer.mjs";
import { attentionMaskedByWhere, rotaryEmbedding } from "./decoders.mjs";
import {
  affineChain,
  attention,
  batchNormOfRows,
  dense,
  flattenedAttention,
  gatedActivation,
  gelu,
  normalization,
  viewChain,
} from "./fusible.mjs";
import { imageRegion } from "./images.mjs";
import { integerProduct } from "./quantized.mjs";

const UNARY = ["Relu", "Tanh", "Sigmoid", "Neg", "Abs", "Erf", "Softsign", "LeakyRelu", "Identity"];

const hasAxes = (shape) => shape.length > 0;
const withAxes = (g) => g.value(hasAxes, g.shape(g.integer(1, 4)));
const axisOf = (g, x) => g.integer(-x.shape.length, x.shape.length - 1);

function unary(g) {
  const [x, type] = [g.value(), g.pick(UNARY)];
  return g.chance(0.2) ? g.add(g.op(type, [x]), g.op(type, [x])) : g.op(type, [x]);
}

function binary(g) {
  const x = g.value();
  const operands = g.shuffled([x, g.shaped(g.partnerShape(x.shape))]);
  if (g.chance(0.8)) return g.op(g.pick(["Add", "Sub", "Mul", "Max", "Min"]), operands);
  return g.op("Where", [condition(g), ...operands]);
}

function reduction(g) {
  const x = withAxes(g);
  const axis = axisOf(g, x);
  if (g.chance(0.2)) return g.op("Softmax", [x], { axis });
  const types = isNeverEmpty(x.shape.at(axis)) ? ["ReduceMean", "ReduceMax"] : [];
  return g.op(g.pick(["ReduceSum", ...types]), [x, ints([axis])], { keepdims: g.chance() });
}

function movement(g) {
  const x = withAxes(g);
  const axis = axisOf(g, x);
  const bounds = () => ints([g.pick([0, 0, 1, -1, 2, 99, -99])]);
  const sameShape = () => g.op(g.pick(UNARY), [x]);
  return g.oneOf(
    () => g.op("Slice", [x, bounds(), bounds(), ints([axis]), ints([g.pick([1, 1, 2, -1])])]),
    () => g.op("Slice", [x, ints([-1]), ints([-99]), ints([axis]), ints([-1])]),
    () => g.op("Concat", [x, ...range(g.integer(0, 2)).map(sameShape)], { axis }),
    () => g.op("Expand", [x, ints(g.fixedPartnerShape(x.shape))]),
    () => g.op("Expand", [g.constant([]), g.op("Shape", [x])]),
    () => g.op("Pad", [x, ints([g.integer(0, 2), g.integer(0, 1)]), 0.5, ints([axis])]),
    () => (isNeverEmpty(x.shape.at(axis)) ? g.op("Gather", [x, ints([-1, 0])], { axis }) : x),
    () => g.op("Cast", [g.op("Cast", [x], { to: "float64" })], { to: g.dtype }),
    () => g.builder.dropout(x, { ratio: 0.5, training: false }),
  );
}

/** A bool that no rounding error can flip: a constant, an input, or a comparison of sizes. */
function condition(g) {
  return g.oneOf(
    () => g.builder.constant(tensor(g.chance(), [], "bool")),
    () => g.op("Less", [g.op("Size", [g.value()]), g.pick([1, 4, 12])]),
    () => (g.depth === 0 ? g.input([], "bool") : g.op("Less", [g.constant([]), 0])),
  );
}

/** Builds the body of a branch or loop. Its result has the shape of `like`, and captures at will. */
function body(g, like) {
  return g.with({ pool: [...g.pool, like], depth: g.depth + 1 }, () => {
    for (let steps = g.integer(0, 2); steps > 0; steps--) step(g);
    const total = g.op("ReduceSum", [g.op("Tanh", [g.pool.at(-1)])], { keepdims: 0 });
    // Dividing by the count keeps a large sum's rounding errors small.
    const count = g.op("Cast", [g.op("Size", [g.pool.at(-1)])], { to: g.dtype });
    return g.add(like, g.div(total, g.op("Sqrt", [g.add(count, 1)])));
  });
}

/** The same with a result of any shape, which lets each element of a step be seen. */
function freeBody(g) {
  return g.with({ pool: [...g.pool], depth: g.depth + 1 }, () => step(g));
}

function controlFlow(g) {
  if (g.depth === 2) return unary(g);
  const { builder } = g;
  const x = g.value();
  const branches = (build) =>
    builder.cond(
      condition(g),
      () => [build()],
      () => [build()],
    )[0];
  const loop = () => {
    const limit = BigInt(g.integer(0, 3));
    return builder.whileLoop(
      [tensor(0n, [], "int64"), x],
      (count) => g.op("Less", [count, limit]),
      (count, carried) => [g.add(count, 1), body(g, carried)],
    )[1];
  };
  const scan = () => {
    const items = g.shaped([g.pick([1, 3, "h"]), ...x.shape.slice(-1).filter(isFixed)]);
    const { carried, outputs } = builder.scan([x], [items], ([state], [item]) => ({
      carried: [body(g, state)],
      outputs: [body(g, item)],
    }));
    return g.pick([...carried, ...outputs]);
  };
  return g.oneOf(
    () => branches(() => body(g, x)),
    () => branches(() => freeBody(g)),
    loop,
    scan,
  );
}

const STEPS = [
  ...[unary, binary, binary, reduction, movement, movement, controlFlow],
  ...[normalization, normalization, gelu, gatedActivation, attention, affineChain],
  ...[batchNormOfRows, flattenedAttention, rotaryEmbedding, attentionMaskedByWhere],
  ...[dense, dense, viewChain, viewChain, imageRegion, imageRegion, integerProduct],
];

function step(g) {
  const result = g.with({ missRate: g.pick([0, 0.15]) }, () => g.pick(STEPS)(g));
  g.pool.push(result);
  return result;
}

function feedsFor(g, graph) {
  const sizes = new Map(Object.entries(SYMBOLS).map(([name, choices]) => [name, g.pick(choices)]));
  const feeds = graph.inputs.map(({ name, dtype, shape }) => {
    const fixed = shape.map((dim) => sizes.get(dim) ?? dim);
    return [name, dtype === "bool" ? tensor(g.chance(), [], dtype) : g.tensor(fixed, dtype)];
  });
  return Object.fromEntries(feeds);
}

/** The same graph, with inputs that say less: some sizes are free, and some ranks unknown. */
function withVagueInputs(g, graph) {
  const builder = new GraphBuilder();
  const inputs = graph.inputs.map(({ name, dtype, shape }) => {
    const vague = g.chance(0.2) ? null : shape.map((dim) => (g.chance(0.4) ? null : dim));
    return [name, builder.input(name, { dtype, shape: vague })];
  });
  const result = builder.build(builder.call(graph, Object.fromEntries(inputs)));
  builder.dispose();
  graph.dispose();
  return result;
}

/** The graph of this seed, three sets of feeds, and how far rounding may move its results. */
export function randomGraph(seed) {
  const g = new Composer(seed);
  for (let steps = g.integer(1, 6); steps > 0; steps--) {
    const result = step(g);
    if (steps === 1 || g.chance(0.5)) g.outputs.push(result);
  }
  const graph = g.builder.build(Object.fromEntries(g.outputs.map((value, i) => [`y${i}`, value])));
  g.builder.dispose();
  const feeds = range(3).map(() => feedsFor(g, graph));
  const tolerance = g.dtype === "float16" ? 2e-2 : 1e-4;
  return { graph: g.chance(0.25) ? withVagueInputs(g, graph) : graph, feeds, tolerance };
}
