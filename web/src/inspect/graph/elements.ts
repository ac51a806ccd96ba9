// Reads tensors of any dtype. A weight may have 100 million elements, so it is never made an array.

import { type DType, type Scalar, type Tensor, tensor } from "heddle";

/** What the finite elements of a weight look like. */
export interface Spread {
  least: number | bigint;
  most: number | bigint;
  mean: number;
  /** How many lie in each of some equal parts of the range. */
  bins: number[];
}

/** What the page shows of a weight. Every element counts towards `spread` and `notFinite`. */
export interface Summary {
  size: number;
  first: Scalar[];
  spread: Spread | undefined;
  notFinite: number;
}

const MOST_LISTED = 8;
const BINS = 40;

const decodingTables = new Map<DType, Float64Array>();

/** The value of each pattern of bits in a narrow dtype, as Heddle decodes it. */
function decodingTable(dtype: DType, bits: number): Float64Array {
  const decode = (_: unknown, pattern: number) => {
    const stored = (bits === 16 ? Uint16Array : Uint8Array).of(pattern);
    return Number(tensor(stored, [], dtype).toArray());
  };
  if (!decodingTables.has(dtype)) {
    decodingTables.set(dtype, Float64Array.from({ length: 2 ** bits }, decode));
  }
  return decodingTables.get(dtype)!;
}

/** A function from an index to the number there. The tensor must not hold strings. */
export function numbersOf({ data, dtype }: Tensor): (index: number) => number | bigint {
  const bits = Number(/\d+/.exec(dtype)?.[0] ?? 8);
  const stored = data as ArrayLike<number>;
  const isEncoded = bits < 8 || (bits < 32 && dtype.includes("float"));
  if (!isEncoded) return (index) => stored[index]!;
  const table = decodingTable(dtype, bits);
  if (bits >= 8) return (index) => table[stored[index]!]!;
  const [perByte, mask] = [8 / bits, 2 ** bits - 1];
  return (index) =>
    table[(stored[Math.floor(index / perByte)]! >> ((index % perByte) * bits)) & mask]!;
}

/** Up to `limit` elements from the start. */
export function firstElements(of: Tensor, limit: number): Scalar[] {
  if (Array.isArray(of.data)) return of.data.slice(0, limit);
  const at = numbersOf(of);
  const read = (_: unknown, index: number) => (of.dtype === "bool" ? at(index) !== 0 : at(index));
  return Array.from({ length: Math.min(of.size, limit) }, read);
}

/** Goes through all of a weight twice: for its range, and then for its histogram. */
export function summarize(weight: Tensor): Summary {
  const { size, dtype } = weight;
  const summary = { size, first: firstElements(weight, MOST_LISTED), spread: undefined };
  if (size <= MOST_LISTED || dtype === "string") return { ...summary, notFinite: 0 };

  const at = numbersOf(weight);
  let least: number | bigint = Infinity;
  let most: number | bigint = -Infinity;
  let [sum, finite] = [0, 0];
  for (let i = 0; i < size; i++) {
    const value = at(i);
    if (!Number.isFinite(Number(value))) continue;
    if (value < least) least = value;
    if (value > most) most = value;
    sum += Number(value);
    finite++;
  }
  if (finite === 0) return { ...summary, notFinite: size };

  const bins = new Array<number>(BINS).fill(0);
  const start = Number(least);
  const scale = BINS / (Number(most) - start);
  for (let i = 0; i < size; i++) {
    const value = Number(at(i));
    // A range of one value gives NaN here, and so the first bin.
    if (Number.isFinite(value)) bins[Math.min(BINS - 1, ((value - start) * scale) | 0)]!++;
  }
  return {
    ...summary,
    spread: { least, most, mean: sum / finite, bins },
    notFinite: size - finite,
  };
}
