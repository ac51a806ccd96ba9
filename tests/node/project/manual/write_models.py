"""Writes the files that the manual's examples name into a folder."""

import os
import sys

import numpy as np

import onnx

HEADER = '<ir_version: 8, opset_import: ["" : 17]>'
MODELS = {
    "model.onnx": """g (float[batch, 3] x) => (float[batch, 2] y)
        <float[3] scale = {1, 2, 3}, float[3, 2] weight = {1, 0, 0, 1, 1, 1},
         float[2] bias = {1, 2}>
        { [stem] scaled = Mul(x, scale)  [classifier] y = Gemm(scaled, weight, bias) }""",
    "decoder.onnx": """g (int64[new] tokens, float[old] past) => (float[all] present, float sum)
        { keys = Cast<to = 1>(tokens)  present = Concat<axis = 0>(past, keys)
          sum = ReduceSum<keepdims = 0>(present) }""",
}

os.chdir(sys.argv[1])
for name, text in MODELS.items():
    onnx.save(onnx.parser.parse_model(HEADER + text), name)
np.save("x.npy", np.ones((1, 3), np.float32))
