"""Checks an ONNX file, and prints its operators and its accuracy on the held-out digits.

The file is run by ONNX's reference evaluator.
"""

import json
import sys
from pathlib import Path

import numpy as np
from onnx.reference import ReferenceEvaluator

import onnx

model = onnx.load_model_from_string(Path(sys.argv[1]).read_bytes())
onnx.checker.check_model(model, full_check=True)
table = np.loadtxt(Path(__file__).parents[2] / "examples/digits/digits.csv.gz", delimiter=",")
rows = table[::5]
images = (rows[:, :64] / 16).reshape(-1, 1, 8, 8).astype(np.float32)
(probabilities,) = ReferenceEvaluator(model).run(None, {"images": images})
accuracy = (probabilities.argmax(1) == rows[:, 64]).mean()
print(json.dumps({"accuracy": accuracy, "operators": [node.op_type for node in model.graph.node]}))
