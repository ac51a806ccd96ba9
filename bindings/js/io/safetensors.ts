// The safetensors format: the length of a header in 8 bytes, the header in JSON, and then the
// elements, all little-endian.

import { messageOf, refuse, show, tagOf } from "../base/check.js";
import { HeddleError } from "../base/error.js";
import { type DType, dtypeInfo, type NumericData } from "../tensor/dtype.js";
import { allocateElements } from "../tensor/element.js";
import { sizeOf, Tensor } from "../tensor/tensor.js";
import { unreadable } from "./bytes.js";

const CODES: Partial<Record<DType, string>> = {
  float64: "F64",
  float32: "F32",
  float16: "F16",
  bfloat16: "BF16",
  float8e4m3fn: "F8_E4M3",
  float8e5m2: "F8_E5M2",
  float8e8m0: "F8_E8M0",
  int64: "I64",
  int32: "I32",
  int16: "I16",
  int8: "I8",
  uint64: "U64",
  uint32: "U32",
  uint16: "U16",
  uint8: "U8",
  bool: "BOOL",
};

const LENGTH_BYTES = 8;
/** The header's one key that is no tensor. */
const METADATA = "__metadata__";

interface Entry {
  dtype: string;
  shape: readonly number[];
  data_offsets: readonly [begin: number, end: number];
}

function bytesOf({ buffer, byteOffset, byteLength }: ArrayBufferView): Uint8Array {
  return new Uint8Array(buffer, byteOffset, byteLength);
}

/** The bytes that a user gives as a checkpoint. */
function checkBytes(given: ArrayBufferView | ArrayBuffer): Uint8Array {
  const isView = ArrayBuffer.isView(given);
  if (!isView && tagOf(given) !== "ArrayBuffer") refuse("a checkpoint", "bytes", given);
  try {
    return isView ? bytesOf(given) : new Uint8Array(given);
  } catch (error) {
    throw unreadable(error, "the checkpoint");
  }
}

/** A file of these tensors. */
export function encodeSafetensors(tensors: ReadonlyMap<string, Tensor>): Uint8Array<ArrayBuffer> {
  // With the widest first, every tensor is aligned for readers that map the file.
  const width = (tensor: Tensor) => dtypeInfo(tensor.dtype).bits;
  const sorted = [...tensors].sort(([, a], [, b]) => width(b) - width(a));
  const entries = new Map<string, Entry>();
  let end = 0;
  for (const [name, { dtype, shape, data }] of sorted) {
    const code = CODES[dtype];
    if (code === undefined || name === METADATA) {
      throw new HeddleError("unsupported", `safetensors cannot hold "${name}", of ${dtype}`);
    }
    const begin = end;
    end += (data as NumericData).byteLength;
    entries.set(name, { dtype: code, shape, data_offsets: [begin, end] });
  }

  const header = new TextEncoder().encode(JSON.stringify(Object.fromEntries(entries)));
  const start = LENGTH_BYTES + Math.ceil(header.length / LENGTH_BYTES) * LENGTH_BYTES;
  const file = allocateElements(dtypeInfo("uint8"), start + end) as Uint8Array<ArrayBuffer>;
  new DataView(file.buffer).setBigUint64(0, BigInt(start - LENGTH_BYTES), true);
  file.fill(" ".charCodeAt(0), LENGTH_BYTES, start).set(header, LENGTH_BYTES);
  for (const [name, { data }] of sorted) {
    file.set(bytesOf(data as NumericData), start + entries.get(name)!.data_offsets[0]);
  }
  return file;
}

function failMalformed(cause: string): never {
  throw new HeddleError("invalid-model", `the checkpoint is not valid safetensors: ${cause}`);
}

function isSizes(list: unknown): boolean {
  return Array.isArray(list) && list.every((size) => Number.isSafeInteger(size) && size >= 0);
}

function parseHeader(bytes: Uint8Array): object {
  let header: unknown;
  try {
    header = JSON.parse(new TextDecoder("utf-8", { fatal: true }).decode(bytes));
  } catch (error) {
    failMalformed(`its header is not JSON (${messageOf(error)})`);
  }
  if (typeof header === "object" && header !== null && !Array.isArray(header)) return header;
  return failMalformed(`its header is ${show(header)}, not an object`);
}

/** A file whose header has been checked. Tensors are copied out one by one. */
export class SafetensorsReader {
  readonly #entries: Map<string, Entry>;
  readonly #elements: Uint8Array;

  constructor(bytes: ArrayBufferView | ArrayBuffer) {
    const file = checkBytes(bytes);
    if (file.length < LENGTH_BYTES) failMalformed(`it has only ${file.length} bytes`);
    const length = new DataView(file.buffer, file.byteOffset).getBigUint64(0, true);
    const start = LENGTH_BYTES + Number(length);
    if (start > file.length) {
      failMalformed(`its header claims ${length} bytes, and the file has ${file.length}`);
    }
    this.#entries = new Map(Object.entries(parseHeader(file.subarray(LENGTH_BYTES, start))));
    this.#entries.delete(METADATA);
    this.#elements = file.subarray(start);

    for (const [name, entry] of this.#entries) {
      const offsets = entry?.data_offsets;
      if (typeof entry?.dtype !== "string" || !isSizes(entry.shape) || !isSizes(offsets)) {
        failMalformed(`"${name}" needs a dtype, a shape and data_offsets`);
      }
      const available = this.#elements.length;
      if (offsets.length !== 2 || offsets[0] > offsets[1] || offsets[1] > available) {
        failMalformed(`"${name}" lies at ${show(offsets)}, in ${available} bytes of data`);
      }
    }
  }

  names(): string[] {
    return [...this.#entries.keys()];
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** The tensor of a name that the file has. */
  read(name: string): Tensor {
    const { dtype: code, shape, data_offsets } = this.#entries.get(name)!;
    const dtype = (Object.keys(CODES) as DType[]).find((known) => CODES[known] === code);
    if (dtype === undefined) {
      throw new HeddleError("unsupported", `the checkpoint's "${name}" has the dtype ${code}`);
    }
    const info = dtypeInfo(dtype);
    const bytes = this.#elements.subarray(...data_offsets);
    if (bytes.length * 8 !== sizeOf(shape) * info.bits) {
      failMalformed(`"${name}" is ${dtype}${show(shape)}, and has ${bytes.length} bytes`);
    }
    const data = allocateElements(info, sizeOf(shape)) as NumericData;
    bytesOf(data).set(bytes);
    return new Tensor(dtype, shape, data);
  }
}
