"""One product of two 1024 x 1024 matrices, of which the right one is a weight."""

import numpy as np
from support.recording import MODEL, Reference, save

import onnx
from onnx import TensorProto, helper, numpy_helper

SHAPE = (1024, 1024)

x, weights = np.random.default_rng(0).standard_normal((2, *SHAPE), np.float32)
graph = helper.make_graph(
    [helper.make_node("MatMul", ["x", "weights"], ["y"])],
    "matmul",
    [helper.make_tensor_value_info("x", TensorProto.FLOAT, SHAPE)],
    [helper.make_tensor_value_info("y", TensorProto.FLOAT, SHAPE)],
    [numpy_helper.from_array(weights, "weights")],
)
opsets = [helper.make_opsetid("", 17)]
onnx.save(helper.make_model(graph, ir_version=10, opset_imports=opsets), MODEL)
save(runs=[Reference().record({"x": x})], weights=weights)
