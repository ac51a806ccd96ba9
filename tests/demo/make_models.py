"""Writes the inspector's test models into a folder. The second argument is a name to use in one."""

import sys
from pathlib import Path

import numpy as np

import onnx
from onnx import TensorProto, helper, numpy_helper

folder, name = Path(sys.argv[1]), sys.argv[2]
value = helper.make_tensor_value_info


def model_of(nodes: list, inputs: list, output: str, weights: list) -> onnx.ModelProto:
    outputs = [value(output, TensorProto.FLOAT, None)]
    graph = helper.make_graph(nodes, "test", inputs, outputs, weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)])


# Sums the rows of a table that tokens pick. Row 1 is [3, 4, 5].
table = numpy_helper.from_array(np.arange(30, dtype=np.float32).reshape(10, 3), f"table{name}")
axes = numpy_helper.from_array(np.array([0]), "axes")
lookup = [
    helper.make_node("Gather", [table.name, "tokens"], ["rows"], name=name),
    helper.make_node("ReduceSum", ["rows", "axes"], [name], name="sum", keepdims=0),
]
tokens = value("tokens", TensorProto.INT64, [f"length{name}"])
onnx.save(
    model_of(lookup, [tokens], name, [table, axes]),
    folder / "lookup.onnx",
    save_as_external_data=True,
    location="lookup.data",
    size_threshold=100,
)

x = value("x0", TensorProto.FLOAT, [4])
unknown = helper.make_node("Levitate", ["x0"], ["y"])
onnx.save(model_of([unknown], [x], "y", []), folder / "unknown.onnx")

# 250 residual blocks, each of which also reads the input, as a transformer's layers read its mask.
blocks = []
for i in range(250):
    blocks += [
        helper.make_node("Tanh", [f"x{i}"], [f"a{i}"]),
        helper.make_node("Sigmoid", [f"x{i}"], [f"b{i}"]),
        helper.make_node("Sum", [f"a{i}", f"b{i}", "x0"], [f"c{i}"]),
        helper.make_node("Add", [f"c{i}", f"x{i}"], [f"x{i + 1}"]),
    ]
onnx.save(model_of(blocks, [x], "x250", []), folder / "long.onnx")
