"""Writes expected.json: what ONNX Runtime gives for each case, with its optimiser off.

Run it with a Python that has onnxruntime, such as that of the `classical` environment, and
then `npm run format`.
"""

import json
from pathlib import Path

import onnxruntime as ort
from cases import CASES, Case, as_json


def results_of(case: Case) -> list[dict[str, object]]:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    session = ort.InferenceSession(case.model.SerializeToString(), options)
    return [as_json(result) for result in session.run(None, case.feeds)]


expected = {case.name: results_of(case) for case in CASES}
Path(__file__).with_name("expected.json").write_text(json.dumps(expected))
