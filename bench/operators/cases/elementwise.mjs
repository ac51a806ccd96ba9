// Arithmetic, logic and casts.

/**
 * @typedef {import("../sketch.mjs").Cases} Cases
 * @typedef {import("../sketch.mjs").Sketch} Sketch
 * @typedef {import("heddle").DType} DType
 */

/** @param {Sketch} s */
const tokens = (s) => [1, s.long(500), s.about(768)];

/**
 * @param {string} op
 * @returns {Cases[string]}
 */
const unary =
  (op, low = -2, high = 2) =>
  (s) =>
    s.op(op, [s.floats(tokens(s), low, high)]);

/**
 * @param {string} op
 * @param {DType} dtype
 * @param {import("heddle").Attributes} [attributes]
 * @returns {Cases[string]}
 */
const binary = (op, dtype, attributes) => (s) => {
  const shape = tokens(s);
  const operand = () => (dtype === "bool" ? s.bools(shape) : s.uniform(dtype, shape, 1, 100));
  return s.op(op, [operand(), operand()], attributes);
};

/** @type {Cases} */
export const elementwise = {
  Add: binary("Add", "float32"),
  "Add, small": (s) => s.op("Add", [s.floats([s.long(10), 64]), s.floats([64])]),
  "Add of a bias": (s) => s.op("Add", [s.floats([s.long(500), 768]), s.weights([768])]),
  "Mul by channel": (s) =>
    s.op("Mul", [s.floats([1, 64, s.long(80), s.about(80)]), s.floats([1, 64, 1, 1])]),
  "Sub of a mean pixel": (s) =>
    s.op("Sub", [s.floats([1, s.long(480), s.about(640), 3]), s.weights([3])]),
  "Mul of pixels by a mask": (s) => {
    const size = [s.long(480), s.about(640)];
    return s.op("Mul", [s.floats([...size, 3]), s.floats([...size, 1])]);
  },
  "Sub of all pairs of points": (s) =>
    s.op("Sub", [s.floats([s.long(500), 1, 2]), s.floats([1, s.about(400), 2])]),
  Div: binary("Div", "float32"),
  Max: binary("Max", "float32"),
  "Sum of three": (s) => {
    const shape = tokens(s);
    return s.op("Sum", [s.floats(shape), s.floats(shape), s.floats(shape)]);
  },
  Clip: (s) => s.op("Clip", [s.floats(tokens(s)), s.constant(0), s.constant(1)]),
  Relu: unary("Relu"),
  Sigmoid: unary("Sigmoid"),
  Tanh: unary("Tanh"),
  Gelu: unary("Gelu"),
  Elu: unary("Elu"),
  Softplus: unary("Softplus"),
  Mish: unary("Mish"),
  Exp: unary("Exp"),
  Log: unary("Log", 0.01, 10),
  Sqrt: unary("Sqrt", 0, 10),
  Sin: unary("Sin", -50, 50),
  Tan: unary("Tan", -1.5, 1.5),
  Atan: unary("Atan", -5, 5),
  Acos: unary("Acos", -1, 1),
  Sinh: unary("Sinh"),
  Asinh: unary("Asinh", -50, 50),
  Round: unary("Round", -100, 100),
  IsNaN: unary("IsNaN"),
  IsInf: unary("IsInf"),
  "Pow by 2": (s) => s.op("Pow", [s.floats(tokens(s)), s.constant(2)]),
  "Pow by 0.3": (s) => s.op("Pow", [s.floats(tokens(s), 0, 10), s.constant(0.3)]),
  "Pow by a tensor": (s) => {
    const shape = tokens(s);
    return s.op("Pow", [s.floats(shape, 0.5, 4), s.floats(shape)]);
  },
  "Mod of phases": (s) =>
    s.op("Mod", [s.floats(tokens(s), -500, 500), s.constant(2 * Math.PI)], { fmod: 1 }),
  "Add of float64": binary("Add", "float64"),
  "Exp of float64": (s) => s.op("Exp", [s.uniform("float64", tokens(s), -2, 2)]),
  "Add of int64": binary("Add", "int64"),
  "Mul of int32": binary("Mul", "int32"),
  "Div of int32": binary("Div", "int32"),
  "Mod of int64": binary("Mod", "int64"),
  "Abs of int32": (s) => s.op("Abs", [s.uniform("int32", tokens(s), -100, 100)]),
  "Min of int32": binary("Min", "int32"),
  "Clip of int64": (s) => s.op("Clip", [s.indices(tokens(s), 100), s.ints(10), s.ints(90)]),
  "BitwiseAnd of uint8": binary("BitwiseAnd", "uint8"),
  Greater: binary("Greater", "float32"),
  "Equal of int64": binary("Equal", "int64"),
  "Less of int32": binary("Less", "int32"),
  "Greater of uint8": binary("Greater", "uint8"),
  And: binary("And", "bool"),
  Xor: binary("Xor", "bool"),
  Not: (s) => s.op("Not", [s.bools(tokens(s))]),
  "Or of two masks, broadcast": (s) => {
    const length = s.about(512);
    return s.op("Or", [s.bools([s.long(10), 1, length]), s.bools([s.about(128), length])]);
  },
  Where: (s) => {
    const shape = tokens(s);
    return s.op("Where", [s.bools(shape), s.floats(shape), s.constant(0)]);
  },
  "Where of int64": (s) => {
    const shape = tokens(s);
    return s.op("Where", [s.bools(shape), s.indices(shape, 100), s.indices(shape, 100)]);
  },
};

/**
 * @param {DType} from
 * @param {DType} to
 * @returns {[string, Cases[string]]}
 */
const cast = (from, to) => [
  `${from} to ${to}`,
  (s) => {
    const shape = [s.long(480), s.about(640), 3];
    return s.b.cast(s.uniform(from, shape, 0, from === "bool" ? 2 : 256), to);
  },
];

/** @type {Cases} */
export const casts = Object.fromEntries([
  cast("uint8", "float32"),
  cast("float32", "uint8"),
  cast("float32", "int32"),
  cast("float32", "int64"),
  cast("float32", "bool"),
  cast("float32", "float64"),
  cast("float64", "float32"),
  cast("int32", "int64"),
  cast("int32", "float64"),
  cast("bool", "float32"),
  cast("bool", "int64"),
  cast("uint8", "bool"),
  cast("uint8", "int64"),
  cast("int16", "float32"),
  cast("int32", "bool"),
  cast("int64", "float32"),
  cast("int64", "int32"),
  cast("int64", "uint8"),
  cast("int64", "bool"),
]);
