"""SmolLM2-135M in 4 bits, with every default of the builder."""

# python: genai

from genai import build, record
from support.recording import MODEL
from tokenizers import Tokenizer

import onnx

build("HuggingFaceTB/SmolLM2-135M-Instruct", "int4")

# The builder writes no metadata, so this adds what a publisher might.
model = onnx.load(MODEL, load_external_data=False)
onnx.helper.set_model_props(model, {"license": "apache-2.0"})
onnx.save(model, MODEL)

tokenizer = Tokenizer.from_file("tokenizer.json")
prompt = tokenizer.encode("The Eiffel Tower stands in the city of").ids
text = tokenizer.decode(record(head_size=64, prompt=prompt))
assert "Paris" in text, f"the export says {text!r}"
