// The LSTM.

import { checkFlag, checkInteger, checkOptions, show } from "../../base/check.js";
import { HeddleError } from "../../base/error.js";
import type { GraphBuilder } from "../../builder/builder.js";
import { dimsOf, Value } from "../../builder/value.js";
import type { Variable } from "../../graph/variable.js";
import type { Tensor } from "../../tensor/tensor.js";
import { checkAmount } from "../check.js";
import type { AnyTensor, Like } from "../data.js";
import { Module, type ModuleRunOptions } from "../module.js";
import { MEMBERS, type Member } from "../survey.js";
import { layerVariable } from "./initial.js";

/** The options of {@link LSTM}. */
export interface LSTMOptions {
  /** The number of stacked layers. The default is 1. */
  numLayers?: number;
  /** Whether the layers have biases. The default is true. */
  bias?: boolean;
  /**
   * With true, the default, sequences are `[batch, length, size]`. With false, they are
   * `[length, batch, size]`.
   */
  batchFirst?: boolean;
  /** The share of the elements that is dropped between layers in training. The default is 0. */
  dropout?: number;
  /**
   * Also reads the sequence backward, which doubles the size of the output. The default is false.
   */
  bidirectional?: boolean;
}

/** The inputs of an {@link LSTM} that starts from given states. */
export type LSTMInputs = {
  /** The input sequence. */
  input: Value;
  /**
   * The initial hidden state, of shape `[layers * directions, batch, hiddenSize]`. The default is
   * zeros.
   */
  hidden?: Value;
  /** The initial cell state, of the same shape as `hidden`. The default is zeros. */
  cell?: Value;
};

/** What an {@link LSTM} returns when its inputs are given by name. */
export type LSTMOutputs = {
  /** The last layer's hidden state at every step. */
  output: Value;
  /** Every layer's hidden state after the last step. */
  hidden: Value;
  /** Every layer's cell state after the last step. */
  cell: Value;
};

/** PyTorch's gates are input, forget, cell, output, and ONNX's input, output, forget, cell. */
const GATE_ORDER = [0, 3, 1, 2];

const SWAP_LEADING_AXES = { permutation: [1, 0, 2] };

/**
 * A long short-term memory network over sequences of shape `[batch, length, size]`.
 *
 * @example
 * ```ts
 * const lstm = new LSTM(16, 32);
 * const { output, hidden, cell } = await lstm.run({ input: randn([4, 10, 16]) });
 * ```
 */
export class LSTM extends Module<Value | LSTMInputs, Value | LSTMOutputs> {
  /** By PyTorch's names, such as "weight_ih_l0" and "bias_hh_l1_reverse". */
  readonly #variables = new Map<string, Variable>();
  readonly #hiddenSize: number;
  readonly #layers: number;
  /** The ending of each direction's names. */
  readonly #directions: readonly string[];
  readonly #dropout: number;
  readonly #hasBias: boolean;
  readonly #isBatchFirst: boolean;

  /** Makes the layers with random weights. */
  constructor(inputSize: number, hiddenSize: number, options: LSTMOptions = {}) {
    super();
    checkOptions("LSTM", options, ["numLayers", "bias", "batchFirst", "dropout", "bidirectional"]);
    const { numLayers = 1, bias = true, batchFirst = true, dropout = 0 } = options;
    checkInteger("LSTM: inputSize", inputSize, 1);
    this.#hiddenSize = checkInteger("LSTM: hiddenSize", hiddenSize, 1);
    this.#layers = checkInteger("LSTM: numLayers", numLayers, 1);
    const isBidirectional = checkFlag("LSTM: bidirectional", options.bidirectional ?? false);
    this.#directions = isBidirectional ? ["", "_reverse"] : [""];
    this.#dropout = checkAmount("LSTM: dropout", dropout, 1);
    this.#hasBias = checkFlag("LSTM: bias", bias);
    this.#isBatchFirst = checkFlag("LSTM: batchFirst", batchFirst);

    for (let layer = 0; layer < numLayers; layer++) {
      for (const direction of this.#directions) {
        const add = (name: string, ...columns: number[]) => {
          const variable = layerVariable([4 * hiddenSize, ...columns], hiddenSize);
          this.#variables.set(`${name}_l${layer}${direction}`, variable);
        };
        add("weight_ih", layer === 0 ? inputSize : hiddenSize * this.#directions.length);
        add("weight_hh", hiddenSize);
        if (bias) for (const name of ["bias_ih", "bias_hh"]) add(name);
      }
    }
  }

  /** Adds the LSTM to a graph, starting from zero states, and returns the output sequence. */
  forward(b: GraphBuilder, x: Value): Value;
  /** Adds the LSTM to a graph, and returns the output sequence with the final states. */
  forward(b: GraphBuilder, x: LSTMInputs): LSTMOutputs;
  forward(b: GraphBuilder, x: Value | LSTMInputs): Value | LSTMOutputs {
    const inputs: LSTMInputs = x instanceof Value ? { input: x } : x;
    const { input, hidden, cell } = checkOptions("LSTM", inputs, ["input", "hidden", "cell"]);
    if (dimsOf(input)?.length !== 3) {
      const message = `LSTM: the input needs 3 axes, and is ${show(dimsOf(input))}`;
      throw new HeddleError("shape-mismatch", message);
    }
    const [firstHidden, firstCell] = [hidden, cell].map(
      (state) => state && b.split(state, this.#layers),
    );
    const lastHidden: Value[] = [];
    const lastCell: Value[] = [];
    let sequence = this.#isBatchFirst ? b.transpose(input, SWAP_LEADING_AXES) : input;
    for (let layer = 0; layer < this.#layers; layer++) {
      if (layer > 0 && this.training && this.#dropout > 0) {
        sequence = b.dropout(sequence, { ratio: this.#dropout });
      }
      const results = this.#layer(b, layer, sequence, firstHidden?.[layer], firstCell?.[layer]);
      sequence = results.output;
      lastHidden.push(results.hidden);
      lastCell.push(results.cell);
    }
    const output = this.#isBatchFirst ? b.transpose(sequence, SWAP_LEADING_AXES) : sequence;
    if (x instanceof Value) return output;
    return { output, hidden: b.concat(lastHidden, 0), cell: b.concat(lastCell, 0) };
  }

  /** Runs the LSTM from zero states, and returns the output sequence. */
  override run(x: AnyTensor, options?: ModuleRunOptions): Promise<Tensor>;
  /** Runs the LSTM, and returns the output sequence with the final states. */
  override run(
    x: Like<LSTMInputs, AnyTensor>,
    options?: ModuleRunOptions,
  ): Promise<Like<LSTMOutputs, Tensor>>;
  override run(x: AnyTensor | Like<LSTMInputs, AnyTensor>, options?: ModuleRunOptions) {
    return super.run(x, options);
  }

  /** @internal */
  override [MEMBERS](): Member[] {
    return [...this.#variables, ...super[MEMBERS]()];
  }

  #layer(b: GraphBuilder, layer: number, x: Value, hidden?: Value, cell?: Value): LSTMOutputs {
    const directions = this.#directions;
    /** One of ONNX's operands, which has a first axis for the directions. */
    const operand = (...names: string[]) => {
      const variables = directions.flatMap((direction) =>
        names.map((name) => this.#variables.get(`${name}_l${layer}${direction}`)!),
      );
      const gates = variables.flatMap((variable) => {
        const parts = b.split(variable, GATE_ORDER.length);
        return GATE_ORDER.map((gate) => parts[gate]!);
      });
      return b.reshape(b.concat(gates, 0), [
        directions.length,
        -1,
        ...variables[0]!.shape.slice(1),
      ]);
    };
    const bias = this.#hasBias ? operand("bias_ih", "bias_hh") : null;
    const [steps, lastHidden, lastCell] = b.op(
      "LSTM",
      [x, operand("weight_ih"), operand("weight_hh"), bias, null, hidden, cell],
      {
        hidden_size: this.#hiddenSize,
        direction: directions.length > 1 ? "bidirectional" : "forward",
      },
      { outputs: 3 },
    );
    const shape = [b.dim(x, 0), b.dim(x, 1), directions.length * this.#hiddenSize];
    const output = b.reshape(b.transpose(steps!, { permutation: [0, 2, 1, 3] }), shape);
    return { output, hidden: lastHidden!, cell: lastCell! };
  }
}
