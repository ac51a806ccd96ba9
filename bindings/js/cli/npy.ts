// NumPy's .npy format: a magic string, a version, a header that is a Python dict, and the elements.

import { show } from "../base/check.js";
import { type DType, dtypeInfo, type NumericData } from "../tensor/dtype.js";
import { checkShape, sizeOf, type Tensor, tensor } from "../tensor/tensor.js";
import { reject } from "./command.js";

const MAGIC = Buffer.from("\x93NUMPY", "latin1");

/** NumPy's codes, without the byte order. */
const DTYPES = new Map<string, DType>([
  ["b1", "bool"],
  ["f2", "float16"],
  ["f4", "float32"],
  ["f8", "float64"],
  ...([1, 2, 4, 8] as const).flatMap((bytes): [string, DType][] => [
    [`i${bytes}`, `int${bytes * 8}` as DType],
    [`u${bytes}`, `uint${bytes * 8}` as DType],
  ]),
]);

/** Exactly three entries, so that none overrides another. */
const HEADER = /^\{(\s*'\w+':\s*('[^'\\]*'|True|False|\([\d\s,L]*\))(\s*,)?){3}\s*\}\s*$/;

/** Copies elements whose first axis runs fastest into row-major order. */
function fromFortranOrder(source: Uint8Array, shape: readonly number[], width: number): Uint8Array {
  const target = new Uint8Array(source.length);
  const strides = shape.map((_, axis) => sizeOf(shape.slice(0, axis)));
  for (let i = 0; i * width < source.length; i++) {
    let from = 0;
    for (let axis = shape.length - 1, rest = i; axis >= 0; axis--) {
      from += (rest % shape[axis]!) * strides[axis]!;
      rest = Math.floor(rest / shape[axis]!);
    }
    target.set(source.subarray(from * width, (from + 1) * width), i * width);
  }
  return target;
}

/** The array in a .npy file. */
export function decodeNpy(bytes: Uint8Array): Tensor {
  const file = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  if (file.length < 12 || !MAGIC.equals(file.subarray(0, 6))) reject("it is not a .npy file");
  const lengthBytes = file[6] === 1 ? 2 : 4;
  const start = 8 + lengthBytes + file.readUIntLE(8, lengthBytes);
  if (start > file.length) reject("its header is cut short");
  const header = file.toString("latin1", 8 + lengthBytes, start);
  const [, order, code = "records"] = /'descr':\s*'([<>|=]?)([^']*)'/.exec(header) ?? [];
  const dtype = DTYPES.get(code) ?? reject(`its elements are "${code}", not numbers or booleans`);
  if (!HEADER.test(header)) reject(`its header is malformed: ${show(header.slice(0, 200))}`);
  const [, sizes] = /'shape':\s*\(([\d\s,L]*)\)/.exec(header) ?? reject("its header has no shape");
  const shape = checkShape(sizes?.match(/\d+/g)?.map(Number) ?? []);

  const array = dtypeInfo(dtype).array!;
  const width = array.BYTES_PER_ELEMENT;
  const stored = file.subarray(start);
  const needed = sizeOf(shape) * width;
  if (stored.length !== needed) {
    reject(`${dtype}[${shape.join(", ")}] takes ${needed} bytes, and it has ${stored.length}`);
  }
  const isFortran = /'fortran_order':\s*True/.test(header);
  const elements = isFortran ? fromFortranOrder(stored, shape, width) : new Uint8Array(stored);
  if (order === ">") {
    for (let i = 0; i < elements.length; i += width) elements.subarray(i, i + width).reverse();
  }
  return tensor(new array(elements.buffer), shape, dtype);
}

/** A tensor as a .npy file. `name` is for an error. */
export function encodeNpy({ dtype, shape, data }: Tensor, name: string): Uint8Array {
  const [code] =
    [...DTYPES].find(([, each]) => each === dtype) ??
    reject(`"${name}" is ${dtype}, which .npy cannot hold: write to a .json file`);
  const sizes = shape.map((size) => `${size},`).join(" ");
  const fields = `{'descr': '<${code}', 'fortran_order': False, 'shape': (${sizes})}`;
  // The elements start at a multiple of 64 bytes.
  const header = `${fields.padEnd(Math.ceil((fields.length + 11) / 64) * 64 - 11)}\n`;
  const { buffer, byteOffset, byteLength } = data as NumericData;
  return Buffer.concat([
    MAGIC,
    Buffer.of(1, 0, header.length & 255, header.length >> 8),
    Buffer.from(header, "latin1"),
    new Uint8Array(buffer, byteOffset, byteLength),
  ]);
}
