// Writes ONNX's messages directly, for models that Heddle's exporter would not write.

import { Tensor } from "heddle";
import { encode, repeated } from "./message.mjs";

/** By their numbers in ONNX. */
const DTYPES = `none float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32
  uint64`.split(/\s+/);
const codeOf = (dtype) => BigInt(DTYPES.indexOf(dtype));

export function tensorProto(name, { dtype, shape, data }) {
  const elements =
    dtype === "string"
      ? repeated(6, data)
      : [[9, Buffer.from(data.buffer, data.byteOffset, data.byteLength)]];
  return [...repeated(1, shape.map(BigInt)), [2, codeOf(dtype)], [8, name], ...elements];
}

/** A string in `shape` names a dimension. */
export function valueProto(name, { dtype = "float32", shape } = {}) {
  if (!shape) return [[1, name]];
  const dims = shape.map((size) => [typeof size === "string" ? [2, size] : [1, BigInt(size)]]);
  const type = [
    [1, codeOf(dtype)],
    [2, repeated(1, dims)],
  ];
  return [
    [1, name],
    [2, [[1, type]]],
  ];
}

/** `{ graph }` is a subgraph, and `{ reference }` an attribute of the function around it. */
function attributeFields(value) {
  if (value instanceof Tensor) return [[5, tensorProto("", value)]];
  if (value.graph) return [[6, value.graph]];
  if (value.reference) return [[21, value.reference]];
  const items = [value].flat();
  const list = Array.isArray(value) ? 5 : 0;
  if (typeof items[0] === "string") return repeated(4 + list, items);
  const isWhole = (item) => typeof item !== "number" || Number.isInteger(item);
  return items.every(isWhole) ? repeated(3 + list, items.map(BigInt)) : repeated(2 + list, items);
}

/** The operator's domain stands before its last dot. */
export function nodeProto(op, inputs, outputs, attributes = {}) {
  const dot = op.lastIndexOf(".");
  return [
    ...repeated(1, inputs),
    ...repeated(2, outputs),
    [4, op.slice(dot + 1)],
    [7, op.slice(0, Math.max(dot, 0))],
    ...Object.entries(attributes).map(([key, value]) => [5, [[1, key], ...attributeFields(value)]]),
  ];
}

/** `inputs` are specs and `constants` are tensors, each by name. */
export function graphProto({ inputs = {}, constants = {}, nodes, outputs = ["y"] }) {
  return [
    ...repeated(1, nodes),
    ...Object.entries(constants).map(([name, tensor]) => [5, tensorProto(name, tensor)]),
    ...Object.entries(inputs).map(([name, spec]) => [11, valueProto(name, spec)]),
    ...outputs.map((name) => [12, valueProto(name)]),
  ];
}

/** The function `local.<name>`, from `x` to `y`. */
export function functionProto(name, nodes) {
  return [[1, name], [10, "local"], [4, "x"], [5, "y"], ...repeated(7, nodes)];
}

export function modelOf(graph, { opset = 25, functions = [] } = {}) {
  return encode([[1, 10n], [7, graph], [8, [[2, BigInt(opset)]]], ...repeated(25, functions)]);
}
