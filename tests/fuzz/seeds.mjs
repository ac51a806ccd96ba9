// The valid models that fuzzing starts from. Between them they hold every operator.

import { GraphBuilder, manualSeed, rand, Tensor, tensor } from "heddle";
import { cases } from "../node/gradients/cases.mjs";
import { ints } from "../node/gradients/operands.mjs";
import { cases as pipelineCases } from "../node/ml/recorded.mjs";
import { randomGraph } from "../node/random-graphs/generate.mjs";
import { operatorCases } from "./operator-cases.mjs";
import { functionProto, graphProto, modelOf, nodeProto, tensorProto } from "./protos.mjs";

const RANDOM_GRAPHS = 150;

async function exported(graph) {
  const bytes = await graph.toOnnx();
  graph.dispose();
  return bytes;
}

/** The case's first operand is an input, and the others are weights. */
function modelOfCase({ name, operands, attributes, build }) {
  const tensors = operands.map((operand) =>
    operand === null || operand instanceof Tensor ? operand : rand(operand.shape ?? operand),
  );
  const b = new GraphBuilder();
  const [spec] = tensors.map((first) => ({ dtype: first?.dtype, shape: first?.shape }));
  const values = tensors.map((each, i) => each && (i ? b.constant(each) : b.input("x0", spec)));
  const results = build(b, ...values);
  const graph = b.build(Object.fromEntries(results.map((result, i) => [`y${i}`, result])));
  b.dispose();
  if (!name.includes(".")) return exported(graph);

  // Exporting would expand an operator that is not standard.
  graph.dispose();
  const names = tensors.map((each, i) => (each ? `x${i}` : ""));
  const weights = names.map((each, i) => [each, tensors[i]]).filter(([each], i) => each && i);
  const outputs = results.map((_, i) => `y${i}`);
  const nodes = [nodeProto(name, names, outputs, attributes)];
  const constants = Object.fromEntries(weights);
  return modelOf(graphProto({ inputs: { x0: spec }, constants, nodes, outputs }));
}

/** What no builder makes: functions, sparse and typed tensors, sequences, and old opsets. */
function writtenModels() {
  const inputs = { x: { shape: ["n", 3] } };
  const model = (nodes, { constants, extra = [], ...options } = {}) =>
    modelOf([...graphProto({ inputs, constants, nodes }), ...extra], options);
  const body = (names, nodes, outputs) => ({
    graph: graphProto({ inputs: Object.fromEntries(names.map((n) => [n, {}])), nodes, outputs }),
  });
  const sparse = [
    [1, tensorProto("w", tensor([1, 2]))],
    [2, tensorProto("", ints([0, 2]))],
    [3, 3n],
  ];
  const typed = (dtype, ...elements) => [[8, "w"], [1, 1n], [2, dtype], ...elements];
  const addW = [nodeProto("CastLike", ["w", "x"], ["v"]), nodeProto("Add", ["x", "v"], ["y"])];
  const sequences = [
    nodeProto("SplitToSequence", ["x"], ["rows"]),
    nodeProto("SequenceInsert", ["rows", "x", "at"], ["more"]),
    nodeProto("SequenceErase", ["more"], ["fewer"]),
    nodeProto("SequenceMap", ["fewer"], ["mapped"], {
      body: body(["item"], [nodeProto("Neg", ["item"], ["y"])]),
    }),
    nodeProto("ConcatFromSequence", ["mapped"], ["y"], { axis: 0 }),
  ];
  const optionals = [
    nodeProto("SequenceConstruct", ["x", "x"], ["pair"]),
    nodeProto("Optional", ["pair"], ["maybe"]),
    nodeProto("OptionalHasElement", ["maybe"], ["has"]),
    nodeProto("OptionalGetElement", ["maybe"], ["got"]),
    nodeProto("SequenceEmpty", [], ["none"]),
    nodeProto("SequenceLength", ["none"], ["zero"]),
    nodeProto("SequenceAt", ["got", "zero"], ["first"]),
    nodeProto("Where", ["has", "first", "x"], ["y"]),
  ];
  const old = (opset, op, attributes) =>
    model([nodeProto(op, ["x"], ["y"], attributes)], { opset });
  return [
    model([nodeProto("local.outer", ["x"], ["y"], { slope: 0.5 })], {
      functions: [
        functionProto("outer", [
          nodeProto("LeakyRelu", ["x"], ["t"], { alpha: { reference: "slope" } }),
          nodeProto("local.inner", ["t"], ["y"]),
        ]),
        functionProto("inner", [nodeProto("Neg", ["x"], ["y"])]),
      ],
    }),
    model(addW, { extra: [[15, sparse]] }),
    ...[typed(1n, [4, 0.5]), typed(6n, [5, 2n]), typed(7n, [7, 2n])].map((w) =>
      model(addW, { extra: [[5, w]] }),
    ),
    model([nodeProto("Constant", [], ["w"], { value_ints: [1, 2, 3] }), ...addW]),
    model(sequences, { constants: { at: ints(0) } }),
    model(optionals),
    old(1, "Reshape", { shape: [3, -1] }),
    old(2, "Pad", { pads: [0, 1, 0, 1] }),
    old(6, "Clip", { min: 0.5 }),
    old(7, "Upsample", { scales: [1.5, 2] }),
    old(9, "Slice", { starts: [1], ends: [2], axes: [1] }),
    old(11, "Softmax", { axis: 1 }),
    old(11, "Split", { split: [3], axis: 1 }),
    old(11, "ReduceSum", { axes: [1] }),
  ];
}

/** The bytes of each model. The engine has to be running. */
export async function seedModels() {
  manualSeed(1);
  const models = [...writtenModels(), ...pipelineCases.map(({ model }) => model)];
  for (const given of [...cases, ...operatorCases]) models.push(await modelOfCase(given));
  for (let seed = 1; seed <= RANDOM_GRAPHS; seed++) {
    models.push(await exported(randomGraph(seed).graph));
  }
  return models;
}
