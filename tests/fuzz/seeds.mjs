// The valid models that fuzzing starts from. Between them they hold every operator.

import { GraphBuilder, manualSeed, rand, Tensor, tensor } from "heddle";
import { cases } from "../node/gradients/cases.mjs";
import { ints } from "../node/gradients/operands.mjs";
import { cases as pipelineCases } from "../node/ml/recorded.mjs";
import { randomGraph } from "../node/random-graphs/generate.mjs";
import {
  FLOAT,
  float,
  localFunction,
  message,
  model,
  namedTensor,
  node,
  graph as subgraph,
  typed,
  untyped,
} from "../node/support/protos.mjs";
import { operatorCases } from "./operator-cases.mjs";

const RANDOM_GRAPHS = 150;
const NEWEST_OPSET = 25;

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
  const nodes = [node(name, names, outputs, attributes)];
  const initializers = weights.map(([each, weight]) => namedTensor(each, weight));
  const inputs = typed("x0", spec.dtype, spec.shape);
  return model({ opsets: { "": NEWEST_OPSET }, inputs, initializers, nodes, outputs });
}

/** What no builder makes: functions, sparse and typed tensors, sequences, and old opsets. */
function writtenModels() {
  const inputs = typed("x", FLOAT, ["n", 3]);
  const modelOf = (nodes, { opset = NEWEST_OPSET, functions, ...parts } = {}) =>
    model({ opsets: { "": opset }, inputs, nodes, outputs: ["y"], ...parts }, functions);
  const sparse = message({
    1: namedTensor("w", tensor([1, 2])),
    2: namedTensor("", ints([0, 2])),
    3: 3,
  });
  // Tensors of float32, int32 and int64, with the element in the field for that dtype.
  const weights = [
    { 2: 1, 4: float(0.5) },
    { 2: 6, 5: 2 },
    { 2: 7, 7: 2 },
  ].map((fields) => message({ 1: 1, 8: "w", ...fields }));
  const addW = [node("CastLike", ["w", "x"], ["v"]), node("Add", ["x", "v"], ["y"])];
  const sequences = [
    node("SplitToSequence", ["x"], ["rows"]),
    node("SequenceInsert", ["rows", "x", "at"], ["more"]),
    node("SequenceErase", ["more"], ["fewer"]),
    node("SequenceMap", ["fewer"], ["mapped"], {
      body: {
        graph: subgraph({
          inputs: untyped("item"),
          nodes: node("Neg", ["item"], ["y"]),
          outputs: ["y"],
        }),
      },
    }),
    node("ConcatFromSequence", ["mapped"], ["y"], { axis: 0 }),
  ];
  const optionals = [
    node("SequenceConstruct", ["x", "x"], ["pair"]),
    node("Optional", ["pair"], ["maybe"]),
    node("OptionalHasElement", ["maybe"], ["has"]),
    node("OptionalGetElement", ["maybe"], ["got"]),
    node("SequenceEmpty", [], ["none"]),
    node("SequenceLength", ["none"], ["zero"]),
    node("SequenceAt", ["got", "zero"], ["first"]),
    node("Where", ["has", "first", "x"], ["y"]),
  ];
  const old = (opset, op, attributes) => modelOf([node(op, ["x"], ["y"], attributes)], { opset });
  return [
    modelOf([node("local.outer", ["x"], ["y"], { slope: 0.5 })], {
      functions: [
        localFunction(
          "local.outer",
          ["x"],
          ["y"],
          [
            node("LeakyRelu", ["x"], ["t"], { alpha: { reference: "slope" } }),
            node("local.inner", ["t"], ["y"]),
          ],
        ),
        localFunction("local.inner", ["x"], ["y"], [node("Neg", ["x"], ["y"])]),
      ],
    }),
    modelOf(addW, { sparse }),
    ...weights.map((w) => modelOf(addW, { initializers: w })),
    modelOf([node("Constant", [], ["w"], { value_ints: [1, 2, 3] }), ...addW]),
    modelOf(sequences, { initializers: namedTensor("at", ints(0)) }),
    modelOf(optionals),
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
