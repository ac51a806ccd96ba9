// Mutates a model, and above all its numbers, since sizes are what WebAssembly, with its 32-bit
// `size_t`, treats differently from the native build.

import { untyped, node as writeNode } from "../node/support/protos.mjs";
import { decode, encode, fieldsOf, messagesOf } from "./message.mjs";

const [INT32, INT64] = [6n, 7n];

/** Those that overflow 32 or 64 bits alone, or when squared, cubed, or taken as bytes. */
const POWERS = [7, 8, 10, 11, 14, 15, 16, 17, 20, 24, 28, 29, 30, 31, 32, 33, 40, 53, 62, 63];

function anyInteger(random, old) {
  if (random.chance(0.3)) return BigInt(random.integer(-1, 5));
  if (random.chance(0.1)) return old + 2n ** 32n;
  const size = 2n ** BigInt(random.pick(POWERS)) + BigInt(random.pick([-1, 0, 0, 1]));
  return random.chance(0.1) ? -size : size;
}

const anyFloat = (random) =>
  random.pick([0, -1, 1e-30, 1e-5, 3e4, 2 ** 31, 2 ** 32, 1e19, -1e19, Infinity, NaN]);

/** Each number that a tensor, an attribute or a dimension holds, as `{ value, set }`. */
function numbersOf({ tensor = [], attribute = [], dimension = [] }) {
  const fields = [
    ...tensor.flatMap((each) => fieldsOf(each, 1)),
    ...attribute.flatMap((each) => [2, 3, 7, 8].flatMap((tag) => fieldsOf(each, tag))),
    ...dimension.flat(),
  ];
  const numbers = fields.map((field) => ({
    value: field[1],
    // A named dimension becomes a fixed one.
    set: (value) => field.splice(0, 2, field[1] instanceof Uint8Array ? 1 : field[0], value),
  }));
  for (const each of tensor) {
    const [[, dtype] = []] = fieldsOf(each, 2);
    const [raw] = fieldsOf(each, 9);
    const Type = { 1: Float32Array, [INT32]: Int32Array, [INT64]: BigInt64Array }[dtype];
    const count = raw?.[1].length / Type?.BYTES_PER_ELEMENT;
    if (!Number.isInteger(count) || count > (Type === Float32Array ? 4 : 16)) continue;
    raw[1] = new Uint8Array(raw[1]);
    const elements = new Type(raw[1].buffer);
    for (const [i, element] of elements.entries()) {
      const set = (value) => {
        elements[i] = dtype === INT32 ? Number(BigInt.asIntN(32, value)) : value;
      };
      numbers.push({ value: dtype === INT32 ? BigInt(element) : element, set });
    }
  }
  return numbers;
}

function changeNumbers(random, messages) {
  const numbers = numbersOf(messages);
  if (numbers.length === 0) return;
  const chosen = random.pick(numbers);
  const old = typeof chosen.value === "bigint" ? chosen.value : 0n;
  const value = typeof chosen.value === "number" ? anyFloat(random) : anyInteger(random, old);
  // Sizes that were equal often have to stay so.
  const spread = random.pick([0, 0, 0.5, 1]);
  for (const each of numbers) {
    if (each === chosen || (each.value === chosen.value && random.chance(spread))) each.set(value);
  }
}

const LISTS = ["strides", "dilations", "pads", "kernel_shape", "output_padding", "output_shape"];

/** Spells out an attribute of windows, whose default no other mutation could change. */
function addWindowAttribute(random, { node = [] }) {
  const windows = node.filter((each) => /Conv|Pool|Col2Im/.test(fieldsOf(each, 4)[0]?.[1]));
  const name = random.pick(LISTS);
  const values = Array.from({ length: name === "pads" ? 4 : 2 }, () => [
    8,
    random.chance() ? 1n : anyInteger(random, 1n),
  ]);
  if (windows.length > 0) random.pick(windows).push([5, [[1, name], ...values]]);
}

/** By the dtypes' numbers. Strings and complex numbers have none. */
const BITS = [
  0, 32, 8, 8, 16, 16, 32, 64, 0, 8, 16, 64, 32, 64, 0, 0, 16, 8, 8, 8, 8, 4, 4, 4, 8, 2, 2,
];
const anyDType = (random) => BigInt(random.integer(1, BITS.length - 1));

function changeDType(random, { tensor = [], tensorType = [] }) {
  const fields = [
    ...tensor.flatMap((t) => fieldsOf(t, 2)),
    ...tensorType.flatMap((t) => fieldsOf(t, 1)),
  ];
  const [from, to] = [random.pick(fields)?.[1], anyDType(random)];
  for (const field of fields) if (field[1] === from) field[1] = to;
}

/** Passes look at neighbours, so this puts a node between a value and one of its readers. */
function insertNode(random, { graph: [graph] = [], node = [] }) {
  const operand = random.pick(node.flatMap((each) => fieldsOf(each, 1)));
  const reader = random.chance() && operand;
  const from = (reader || fieldsOf(random.pick(fieldsOf(graph ?? [], 12))?.[1] ?? [], 1)[0])?.[1];
  if (!from) return;
  const name = `v${random.integer(0, 1e6)}`;
  const [op, attributes, inputs = [from]] = random.pick([
    ...[["Cast", { to: anyDType(random) }], ["Cast", { to: 1 }], ["Transpose"], ["Transpose"]],
    ...[["Flatten"], ["Squeeze"], ["Relu"], ["ReduceMax"], ["Shape"], ["Optional"]],
    ...[
      ["Concat", { axis: -1 }, [from, from]],
      ["Mul", {}, [from, from]],
    ],
  ]);
  graph.push([1, decode(writeNode(op, inputs, [name], attributes), "node")]);
  if (reader) reader[1] = Buffer.from(name);
  else random.pick(fieldsOf(graph, 12))[1] = decode(untyped(name), "value");
}

/** Cuts or repeats the elements of a tensor to fit its shape and dtype, unless that is large. */
function refill(tensor) {
  const [raw] = fieldsOf(tensor, 9);
  const size = fieldsOf(tensor, 1).reduce((count, [, dim]) => count * Number(dim), 1);
  const bytes = Math.ceil((size * BITS[fieldsOf(tensor, 2)[0]?.[1]]) / 8);
  if (bytes >= 0 && bytes < 2 ** 18 && raw?.[1].length) raw[1] = Buffer.alloc(bytes, raw[1]);
}

const MUTATIONS = [
  ...Array(5).fill(changeNumbers),
  addWindowAttribute,
  changeDType,
  insertNode,
  insertNode,
];

export function mutate(bytes, random) {
  const model = decode(bytes);
  const messages = messagesOf(model);
  for (let count = random.pick([1, 1, 2, 3]); count > 0; count--) {
    random.pick(MUTATIONS)(random, messages);
  }
  messages.tensor?.forEach(refill);
  return encode(model);
}
