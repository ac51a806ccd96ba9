// Turns a case into a model file.

import { encode, repeated } from "../../fuzz/message.mjs";
import { graphProto, nodeProto } from "../../fuzz/protos.mjs";

/** ONNX Runtime wants each attribute's type, which is one less than the field of its value. */
function typedNode({ op, inputs, outputs, attributes }) {
  const withType = (attribute) => [...attribute, [20, BigInt(attribute[1][0] - 1)]];
  return nodeProto(op, inputs, outputs, attributes).map(([field, value]) => [
    field,
    field === 5 ? withType(value) : value,
  ]);
}

/** The tensors that are not in `feeds` become weights. `shapeOf` gives an input's declared shape. */
export function modelOf({ nodes, tensors, outputs }, feeds, shapeOf = (shape) => shape) {
  const specs = Object.entries(feeds).map(([name, { dtype, shape }]) => [
    name,
    { dtype, shape: shapeOf(shape, name) },
  ]);
  const graph = graphProto({
    inputs: Object.fromEntries(specs),
    constants: Object.fromEntries(Object.entries(tensors).filter(([name]) => !(name in feeds))),
    nodes: nodes.map(typedNode),
    outputs,
  });
  const opsets = Object.entries({ "": 21n, "com.microsoft": 1n }).map(([domain, version]) => [
    [1, domain],
    [2, version],
  ]);
  return encode([[1, 10n], [7, [[2, "case"], ...graph]], ...repeated(8, opsets)]);
}
