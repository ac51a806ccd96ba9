// Reductions, running totals, and operators that select elements by their values.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {import("../sketch.mjs").Sketch} Sketch
 * @typedef {(sketch: Sketch) => import("heddle").Value} Operand
 */

/** @type {Operand} */
const rows = (s) => s.floats([s.long(500), s.about(768)]);
/** @type {Operand} */
const pixels = (s) => s.floats([s.long(480), s.about(640), 3]);
/** @type {Operand} */
const classMaps = (s) => s.floats([1, 21, s.long(160), s.about(200)]);
/** @type {Operand} */
const logits = (s) => s.floats([1, s.long(150_000)]);
/** @type {(dtype: import("heddle").DType) => Operand} */
const rowsOf = (dtype) => (s) => s.uniform(dtype, [s.long(500), s.about(768)]);

/** @type {(op: string, operand: Operand, axes: number[]) => Cases[string]} */
const reduce = (op, operand, axes) => (s) => s.op(`Reduce${op}`, [operand(s), s.ints(axes)]);
/** @type {(operand: Operand, axis: number) => Cases[string]} */
const cumSum = (operand, axis) => (s) => s.op("CumSum", [operand(s), s.ints(axis)]);

/** @type {Cases} */
export const reductions = {
  "Sum of rows": reduce("Sum", rows, [1]),
  "Sum of columns": reduce("Sum", rows, [0]),
  "Sum of all": reduce("Sum", rows, [0, 1]),
  "Mean, small": reduce("Mean", (s) => s.floats([1, s.long(20), 384]), [1]),
  "Mean of a pixel's channels": reduce("Mean", pixels, [2]),
  "Mean of each channel, channels last": reduce("Mean", pixels, [0, 1]),
  "Sum of pairs": reduce("Sum", (s) => s.floats([257, s.long(1000), 2]), [2]),
  "Sum across a short axis": reduce("Sum", (s) => s.floats([s.long(20_000), 8, 2]), [1]),
  "Max of rows": reduce("Max", rows, [1]),
  "Max over classes": reduce("Max", classMaps, [1]),
  "Min of four": reduce("Min", (s) => s.floats([s.long(100_000), 4]), [1]),
  "Prod of rows": reduce("Prod", (s) => s.floats([s.long(5000), s.about(64)], 0.9, 1.1), [1]),
  "L2 of rows": reduce("L2", rows, [1]),
  "L2 of points": reduce("L2", pixels, [2]),
  "LogSumExp of rows": reduce("LogSumExp", rows, [1]),
  "Sum of float64 rows": reduce("Sum", rowsOf("float64"), [1]),
  "Mean of float64 columns": reduce("Mean", rowsOf("float64"), [0]),
  "Max of float64 rows": reduce("Max", rowsOf("float64"), [1]),
  "Max of int8 rows": reduce("Max", rowsOf("int8"), [1]),
  "Sum of int64 rows": reduce("Sum", rowsOf("int64"), [1]),
  "Sum of int32 columns": reduce("Sum", rowsOf("int32"), [0]),
  "Max of int32 rows": reduce("Max", rowsOf("int32"), [1]),
  "Max of uint8 rows": reduce("Max", rowsOf("uint8"), [1]),
  "CumSum along rows": cumSum(rows, 1),
  "CumSum down columns": cumSum(rows, 0),
  "CumSum of an int64 mask": cumSum(rowsOf("int64"), 1),
  "CumSum down int32 columns": cumSum(rowsOf("int32"), 0),
  "CumSum of phases": cumSum((s) => s.floats([1, s.long(50_000), 9], 0, 1), 1),
};

/** @type {(op: string, operand: Operand, axis: number) => Cases[string]} */
const arg = (op, operand, axis) => (s) => s.op(op, [operand(s)], { axis });
/** @type {(operand: Operand, k: number, axis?: number) => Cases[string]} */
const topK =
  (operand, k, axis = -1) =>
  (s) =>
    s.b.op("TopK", [operand(s), s.ints([k])], { axis });

/** @type {(s: Sketch, classes: number, length: number, most: number, least: number) => import("heddle").Value} */
const suppress = (s, classes, length, most, least) => {
  const boxes = s.fed("float32", [1, length, 4], (i) => (i % 4 < 2 ? 640 : 160) * s.random());
  const scores = s.fed("float32", [1, classes, length], () => s.random() ** 8);
  const limits = [s.ints([most]), s.constant([0.45]), s.constant([least])];
  return s.op("NonMaxSuppression", [boxes, scores, ...limits], { center_point_box: 1 });
};

/** @type {Cases} */
export const selections = {
  "ArgMax of logits": arg("ArgMax", logits, 1),
  "ArgMax of rows": arg("ArgMax", rows, 1),
  "ArgMax over classes": arg("ArgMax", classMaps, 1),
  "ArgMax of three": arg("ArgMax", pixels, 2),
  "ArgMin of int32 rows": arg("ArgMin", rowsOf("int32"), 1),
  "TopK, 50 of logits": topK(logits, 50),
  "TopK, 1 of rows": topK(rows, 1),
  "TopK, 5 of rows": topK(rows, 5),
  "TopK, 2 of 8 experts": topK((s) => s.floats([s.long(4000), 8]), 2),
  "TopK, 300 of scores": topK((s) => s.floats([1, s.long(24_000)]), 300),
  "TopK, 3 over classes": topK(classMaps, 3, 1),
  "TopK, 10 of int64 rows": topK(rowsOf("int64"), 10),
  "TopK as a sort": topK((s) => s.floats([s.long(20), 2000]), 2000),
  "NonMaxSuppression, 80 classes": (s) => suppress(s, s.long(80), s.about(8400), 100, 0.9),
  "NonMaxSuppression, one class": (s) => suppress(s, 1, s.long(20_000), 300, 0.01),
  "NonZero of a mask": (s) => s.op("NonZero", [s.bools([s.long(480), s.about(640)], 0.2)]),
  "NonZero of floats": (s) =>
    s.op("NonZero", [s.fed("float32", [s.long(300_000)], () => Math.floor(1.05 * s.random()))]),
  Compress: (s) => {
    const count = s.long(50_000);
    return s.op("Compress", [s.floats([count, 6]), s.bools([count])], { axis: 0 });
  },
  "Unique of tokens": (s) =>
    s.b.op("Unique", [s.indices([s.long(30_000)], 5000)], {}, { outputs: 4 }),
  "Unique of labels": (s) => s.op("Unique", [s.indices([s.long(100_000)], 20)]),
  "Unique of floats": (s) => s.op("Unique", [s.floats([s.long(20_000)])], { sorted: 0 }),
  Hardmax: (s) => s.op("Hardmax", [rows(s)]),
};
