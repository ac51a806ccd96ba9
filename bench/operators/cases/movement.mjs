// Operators that move elements: by strides, and by indices.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {import("../sketch.mjs").Sketch} Sketch
 * @typedef {(sketch: Sketch) => import("heddle").Value} Operand
 */

/** @type {Operand} */
const planes = (s) => s.floats([1, 3, s.long(480), s.about(640)]);
/** @type {Operand} */
const pixels = (s) => s.floats([1, s.long(480), s.about(640), 3]);
/** @type {Operand} */
const photograph = (s) => s.bytes([1, s.long(720), s.about(1280), 3]);
/** @type {Operand} */
const features = (s) => s.floats([1, 64, s.long(80), s.about(80)]);
/** @type {Operand} */
const boxes = (s) => s.floats([1, s.long(100_000), 4]);

/** @type {(operand: Operand, perm: number[]) => Cases[string]} */
const transpose = (operand, perm) => (s) => s.op("Transpose", [operand(s)], { perm });
/** @type {(operand: Operand, pads: number[], mode?: string) => Cases[string]} */
const pad = (operand, pads, mode) => (s) => s.op("Pad", [operand(s), s.ints(pads)], { mode });
/** @type {(operand: Operand, ...startsEndsAxesSteps: number[][]) => Cases[string]} */
const slice =
  (operand, ...ranges) =>
  (s) =>
    s.op("Slice", [operand(s), ...ranges.map((values) => s.ints(values))]);
/** @type {(shape: (s: Sketch) => number[], count: number, axis: number) => Cases[string]} */
const concat = (shapeOf, count, axis) => (s) => {
  const shape = shapeOf(s);
  const parts = Array.from({ length: count }, () => s.floats(shape));
  return s.op("Concat", parts, { axis });
};
/** @type {(operand: Operand, outputs: number) => Cases[string]} */
const split = (operand, outputs) => (s) =>
  s.b.op("Split", [operand(s)], { axis: -1, num_outputs: outputs }, { outputs });

const END = 1e9;

/** @type {Cases} */
export const movement = {
  "Transpose of a matrix": transpose((s) => s.floats([s.long(500), s.about(768)]), [1, 0]),
  "Transpose of heads": transpose((s) => s.floats([1, s.long(500), 12, 64]), [0, 2, 1, 3]),
  "Transpose, small": transpose((s) => s.floats([1, s.long(10), 4, 32]), [0, 2, 3, 1]),
  "Transpose to planes": transpose(pixels, [0, 3, 1, 2]),
  "Transpose to pixels": transpose(planes, [0, 2, 3, 1]),
  "Transpose of uint8 to planes": transpose(photograph, [0, 3, 1, 2]),
  "Transpose of complex numbers": transpose((s) => s.floats([257, s.long(1000), 2]), [1, 0, 2]),
  "Transpose of small matrices": transpose((s) => s.floats([s.long(40_000), 3, 3]), [0, 2, 1]),
  "Transpose of int64": transpose((s) => s.indices([s.long(500), s.about(400)], 99), [1, 0]),
  DepthToSpace: (s) =>
    s.op("DepthToSpace", [s.floats([1, 12, s.long(200), s.about(200)])], {
      blocksize: 2,
      mode: "CRD",
    }),
  SpaceToDepth: (s) =>
    s.op("SpaceToDepth", [s.floats([1, 3, 2 * s.long(200), 2 * s.about(200)])], { blocksize: 2 }),
  "Concat of channels": concat((s) => [1, 64, s.long(60), s.about(60)], 2, 1),
  "Concat of coordinates": concat((s) => [s.long(100_000), 1], 4, 1),
  "Concat of pairs": concat((s) => [s.long(100_000), 2], 2, 1),
  "Concat of many rows": concat((s) => [1, s.long(500)], 100, 0),
  "Split of a projection": split((s) => s.floats([1, s.long(200), 2304]), 3),
  "Split of coordinates": split(boxes, 4),
  "Split of pairs": split(boxes, 2),
  "Slice of a crop": slice(planes, [2, 40], [-2, -40], [2, 3]),
  "Slice of every other pixel": slice(planes, [0, 0], [END, END], [2, 3], [2, 2]),
  "Slice of two coordinates": slice(boxes, [2], [4], [2]),
  "Slice from RGB to BGR": slice(photograph, [-1], [-END], [3], [-1]),
  "Pad of planes": pad(features, [0, 0, 1, 1, 0, 0, 1, 1]),
  "Pad by reflection": pad(features, [0, 0, 3, 3, 0, 0, 3, 3], "reflect"),
  "Pad of a uint8 image": pad(photograph, [0, 20, 20, 0, 0, 20, 20, 0]),
  "Pad from three channels to four": pad(pixels, [0, 0, 0, 0, 0, 0, 0, 1]),
  "Pad of a signal": pad((s) => s.floats([1, s.long(480_000)]), [0, 200, 0, 200], "reflect"),
  "Expand of a mask": (s) =>
    s.op("Expand", [s.floats([s.long(10), 1, 1, 256]), s.ints([1, 1, s.about(256), 1])]),
  "Expand from grey to RGB": (s) =>
    s.op("Expand", [s.floats([s.long(480), s.about(640), 1]), s.ints([1, 1, 3])]),
  "Tile of rows": (s) => s.op("Tile", [s.floats([s.long(100), s.about(256)]), s.ints([4, 4])]),
  "Tile of pairs": (s) => s.op("Tile", [s.floats([s.long(100_000), 2]), s.ints([1, 2])]),
  Trilu: (s) => s.op("Trilu", [s.floats([s.long(10), 256, 256])], { upper: 0 }),
  "Trilu of a bool mask": (s) => s.op("Trilu", [s.bools([s.long(1000), 1024])]),
  "Reshape, small": (s) => s.op("Reshape", [s.floats([s.long(10), 64]), s.ints([-1, 8])]),
};

/**
 * Indices that differ along the last axis, so that the order of a scatter does not count.
 * @param {Sketch} s
 * @param {number[]} shape
 * @param {number} end a power of two
 */
const distinct = (s, shape, end) => s.fed("int64", shape, (i) => (i * 40_503) % end);

/** @type {Cases} */
export const indexing = {
  "Gather of embeddings": (s) =>
    s.op("Gather", [s.weights([2000, 384]), s.indices([s.long(500)], 2000)]),
  "Gather from a palette": (s) =>
    s.op("Gather", [s.weights([256, 3], 0, 256, "uint8"), s.indices([s.long(480), 640], 256)]),
  "Gather of scalars": (s) =>
    s.op("Gather", [s.floats([50_000]), s.indices([s.long(200_000)], 50_000)]),
  "Gather of one coordinate": (s) => s.op("Gather", [boxes(s), s.ints(2)], { axis: 2 }),
  "Gather of channels, channels last": (s) =>
    s.op("Gather", [pixels(s), s.ints([2, 1, 0])], { axis: 3 }),
  "GatherElements along rows": (s) => {
    const shape = [s.long(500), 512];
    return s.op("GatherElements", [s.floats(shape), s.indices(shape, 512)], { axis: 1 });
  },
  "GatherElements of boxes": (s) =>
    s.op("GatherElements", [s.floats([1, 8400, 4]), s.indices([1, s.long(30_000), 4], 8400)], {
      axis: 1,
    }),
  "GatherND of points": (s) =>
    s.op("GatherND", [s.floats([256, 256]), s.indices([s.long(100_000), 2], 256)]),
  "ScatterElements along rows": (s) => {
    const shape = [s.long(500), 512];
    const operands = [s.floats(shape), distinct(s, shape, 512), s.floats(shape)];
    return s.op("ScatterElements", operands, { axis: 1 });
  },
  "ScatterElements that adds messages": (s) => {
    const shape = [s.long(10_000), 32];
    const operands = [s.floats([2000, 32]), s.indices(shape, 2000), s.floats(shape)];
    return s.op("ScatterElements", operands, { reduction: "add" });
  },
  "ScatterND of rows": (s) => {
    const count = s.long(400);
    const operands = [s.floats([512, 768]), distinct(s, [count, 1], 512), s.floats([count, 768])];
    return s.op("ScatterND", operands);
  },
  "ScatterND of scalars": (s) => {
    const count = s.long(100_000);
    const operands = [s.floats([2 ** 17]), distinct(s, [count, 1], 2 ** 17), s.floats([count])];
    return s.op("ScatterND", operands);
  },
  OneHot: (s) => s.op("OneHot", [s.indices([s.long(5000)], 100), s.ints(100), s.constant([0, 1])]),
  ReverseSequence: (s) => {
    const steps = s.long(200);
    return s.op("ReverseSequence", [s.floats([steps, 8, 256]), s.uniform("int64", [8], 1, steps)]);
  },
};
