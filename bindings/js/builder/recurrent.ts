// GRUs and LSTMs. A cell is a layer of one step and one direction.

import { checkArray, checkChoice, checkInteger, refuse } from "../base/check.js";
import type { Draft } from "./draft.js";
import { filledLike, unsqueeze } from "./extents.js";
import type { GruCellOptions, GruOptions, LstmCellOptions, LstmOptions } from "./options.js";
import { QuantizationMethods } from "./quantization.js";
import type { Operand, Value } from "./value.js";

const GRU_CELL = ["bias", "recurrentBias", "activations", "layout", "resetAfter"] as const;
const LSTM_CELL = ["bias", "recurrentBias", "activations", "layout", "peepholeWeight"] as const;
const SEQUENCE = ["initialHiddenState", "returnSequence", "direction"] as const;
const DIRECTIONS = { forward: "forward", backward: "reverse", both: "bidirectional" } as const;
const ACTIVATIONS = { relu: "Relu", sigmoid: "Sigmoid", tanh: "Tanh" } as const;

/** The orders of the gates, with ONNX's first, and how many activations and states there are. */
const KINDS = {
  GRU: { layouts: ["zrn", "rzn"], activationCount: 2, stateCount: 1 },
  LSTM: { layouts: ["iofg", "ifgo"], activationCount: 3, stateCount: 2 },
};

type Kind = keyof typeof KINDS;
type Options = Omit<GruOptions, "layout"> & Omit<LstmOptions, "layout"> & { layout?: string };
type Operands = [x: Operand, weight: Operand, recurrentWeight: Operand];

/** A function that puts the gates of a weight or a bias, along its axis 1, in ONNX's order. */
function gateSorter(draft: Draft, kind: Kind, hiddenSize: number, layout: string | undefined) {
  const { layouts } = KINDS[kind];
  const wanted = layouts[0]!;
  const given = checkChoice(draft.argument("layout"), layout ?? wanted, layouts);
  return (gates: Operand): Value => {
    if (given === wanted) return draft.value(gates);
    const sizes = draft.ints(
      "hiddenSize",
      Array.from(given, () => hiddenSize),
    );
    const parts = draft.multiOp("Split", [gates, sizes], { axis: 1 }, given.length, true);
    return draft.helper(
      "Concat",
      Array.from(wanted, (gate) => parts[given.indexOf(gate)]),
      { axis: 1 },
    );
  };
}

/** Gives the last states, and then the hidden state of every step if that is asked for. */
function layer(
  draft: Draft,
  kind: Kind,
  [x, weight, recurrentWeight]: Operands,
  hiddenSize: number,
  options: Options,
): Value[] {
  const { activationCount, stateCount } = KINDS[kind];
  const sort = gateSorter(
    draft,
    kind,
    checkInteger(draft.argument("hiddenSize"), hiddenSize, 1),
    options.layout,
  );
  const direction = checkChoice(draft.argument("direction"), options.direction ?? "forward", [
    "forward",
    "backward",
    "both",
  ]);
  const functions =
    options.activations &&
    checkArray(draft.argument("activations"), options.activations, activationCount).map(
      (name) =>
        ACTIVATIONS[
          checkChoice(draft.argument("an activation"), name, ["relu", "sigmoid", "tanh"])
        ],
    );

  // ONNX takes the two biases as one operand.
  const biases = [options.bias, options.recurrentBias].map((bias) =>
    bias === undefined ? undefined : sort(bias),
  );
  const present = biases[0] ?? biases[1];
  const bias =
    present &&
    draft.op(
      "Concat",
      biases.map((half) => half ?? filledLike(draft, present, [0, 1], 0)),
      { axis: 1 },
    );

  const { initialHiddenState, initialCellState, peepholeWeight } = options;
  const [sequence, ...states] = draft.multiOp(
    kind,
    [
      x,
      sort(weight),
      sort(recurrentWeight),
      bias,
      null,
      initialHiddenState,
      initialCellState,
      peepholeWeight,
    ],
    {
      hidden_size: hiddenSize,
      direction: DIRECTIONS[direction],
      activations: functions && direction === "both" ? [...functions, ...functions] : functions,
      linear_before_reset: kind === "GRU" ? (options.resetAfter ?? true) : undefined,
    },
    1 + stateCount,
  );
  return options.returnSequence ? [...states, sequence!] : states;
}

function cell(
  draft: Draft,
  kind: Kind,
  operands: Operands,
  states: Operand[],
  hiddenSize: number,
  options: Options,
): Value[] {
  const lift = (operand: Operand | undefined) =>
    operand === undefined ? undefined : unsqueeze(draft, operand, [0]);
  const [initialHiddenState, initialCellState] = states.map((state) => lift(draft.value(state)));
  const results = layer(
    draft,
    kind,
    operands.map((operand) => lift(draft.value(operand))) as Operands,
    hiddenSize,
    {
      ...options,
      bias: lift(options.bias),
      recurrentBias: lift(options.recurrentBias),
      peepholeWeight: lift(options.peepholeWeight),
      initialHiddenState,
      initialCellState,
    },
  );
  return results.map((state) => draft.helper("Squeeze", [state, draft.ints("axes", [0])]));
}

/** The input, whose first axis must be `steps` long if it is fixed. */
function withSteps(draft: Draft, x: Operand, steps: number | string): Value {
  const value = draft.value(x);
  const length = value.dims?.[0];
  if (typeof length === "number" && length !== steps) {
    refuse(draft.argument("steps"), `the input's length, ${length}`, steps);
  }
  return value;
}

/** Recurrent layers over [steps, batch, input], whose weights begin with an axis of directions. */
export abstract class RecurrentMethods extends QuantizationMethods {
  /**
   * A GRU layer over `[steps, batch, inputSize]`, whose weights have a first axis for the
   * directions. It returns the last hidden state, `[directions, batch, hiddenSize]`, and then with
   * `returnSequence` that of every step.
   */
  gru(
    x: Operand,
    weight: Operand,
    recurrentWeight: Operand,
    steps: number | string,
    hiddenSize: number,
    options: GruOptions = {},
  ): Value[] {
    const { draft } = this;
    return draft.method("gru", options, [...GRU_CELL, ...SEQUENCE], () =>
      layer(
        draft,
        "GRU",
        [withSteps(draft, x, steps), weight, recurrentWeight],
        hiddenSize,
        options,
      ),
    );
  }

  /** One step of a GRU on `[batch, inputSize]`. It returns the next hidden state. */
  gruCell(
    x: Operand,
    weight: Operand,
    recurrentWeight: Operand,
    hiddenState: Operand,
    hiddenSize: number,
    options: GruCellOptions = {},
  ): Value {
    const { draft } = this;
    return draft.method("gruCell", options, GRU_CELL, () =>
      cell(draft, "GRU", [x, weight, recurrentWeight], [hiddenState], hiddenSize, options),
    )[0]!;
  }

  /**
   * An LSTM layer over `[steps, batch, inputSize]`, whose weights have a first axis for the
   * directions. It returns the last hidden state, the last cell state, and then with
   * `returnSequence` the hidden state of every step.
   */
  lstm(
    x: Operand,
    weight: Operand,
    recurrentWeight: Operand,
    steps: number | string,
    hiddenSize: number,
    options: LstmOptions = {},
  ): Value[] {
    const { draft } = this;
    return draft.method("lstm", options, [...LSTM_CELL, ...SEQUENCE, "initialCellState"], () =>
      layer(
        draft,
        "LSTM",
        [withSteps(draft, x, steps), weight, recurrentWeight],
        hiddenSize,
        options,
      ),
    );
  }

  /**
   * One step of an LSTM on `[batch, inputSize]`. It returns the next hidden state and the next cell
   * state.
   */
  lstmCell(
    x: Operand,
    weight: Operand,
    recurrentWeight: Operand,
    hiddenState: Operand,
    cellState: Operand,
    hiddenSize: number,
    options: LstmCellOptions = {},
  ): Value[] {
    const { draft } = this;
    return draft.method("lstmCell", options, LSTM_CELL, () =>
      cell(
        draft,
        "LSTM",
        [x, weight, recurrentWeight],
        [hiddenState, cellState],
        hiddenSize,
        options,
      ),
    );
  }
}
