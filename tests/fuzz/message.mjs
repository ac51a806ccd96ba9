// ONNX's messages as trees that can be edited. A message is an array of fields `[tag, value]`, and a
// value is a bigint, a number for a float, bytes, or another message.

/** The kind of message in each field that holds one. */
const CHILDREN = {
  model: { 7: "graph", 8: "opset", 25: "function" },
  function: { 7: "node", 9: "opset", 11: "attribute" },
  graph: { 1: "node", 5: "tensor", 11: "value", 12: "value", 15: "sparse" },
  node: { 5: "attribute" },
  attribute: { 5: "tensor", 6: "graph", 14: "type", 22: "sparse" },
  sparse: { 1: "tensor", 2: "tensor" },
  value: { 2: "type" },
  type: { 1: "tensorType", 4: "container", 9: "container" },
  container: { 1: "type" },
  tensorType: { 2: "shape" },
  shape: { 1: "dimension" },
};

/** The fields whose integers may be packed. */
const PACKED = { tensor: [1, 5, 7, 11], attribute: [8], sparse: [3] };

const [VARINT, BYTES, FLOAT] = [0, 2, 5];

/** Throws a RangeError for bytes that are no message. */
export function decode(bytes, kind = "model") {
  const fields = [];
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  let at = 0;
  const varint = () => {
    let value = 0n;
    for (let shift = 0n, byte = 128; byte >= 128; shift += 7n) {
      byte = file.readUint8(at++);
      value |= BigInt(byte & 127) << shift;
    }
    return BigInt.asIntN(64, value);
  };
  while (at < file.length) {
    const key = Number(varint());
    const [tag, wire] = [key >>> 3, key & 7];
    if (wire === VARINT) {
      fields.push([tag, varint()]);
      continue;
    }
    const end = (wire === FLOAT ? 4 : Number(varint())) + at;
    if ((wire !== FLOAT && wire !== BYTES) || end < at || end > file.length) {
      throw new RangeError(`field ${tag} is malformed`);
    }
    const child = CHILDREN[kind]?.[tag];
    if (wire === FLOAT) fields.push([tag, file.readFloatLE(at)]);
    else if (PACKED[kind]?.includes(tag)) while (at < end) fields.push([tag, varint()]);
    else fields.push([tag, child ? decode(file.subarray(at, end), child) : file.subarray(at, end)]);
    at = end;
  }
  return fields;
}

function varintOf(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest >= 128n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return Buffer.of(...bytes, Number(rest));
}

/** Also takes strings for bytes. */
export function encode(message) {
  const parts = message.flatMap(([tag, value]) => {
    const key = (wire) => varintOf(tag * 8 + wire);
    if (typeof value === "bigint") return [key(VARINT), varintOf(value)];
    if (typeof value === "number") return [key(FLOAT), Buffer.from(Float32Array.of(value).buffer)];
    const bytes = Array.isArray(value) ? encode(value) : Buffer.from(value);
    return [key(BYTES), varintOf(bytes.length), bytes];
  });
  return Buffer.concat(parts);
}

/** Every message in a tree, the root included, by kind. */
export function messagesOf(message, kind = "model", found = {}) {
  found[kind] ??= [];
  found[kind].push(message);
  for (const [tag, value] of message) {
    if (Array.isArray(value)) messagesOf(value, CHILDREN[kind][tag], found);
  }
  return found;
}

export const fieldsOf = (message, wanted) => message.filter(([tag]) => tag === wanted);
export const repeated = (tag, values) => values.map((value) => [tag, value]);
