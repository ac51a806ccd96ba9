"""Runs the model on standard input in ONNX Runtime, with its optimiser off, and prints JSON."""

import json
import sys

import numpy as np
import onnxruntime as ort

import onnx

model = onnx.load_from_string(sys.stdin.buffer.read())
for output in model.graph.output:
    # The fourth result of attention is its scores, whose dtype ONNX Runtime cannot always infer.
    if output.name == "y3":
        output.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
ort.set_default_logger_severity(3)
options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
results = ort.InferenceSession(model.SerializeToString(), options).run(None, {})
print(json.dumps([[y.dtype.name, y.shape, np.ravel(y).tolist()] for y in results]))
