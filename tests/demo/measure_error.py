"""Prints the relative RMS error of a second model against a first, on an input in JSON."""

import json
import sys

import numpy as np
from onnx.reference import ReferenceEvaluator

feeds = {"x": np.array([json.loads(sys.argv[3])], np.float32)}
expected, actual = (ReferenceEvaluator(path).run(None, feeds)[0] for path in sys.argv[1:3])
print(np.linalg.norm(actual - expected) / np.linalg.norm(expected))
