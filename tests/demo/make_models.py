"""Writes the inspector's test models into a folder, and prints what NumPy and ONNX say of them.

The second argument is a name to use in some.
"""

import json
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
from onnx.reference import ReferenceEvaluator

import onnx
from onnx import TensorProto, helper, numpy_helper

folder, name = Path(sys.argv[1]), sys.argv[2]
value, node, weight = helper.make_tensor_value_info, helper.make_node, numpy_helper.from_array
random = np.random.default_rng(0)


def graph_of(nodes: list, inputs: list, outputs: list[str], weights: list) -> onnx.GraphProto:
    results = [helper.make_empty_tensor_value_info(output) for output in outputs]
    return helper.make_graph(nodes, "test", inputs, results, weights)


def save(file: str, graph: onnx.GraphProto, **options: object) -> onnx.ModelProto:
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)])
    onnx.save(model, folder / file, **options)
    return model


def write_lookup() -> None:
    """Sums the rows of a table that tokens pick. Row 1 is [3, 4, 5]."""
    table = weight(np.arange(30, dtype=np.float32).reshape(10, 3), f"table{name}")
    nodes = [
        node("Gather", [table.name, "tokens"], ["rows"], name=name),
        node("ReduceSum", ["rows", "axes"], [name], name="sum", keepdims=0),
    ]
    tokens = value("tokens", TensorProto.INT64, [f"length{name}"])
    graph = graph_of(nodes, [tokens], [name], [table, weight(np.array([0]), "axes")])
    save(
        "lookup.onnx", graph, save_as_external_data=True, location="lookup.data", size_threshold=99
    )


def write_unloadable() -> None:
    """One model has an unknown operator in a branch, and the other has shapes that do not fit."""
    inputs = [value("x", TensorProto.FLOAT, [4]), value("flag", TensorProto.BOOL, [])]
    lift = node("Levitate", ["positive", "w"], ["lifted"], name=name, domain="sky", height=3)
    branches = {
        "then_branch": graph_of([lift, node("Neg", ["lifted"], ["a"])], [], ["a"], []),
        "else_branch": graph_of([node("Abs", ["x"], ["b"])], [], ["b"], []),
    }
    nodes = [node("Relu", ["x"], ["positive"]), node("If", ["flag"], ["y"], **branches)]
    w = weight(np.ones((2, 3), np.float16), "w")
    save("unknown.onnx", graph_of(nodes, inputs, ["y"], [w]))
    w = weight(np.ones((2, 3), np.float32), "w")
    save("misfit.onnx", graph_of([node("MatMul", ["x", "w"], ["y"])], inputs[:1], ["y"], [w]))


def write_branches() -> dict:
    """Goes by a sample rate, as Silero does. Both branches have a "scale", and one has a loop."""
    step = [node("Sin", ["sum"], ["wave"], name="wave"), node("Add", ["wave", "x"], ["next"])]
    carried = [
        value("i", TensorProto.INT64, []),
        value("go", TensorProto.BOOL, []),
        value("sum", TensorProto.FLOAT, None),
    ]
    fast = [
        node("Mul", ["x", "gain"], ["scaled"], name="scale"),
        node(
            "Loop", ["trips", "", "scaled"], ["a"], body=graph_of(step, carried, ["go", "next"], [])
        ),
    ]
    branches = {
        "then_branch": graph_of(fast, [], ["a"], [weight(np.array(3), "trips")]),
        "else_branch": graph_of([node("Div", ["x", "gain"], ["b"], name="scale")], [], ["b"], []),
    }
    nodes = [
        node("Equal", ["sr", "usual"], ["is_usual"]),
        node("If", ["is_usual"], ["y"], name="choice", **branches),
        node("Identity", ["sr"], ["rate"]),
    ]
    inputs = [value("x", TensorProto.FLOAT, ["n"]), value("sr", TensorProto.INT64, [])]
    weights = [weight(np.array(16000), "usual"), weight(np.array(2.5, np.float32), "gain")]
    model = ReferenceEvaluator(
        save("branches.onnx", graph_of(nodes, inputs, ["y", "rate"], weights))
    )
    x = np.array([0.5, -1, 2], np.float32)
    # The reference evaluator cannot omit a loop's condition, so that branch is worked out here.
    looped = x * np.float32(2.5)
    for _ in range(3):
        looped = np.sin(looped) + x
    divided = model.run(["y"], {"x": x, "sr": np.array(8000)})[0]
    return {"x": x.tolist(), "16000": looped.tolist(), "8000": divided.tolist()}


def write_weights() -> dict:
    """Weights of many dtypes, whose extremes are their last elements. Gives each one's range."""
    ends = {
        np.float32: [-77.25, 1234.5, np.nan, np.inf],
        np.float16: [-300, 60000],
        ml_dtypes.bfloat16: [-512, 96],
        ml_dtypes.float8_e4m3fn: [-448, 20],
        ml_dtypes.int4: [-8, 7],
        np.uint8: [0, 255],
        np.int64: [-(2**63), 2**53 + 1],
        np.uint64: [0, 2**64 - 1],
    }
    arrays = {
        np.dtype(dtype).name: np.append(
            random.integers(1, 4, 150_001).astype(dtype), np.array(last, dtype)
        )
        for dtype, last in ends.items()
    }
    ranges = {}
    for key, array in arrays.items():
        exact = array if array.dtype.kind in "iu" else array.astype(np.float64)
        finite = exact[np.isfinite(exact)]
        ranges[key] = [
            str(finite.min()),
            str(finite.max()),
            finite.mean(),
            exact.size - finite.size,
        ]
    arrays["limits"] = np.array([2**63 - 1, -(2**53) - 1])
    nodes = [node("Identity", [f"{key} weight"], [key]) for key in arrays]
    weights = [weight(array, f"{key} weight") for key, array in arrays.items()]
    save("weights.onnx", graph_of(nodes, [], list(arrays), weights))
    return ranges


def write_long() -> None:
    """600 residual blocks, after all their weights' DequantizeLinear, as a quantiser writes them.

    Each block also reads the input, as a transformer's layers read its mask.
    """
    blocks = range(600)
    weights = [weight(np.array([1, 2, 3, i % 100], np.int8), f"q{i}") for i in blocks]
    nodes = [node("DequantizeLinear", [f"q{i}", "scale"], [f"w{i}"]) for i in blocks]
    for i in blocks:
        nodes += [
            node("Tanh", [f"x{i}"], [f"a{i}"]),
            node("Mul", [f"w{i}", f"x{i}"], [f"b{i}"]),
            node("Sum", [f"a{i}", f"b{i}", "x0"], [f"c{i}"]),
            node("Add", [f"c{i}", f"x{i}"], [f"x{i + 1}"]),
        ]
    weights.append(weight(np.array(0.01, np.float32), "scale"))
    save("long.onnx", graph_of(nodes, [value("x0", TensorProto.FLOAT, [4])], ["x600"], weights))


def write_dense() -> None:
    """Two layers, large enough to be quantised."""
    shapes = {"w1": (64, 256), "w2": (256, 32)}
    weights = [weight(random.normal(size=s).astype(np.float32), key) for key, s in shapes.items()]
    nodes = [
        node("MatMul", ["x", "w1"], ["h"]),
        node("Relu", ["h"], ["r"]),
        node("MatMul", ["r", "w2"], ["y"]),
    ]
    save("dense.onnx", graph_of(nodes, [value("x", TensorProto.FLOAT, [1, 64])], ["y"], weights))


def write_noisy() -> None:
    """Gives other outputs in each run."""
    nodes = [node("RandomNormalLike", ["x"], ["y"])]
    save("noisy.onnx", graph_of(nodes, [value("x", TensorProto.FLOAT, [64])], ["y"], []))


write_noisy()
write_lookup()
write_unloadable()
write_long()
write_dense()
print(json.dumps({"branches": write_branches(), "ranges": write_weights()}))
