// Turns a case into a model file.

import { model, namedTensor, node, typed } from "../support/protos.mjs";

/** The tensors that are not in `feeds` become weights. `shapeOf` gives an input's declared shape. */
export function modelOf({ nodes, tensors, outputs = ["y"] }, feeds, shapeOf = (shape) => shape) {
  const weights = Object.entries(tensors).filter(([name]) => !(name in feeds));
  return model({
    name: "case",
    opsets: { "": 21, "com.microsoft": 1 },
    inputs: Object.entries(feeds).map(([name, x]) => typed(name, x.dtype, shapeOf(x.shape, name))),
    initializers: weights.map(([name, weight]) => namedTensor(name, weight)),
    nodes: nodes.map((each) => node(each.op, each.inputs, each.outputs, each.attributes)),
    outputs,
  });
}
