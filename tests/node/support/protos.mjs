// Writes ONNX's messages as bytes, for models that Heddle's exporter would not write: those with
// functions, external or sparse tensors, old opsets or mistakes. The field numbers are onnx.proto's.

import { encode, repeated } from "../../fuzz/message.mjs";

function wireValue(item) {
  if (item.float !== undefined) return item.float;
  return typeof item === "number" || typeof item === "bigint" ? BigInt(item) : Buffer.from(item);
}

/** Marks a number as a float for `message`. */
export const float = (value) => ({ float: value });

/** A message of `{ tag: value }`. A value is an integer, a `float`, text, bytes, or an array of those. */
export function message(fields) {
  const entriesOf = ([tag, value]) => repeated(Number(tag), [value ?? []].flat().map(wireValue));
  return encode(Object.entries(fields).flatMap(entriesOf));
}

/** The dtypes, at their numbers in ONNX. */
const DTYPES = `none float32 uint8 int8 uint16 int16 int32 int64 string bool float16 float64 uint32
  uint64`.split(/\s+/);

/** The functions below take a dtype as its name or as its number. */
const codeOf = (dtype) => (typeof dtype === "string" ? DTYPES.indexOf(dtype) : dtype);

export const [FLOAT, INT64, BOOL] = ["float32", "int64", "bool"].map(codeOf);

/** A tensor whose elements are a typed array's. */
export function rawTensor(name, dtype, shape, { buffer, byteOffset, byteLength }) {
  const bytes = Buffer.from(buffer, byteOffset, byteLength);
  return message({ 1: shape, 2: codeOf(dtype), 8: name, 9: bytes });
}

/** One of Heddle's tensors, under a name. */
export const namedTensor = (name, { dtype, shape, data }) =>
  dtype === "string"
    ? message({ 1: shape, 2: codeOf(dtype), 6: data, 8: name })
    : rawTensor(name, dtype, shape, data);

/** A float32 tensor whose `entries` are `location`, `offset` and `length`. */
export function externalTensor(name, shape, entries) {
  const pairs = Object.entries(entries).map(([key, value]) => message({ 1: key, 2: value }));
  return message({ 1: shape, 2: FLOAT, 8: name, 13: pairs, 14: 1 });
}

/** An input or output that has only a name. */
export const untyped = (name) => message({ 1: name });

/** An input or output with its type. A string in `shape` names a dimension. */
export function typed(name, dtype, shape) {
  const dims = shape.map((size) => message(typeof size === "string" ? { 2: size } : { 1: size }));
  const type = message({ 1: codeOf(dtype), 2: message({ 1: dims }) });
  return message({ 1: name, 2: message({ 1: type }) });
}

/** The number of the field that holds an attribute's value, and what to write there. */
function attributeField(value) {
  if (value.dtype) return [5, namedTensor("", value)];
  if (value.graph) return [6, value.graph];
  const items = [value].flat();
  // The field for a list of numbers or strings comes five after the field for a single one.
  const list = Array.isArray(value) ? 5 : 0;
  if (typeof items[0] === "string") return [4 + list, items];
  const isWhole = (item) => typeof item !== "number" || Number.isInteger(item);
  return items.every(isWhole) ? [3 + list, items.map(BigInt)] : [2 + list, items.map(float)];
}

function attribute([name, value]) {
  if (value.reference) return message({ 1: name, 21: value.reference });
  const [field, contents] = attributeField(value);
  // The number of an attribute's type is one less than that of its field.
  return message({ 1: name, [field]: contents, 20: field - 1 });
}

/**
 * The operator's domain stands before its last dot. `attributes` is either finished messages, or an
 * object of numbers, strings, lists of those, tensors, `{ graph }` for a subgraph, and
 * `{ reference }` for an attribute of the function around the node.
 */
export function node(op, inputs, outputs, attributes = [], name = undefined) {
  const [domain, type] = splitName(op);
  const isWritten = Array.isArray(attributes) || attributes instanceof Uint8Array;
  const written = isWritten ? attributes : Object.entries(attributes).map(attribute);
  return message({ 1: inputs, 2: outputs, 3: name, 4: type, 5: written, 7: domain });
}

function splitName(op) {
  const dot = op.lastIndexOf(".");
  return [dot < 0 ? undefined : op.slice(0, dot), op.slice(dot + 1)];
}

/** `outputs` are names, and the other parts are messages. */
export function graph({ name, inputs, nodes, outputs = [], initializers, sparse }) {
  const results = outputs.map(untyped);
  return message({ 1: nodes, 2: name, 5: initializers, 11: inputs, 12: results, 15: sparse });
}

/** A function, named as `node` names an operator. */
export function localFunction(name, inputs, outputs, nodes, defaults = []) {
  const [domain, type] = splitName(name);
  return message({ 1: type, 4: inputs, 5: outputs, 7: nodes, 10: domain, 11: defaults });
}

/** `parts` is what `graph` takes, and may have `opsets`: the version of each domain. */
export function model({ opsets = { "": 21 }, ...parts }, functions = []) {
  const imports = Object.entries(opsets).map(([domain, n]) => message({ 1: domain, 2: n }));
  return message({ 1: 10, 7: graph(parts), 8: imports, 25: functions });
}
