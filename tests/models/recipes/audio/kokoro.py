"""Kokoro, with a seeded vector for a voice.

Its vocoder is excited by the spectrum of a sine wave. A last-bit difference turns a phase in that
spectrum from π to -π, and ONNX Runtime's own waveforms then differ by 40% between its optimiser off
and on. So the model still computes the spectrum, but goes on with a recorded one that it is fed.
"""

import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnx.helper import make_node, make_tensor_value_info
from support.recording import MODEL, Reference, save

import onnx

REPOSITORY = "onnx-community/Kokoro-82M-v1.0-ONNX"
PHONEMES = "həlˈoʊ wˈɜːld."

tokenizer = json.loads(Path(hf_hub_download(REPOSITORY, "tokenizer.json")).read_bytes())
ids = [tokenizer["model"]["vocab"][symbol] for symbol in f"${PHONEMES}$"]
feeds = {
    "input_ids": np.array([ids], np.int64),
    "style": np.random.default_rng(0).normal(0, 0.03, (1, 256)).astype(np.float32),
    "speed": np.ones(1, np.float32),
}

model = onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
graph = model.graph
readers = [node for node in graph.node if node.op_type == "Conv" and "noise_convs" in node.name]
spectrum = readers[0].input[0]
graph.output.add(name=spectrum)
onnx.save(model, MODEL)
feeds["recorded"] = Reference().run(feeds)[spectrum]
feeds["computes"] = np.array(0, np.int64)
graph.output.pop()

graph.input.append(make_tensor_value_info("recorded", onnx.TensorProto.FLOAT, [1, 22, "frames"]))
graph.input.append(make_tensor_value_info("computes", onnx.TensorProto.INT64, []))
first = list(graph.node).index(readers[0])
graph.node.insert(first, make_node("Where", ["choice", spectrum, "recorded"], ["chosen"]))
graph.node.insert(first, make_node("Cast", ["computes"], ["choice"], to=onnx.TensorProto.BOOL))
for reader in readers:
    reader.input[0] = "chosen"
onnx.save(model, MODEL)
save(runs=[Reference().record(feeds)])
