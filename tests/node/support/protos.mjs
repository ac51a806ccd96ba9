// Spells out ONNX files as bytes, with functions and external or sparse tensors. The numbers are
// onnx.proto's.

import { encode, repeated } from "../../fuzz/message.mjs";

const wireValue = (item) => (typeof item === "number" ? BigInt(item) : Buffer.from(item));

/** A message of `{ tag: value }`. A value is an integer, text, bytes, or an array of those. */
export function message(fields) {
  const entriesOf = ([tag, value]) => repeated(Number(tag), [value ?? []].flat().map(wireValue));
  return encode(Object.entries(fields).flatMap(entriesOf));
}

export const FLOAT = 1;
export const INT64 = 7;
export const BOOL = 9;

/** A tensor whose elements are a typed array's. */
export const rawTensor = (name, dtype, shape, { buffer }) =>
  message({ 1: shape, 2: dtype, 8: name, 9: buffer });

/** A float32 tensor whose `entries` are `location`, `offset` and `length`. */
export function externalTensor(name, shape, entries) {
  const pairs = Object.entries(entries).map(([key, value]) => message({ 1: key, 2: value }));
  return message({ 1: shape, 2: FLOAT, 8: name, 13: pairs, 14: 1 });
}

export function typed(name, dtype, shape) {
  const dims = message({ 1: shape.map((size) => message({ 1: size })) });
  return message({ 1: name, 2: message({ 1: message({ 1: dtype, 2: dims }) }) });
}

export const node = (op, inputs, outputs, attributes = [], name = undefined) =>
  message({ 1: inputs, 2: outputs, 3: name, 4: op, 5: attributes });

export function graph({ inputs, nodes, outputs = [], initializers, sparse }) {
  const names = outputs.map((name) => message({ 1: name }));
  return message({ 1: nodes, 5: initializers, 11: inputs, 12: names, 15: sparse });
}

/** A function of the default domain. */
export const localFunction = (name, inputs, outputs, nodes, defaults = []) =>
  message({ 1: name, 4: inputs, 5: outputs, 7: nodes, 11: defaults });

export const model = (parts, functions = []) =>
  message({ 1: 10, 7: graph(parts), 8: message({ 2: 21 }), 25: functions });
