"""Runs the model on standard input in ONNX Runtime, with its optimiser off, and prints JSON."""

import json
import sys

import numpy as np
import onnxruntime as ort

import onnx


def run_in_place(model: onnx.ModelProto, options: ort.SessionOptions) -> list[np.ndarray]:
    """Runs attention whose new caches, y1 and y2, must have the memory of the old, x3 and x4."""
    caches = {}
    for weight in [item for item in model.graph.initializer if item.name in ("x3", "x4")]:
        caches[weight.name] = ort.OrtValue.ortvalue_from_numpy(
            onnx.numpy_helper.to_array(weight).copy()
        )
        model.graph.input.append(
            onnx.helper.make_tensor_value_info(weight.name, weight.data_type, weight.dims)
        )
        model.graph.initializer.remove(weight)
    session = ort.InferenceSession(model.SerializeToString(), options)
    binding = session.io_binding()
    binding.bind_output("y0")
    for past, present in (("x3", "y1"), ("x4", "y2")):
        binding.bind_ortvalue_input(past, caches[past])
        binding.bind_ortvalue_output(present, caches[past])
    session.run_with_iobinding(binding)
    return list(binding.copy_outputs_to_cpu())


model = onnx.load_from_string(sys.stdin.buffer.read())
for output in model.graph.output:
    # The fourth result of attention is its scores, whose dtype ONNX Runtime cannot always infer.
    if output.name == "y3":
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
ort.set_default_logger_severity(3)
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
if model.graph.node[0].op_type == "SparseAttention":
    results = run_in_place(model, options)
else:
    results = ort.InferenceSession(model.SerializeToString(), options).run(None, {})
print(json.dumps([[y.dtype.name, y.shape, np.ravel(y).tolist()] for y in results]))
