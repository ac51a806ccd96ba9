"""SmolLM2-135M in float32, to compare with its float16 form."""

# python: genai

from genai import build, record
from tokenizers import Tokenizer

build("HuggingFaceTB/SmolLM2-135M-Instruct", "fp32")

tokenizer = Tokenizer.from_file("tokenizer.json")
prompt = tokenizer.encode("The Eiffel Tower stands in the city of").ids
text = tokenizer.decode(record(head_size=64, prompt=prompt))
assert "Paris" in text, f"the export says {text!r}"
