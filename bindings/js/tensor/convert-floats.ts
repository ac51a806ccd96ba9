// Conversion among the float dtypes that checkpoints are published in.

import { HeddleError } from "../base/error.js";
import { type DType, dtypeInfo } from "./dtype.js";
import { allocateElements, encodeElements } from "./element.js";
import { decodeFloat, FLOAT_FORMATS } from "./narrow-float.js";
import { Tensor } from "./tensor.js";

type Numbers = Float32Array | Float64Array;

const CONVERTIBLE: readonly DType[] = ["float16", "bfloat16", "float32", "float64"];

/** The value of every bit pattern of a 16-bit dtype. Decoding each element would be far slower. */
const tables = new Map<DType, Float32Array>();

function numbersOf({ dtype, data }: Tensor): Numbers {
  const format = FLOAT_FORMATS[dtype];
  if (!format) return data as Numbers;
  const table =
    tables.get(dtype) ??
    Float32Array.from({ length: 2 ** 16 }, (_, bits) => decodeFloat(format, bits));
  tables.set(dtype, table);
  const numbers = allocateElements(dtypeInfo("float32"), data.length) as Float32Array;
  for (let i = 0; i < data.length; i++) numbers[i] = table[data[i] as number]!;
  return numbers;
}

function tensorOf(numbers: Numbers, shape: readonly number[], dtype: DType): Tensor {
  const info = dtypeInfo(dtype);
  if (FLOAT_FORMATS[dtype]) {
    const bits = encodeElements(info, numbers.length, (i) => numbers[i]!);
    return new Tensor(dtype, shape, bits);
  }
  const data = allocateElements(info, numbers.length) as Numbers;
  data.set(numbers);
  return new Tensor(dtype, shape, data);
}

/**
 * The tensor rounded to `dtype`, if both are floats of 16 bits or more, and otherwise the tensor
 * itself. A finite value that would become infinite is an error, in which `what` names the tensor.
 */
export function convertFloats(source: Tensor, dtype: DType, what: string): Tensor {
  const converts = CONVERTIBLE.includes(source.dtype) && CONVERTIBLE.includes(dtype);
  if (!converts || source.dtype === dtype) return source;
  const numbers = numbersOf(source);
  const converted = tensorOf(numbers, source.shape, dtype);
  const rounded = numbersOf(converted);
  for (let i = 0; i < numbers.length; i++) {
    if (Number.isFinite(rounded[i]) || !Number.isFinite(numbers[i])) continue;
    const message = `${what} holds ${numbers[i]}, which is too large for ${dtype}`;
    throw new HeddleError("invalid-argument", message);
  }
  return converted;
}
