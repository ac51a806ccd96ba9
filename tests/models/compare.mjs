// Reads what the recipes record, and holds results against it. Runs in Node and in a browser.

/** @typedef {{ dtype: string, shape: readonly number[], data: Uint16Array | Float32Array | Int32Array | BigInt64Array }} Recorded */

/** The largest error allowed, as a fraction of the largest expected value. */
const TOLERANCE = 1e-3;

const ARRAYS = {
  float16: Uint16Array,
  float32: Float32Array,
  int32: Int32Array,
  int64: BigInt64Array,
};

/**
 * Parses a recording.json; its tensors become `Recorded`.
 * @param {string} text
 */
export function parseRecording(text) {
  return JSON.parse(text, (_, value) => {
    if (value?.base64 === undefined) return value;
    const { buffer } = Uint8Array.from(atob(value.base64), (byte) => byte.charCodeAt(0));
    const data = new ARRAYS[/** @type {keyof typeof ARRAYS} */ (value.dtype)](buffer);
    return { dtype: value.dtype, shape: value.shape, data };
  });
}

/** @param {number} bits */
function fromFloat16(bits) {
  const [exponent, fraction] = [(bits >> 10) & 31, (bits & 1023) / 1024];
  const sign = bits >> 15 ? -1 : 1;
  if (exponent === 31) return fraction === 0 ? sign * Infinity : NaN;
  return sign * (exponent === 0 ? fraction * 2 ** -14 : (1 + fraction) * 2 ** (exponent - 15));
}

/**
 * A tensor's elements, where those of float16 are numbers rather than bits.
 * @param {{ dtype: string, data: ArrayLike<unknown> }} tensor
 */
export const numbersOf = ({ dtype, data }) =>
  dtype === "float16" ? Float32Array.from(data, (bits) => fromFloat16(Number(bits))) : data;

/**
 * @template From, To
 * @param {Record<string, From>} record
 * @param {(value: From, name: string) => To} convert
 */
export function mapValues(record, convert) {
  return Object.fromEntries(
    Object.entries(record).map(([name, value]) => [name, convert(value, name)]),
  );
}

/**
 * Throws unless every expected output is there, with its dtype and shape and within the tolerance.
 * @param {Record<string, { dtype: string, shape: readonly number[], data: ArrayLike<unknown> }>} outputs
 * @param {Record<string, Recorded>} expected
 * @param {number} [tolerance]
 * @returns {number} the largest error, as a fraction of its output's largest expected value
 */
export function compareOutputs(outputs, expected, tolerance = TOLERANCE) {
  const errors = Object.entries(expected).map(([name, recorded]) => {
    const { dtype, shape } = recorded;
    const actual = outputs[name];
    if (!actual) throw new Error(`output ${name} is missing`);
    const [found, wanted] = [`${actual.dtype}[${actual.shape}]`, `${dtype}[${shape}]`];
    if (found !== wanted) throw new Error(`output ${name} is ${found}, not ${wanted}`);

    const [data, actualData] = [numbersOf(recorded), numbersOf(actual)];
    let largest = 0;
    let distance = 0;
    for (let i = 0; i < data.length; i++) {
      largest = Math.max(largest, Math.abs(Number(data[i])));
      distance = Math.max(distance, Math.abs(Number(data[i]) - Number(actualData[i])));
    }
    const error = distance === 0 ? 0 : distance / largest;
    // Written so that a NaN fails.
    if (!(error <= tolerance)) {
      throw new Error(
        `output ${name} ${wanted} is off by ${error} of its largest value; the limit is ${tolerance}`,
      );
    }
    return error;
  });
  return Math.max(...errors);
}
