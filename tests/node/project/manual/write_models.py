"""Writes the files that the manual's examples name into a folder."""

import gzip
import os
import sys
from pathlib import Path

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

FIXTURES = Path(__file__).resolve().parents[2] / "generate" / "fixtures"
DECODERS = {
    "language-model.onnx": "llama",
    "decoder_model_merged.onnx": "whisper",
    "encoder_model.onnx": "whisper-encoder",
}

os.chdir(sys.argv[1])
for name, text in MODELS.items():
    onnx.save(onnx.parser.parse_model(HEADER + text), name)
for name, fixture in DECODERS.items():
    Path(name).write_bytes(gzip.decompress((FIXTURES / f"{fixture}.onnx.gz").read_bytes()))
np.save("x.npy", np.ones((1, 3), np.float32))
