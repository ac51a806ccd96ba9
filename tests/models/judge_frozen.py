"""Holds a frozen model against ONNX's checker, ONNX Runtime and onnxslim, and prints JSON.

check FILE             fails unless FILE is valid and ONNX Runtime loads it
run FILE RECORDING     ONNX Runtime's outputs for each recorded run, with its optimiser off
prompt FILE RECORDING  a decoder's logits for its recorded prompt
first FILE RECORDING   a decoder's logits for its first recorded run
count FILE             the number of nodes that are not Constants
metadata FILE          its metadata_props, as ONNX Runtime reads them
slim FILE RESULT       saves what onnxslim makes of FILE
"""

import base64
import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime as ort
import onnxslim

import onnx


def load(file: str) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def decode(entry: dict) -> dict | np.ndarray:
    if "base64" not in entry:
        return entry
    return np.frombuffer(base64.b64decode(entry["base64"]), entry["dtype"]).reshape(entry["shape"])


def encode(array: np.ndarray) -> dict[str, object]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": data}


def check(file: str) -> None:
    onnx.checker.check_model(file, full_check=True)
    load(file)


def run(file: str, recording: str) -> list[dict[str, np.ndarray]]:
    session = load(file)
    names = [output.name for output in session.get_outputs()]
    runs = json.loads(Path(recording).read_bytes(), object_hook=decode)["runs"]
    return [dict(zip(names, session.run(names, each["feeds"]), strict=True)) for each in runs]


def prompt(file: str, recording: str) -> dict[str, np.ndarray]:
    recorded = json.loads(Path(recording).read_bytes(), object_hook=decode)
    ids = np.array([recorded["prompt"]], np.int64)
    positions = np.arange(ids.size, dtype=np.int64)[None]
    feeds = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": positions}
    [logits] = load(file).run(["logits"], feeds | recorded["emptyCache"])
    return {"logits": logits}


def first(file: str, recording: str) -> dict[str, np.ndarray]:
    recorded = json.loads(Path(recording).read_bytes(), object_hook=decode)
    [logits] = load(file).run(["logits"], recorded["runs"][0]["feeds"] | recorded["emptyCache"])
    return {"logits": logits}


def count(file: str) -> int:
    return sum(node.op_type != "Constant" for node in onnx.load(file).graph.node)


def metadata(file: str) -> dict[str, str]:
    return load(file).get_modelmeta().custom_metadata_map


def slim(file: str, result: str) -> None:
    onnx.save(onnxslim.slim(file), result)


commands = (check, run, prompt, first, count, metadata, slim)
command = {each.__name__: each for each in commands}[sys.argv[1]]
print(json.dumps(command(*sys.argv[2:]), default=encode))
