// What a case builds its graph and its feeds with. Sizes and elements are drawn from a seed.

/**
 * @typedef {import("heddle").Value} Value
 * @typedef {import("heddle").DType} DType
 * @typedef {Record<string, (sketch: Sketch) => Value | Value[]>} Cases by name
 */

/** A drawn size differs from the usual one by up to this share. */
const SPREAD = 0.2;

/**
 * Numbers from 0 up to 1, by Marsaglia's xorshift.
 * @param {string} seed
 */
function randomNumbers(seed) {
  let state = 1;
  for (const letter of seed) state = Math.imul(state ^ letter.charCodeAt(0), 0x9e3779b1) | 1;
  return () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
}

export class Sketch {
  /** @type {Record<string, import("heddle").Tensor>} */
  feeds = {};
  /** How far the engines' results may differ, if not as usual: a share of the largest element. */
  tolerance = /** @type {number | undefined} */ (undefined);
  #heddle;
  #tenths;
  /** Apart from that of the elements, so that a case has the same sizes at every scale. */
  #drawSize;

  /**
   * @param {typeof import("heddle")} heddle
   * @param {string} seed
   * @param {number} tenths of its full length, that the long axis has
   */
  constructor(heddle, seed, tenths) {
    this.#heddle = heddle;
    this.#tenths = tenths;
    this.#drawSize = randomNumbers(`${seed} sizes`);
    this.random = randomNumbers(`${seed} elements`);
    this.b = new heddle.GraphBuilder();
  }

  /** @param {number} usual */
  about(usual) {
    return Math.max(1, Math.round(usual * (1 + SPREAD * (2 * this.#drawSize() - 1))));
  }

  /**
   * The size that the case's work is in proportion to.
   * @param {number} usual
   */
  long(usual) {
    return this.#tenths * this.about(usual / 10);
  }

  /**
   * @param {DType} dtype
   * @param {number[]} shape
   * @param {(index: number) => number} element is rounded down for a dtype that is no float
   */
  #tensor(dtype, shape, element) {
    const tensor = this.#heddle.zeros(shape, dtype);
    const { data } = tensor;
    if (data instanceof BigInt64Array) {
      for (let i = 0; i < data.length; i++) data[i] = BigInt(Math.floor(element(i)));
    } else if (data instanceof Float32Array || data instanceof Float64Array) {
      for (let i = 0; i < data.length; i++) data[i] = element(i);
    } else {
      for (let i = 0; i < data.length; i++) data[i] = Math.floor(element(i));
    }
    return tensor;
  }

  /**
   * An input of the graph, with the elements that it is fed.
   * @param {DType} dtype
   * @param {number[]} shape
   * @param {(index: number) => number} element
   */
  fed(dtype, shape, element) {
    const name = `x${Object.keys(this.feeds).length}`;
    this.feeds[name] = this.#tensor(dtype, shape, element);
    return this.b.input(name, { dtype, shape });
  }

  /**
   * An input whose elements are uniform from `low` up to `high`.
   * @param {DType} dtype
   * @param {number[]} shape
   */
  uniform(dtype, shape, low = 0, high = 100) {
    return this.fed(dtype, shape, () => low + (high - low) * this.random());
  }

  /** @param {number[]} shape */
  floats(shape, low = -2, high = 2) {
    return this.uniform("float32", shape, low, high);
  }

  /** @param {number[]} shape */
  bytes(shape) {
    return this.uniform("uint8", shape, 0, 256);
  }

  /** @param {number[]} shape */
  bools(shape, share = 0.5) {
    return this.fed("bool", shape, () => (this.random() < share ? 1 : 0));
  }

  /**
   * @param {number[]} shape
   * @param {number} end
   */
  indices(shape, end) {
    return this.uniform("int64", shape, 0, end);
  }

  /**
   * A constant whose elements are uniform from `low` up to `high`.
   * @param {number[]} shape
   * @param {DType} dtype
   */
  weights(shape, low = -0.5, high = 0.5, dtype = "float32") {
    return this.b.constant(this.#tensor(dtype, shape, () => low + (high - low) * this.random()));
  }

  /**
   * @param {number | number[]} values a scalar or a vector
   * @param {DType} dtype
   */
  constant(values, dtype = "float32") {
    const list = [values].flat();
    const shape = Array.isArray(values) ? [list.length] : [];
    return this.b.constant(this.#tensor(dtype, shape, (i) => Number(list[i])));
  }

  /** @param {number | number[]} values */
  ints(values) {
    return this.constant(values, "int64");
  }

  /**
   * The first result of an operator.
   * @param {string} type
   * @param {(Value | null)[]} inputs
   * @param {import("heddle").Attributes} [attributes]
   */
  op(type, inputs, attributes) {
    return /** @type {Value} */ (this.b.op(type, inputs, attributes)[0]);
  }
}
