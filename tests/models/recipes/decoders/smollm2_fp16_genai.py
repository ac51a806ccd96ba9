"""SmolLM2-135M with float16 weights, logits and cache, made by ONNX Runtime's converter.

Runtimes round to float16 in different places. The tolerance is twice the distance between ONNX
Runtime's logits on this file and on the builder's float32 one, from which it is converted.
"""

# python: genai

from pathlib import Path

import numpy as np
from genai import build, follow
from onnxruntime.transformers.float16 import convert_float_to_float16
from support.recording import MODEL, Reference, Tensors, save
from tokenizers import Tokenizer

import onnx

WEIGHTS = f"{MODEL}.data"
STATE = {
    f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
    for layer in range(30)
    for part in ("key", "value")
}


def empty_cache(dtype: type) -> Tensors:
    return {name: np.zeros((1, 3, 0, 64), dtype) for name in STATE}


build("HuggingFaceTB/SmolLM2-135M-Instruct", "fp32")
original = Reference()
converted = convert_float_to_float16(onnx.load(MODEL), disable_shape_infer=True)
Path(WEIGHTS).unlink()
onnx.save(converted, MODEL, save_as_external_data=True, location=WEIGHTS)

reference = Reference()
tokenizer = Tokenizer.from_file("tokenizer.json")
tokens = tokenizer.encode("The Eiffel Tower stands in the city of").ids
steps, unseen = [], list(tokens)
for _ in range(7):
    mask = np.ones((1, len(tokens)), np.int64)
    steps.append({"input_ids": np.array([unseen]), "attention_mask": mask})
    logits = follow(reference, steps, STATE, empty_cache(np.float16))
    unseen = [int(logits[-1][0, -1].argmax())]
    tokens += unseen
assert "Paris" in tokenizer.decode(tokens)

exact = follow(original, steps, STATE, empty_cache(np.float32))
distance = max(abs(a - b).max() / abs(b).max() for a, b in zip(logits, exact, strict=True))
runs = [
    {"feeds": feeds, "outputs": {"logits": expected}, "tolerance": 2 * float(distance)}
    for feeds, expected in zip(steps, logits, strict=True)
]
save(runs=runs, state=STATE, emptyCache=empty_cache(np.float16))
