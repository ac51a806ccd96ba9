// Random operands, which are made once and serve every candidate. Zeros would flatter a GPU, since
// they draw less power.

/** @typedef {import("./shapes.mjs").Operand} Operand */

export class Operands {
  #heddle;
  #device;
  /** @type {Map<Operand, import("heddle").Tensor>} */
  #weights = new Map();
  /** @type {Map<Operand, GPUBuffer>} */
  #buffers = new Map();

  /**
   * @param {typeof import("heddle")} heddle
   * @param {GPUDevice} device
   */
  constructor(heddle, device) {
    this.#heddle = heddle;
    this.#device = device;
  }

  /** @param {Operand} operand */
  weight(operand) {
    const weight =
      this.#weights.get(operand) ?? this.#heddle.tensor(randomElements(operand), operand.shape);
    this.#weights.set(operand, weight);
    return weight;
  }

  /**
   * An input is already on the GPU, which would fall idle during an upload.
   * @param {Operand} operand
   */
  input(operand) {
    const buffer = this.#buffers.get(operand) ?? this.#upload(randomElements(operand));
    this.#buffers.set(operand, buffer);
    const { dtype, shape } = operand;
    return this.#heddle.DeviceTensor.fromGpuBuffer(buffer, { dtype, shape });
  }

  /** @param {ReturnType<typeof randomElements>} elements */
  #upload(elements) {
    const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
    const buffer = this.#device.createBuffer({ size: elements.byteLength, usage });
    this.#device.queue.writeBuffer(buffer, 0, elements);
    return buffer;
  }
}

/** @param {Operand} operand */
function randomElements({ dtype, shape }) {
  const length = shape.reduce((product, size) => product * size);
  return dtype === "uint8"
    ? new Uint8Array(length).map(() => 256 * Math.random())
    : new Float32Array(length).map(() => Math.random() - 0.5);
}
