"""T5 small as Optimum exports it, with one decoder for the first step and the later ones."""
# python: optimum

from from_optimum import DECODER, ENCODER, decode_merged, export
from support.recording import save
from transformers import AutoTokenizer

NAME = "google-t5/t5-small"
TASK = "translate English to German: The house is wonderful, and the garden is green."

export(NAME, "text2text-generation", [ENCODER, DECODER])

tokenizer = AutoTokenizer.from_pretrained(NAME)
feeds = dict(tokenizer(TASK, return_tensors="np"))
recording = decode_merged(feeds, [tokenizer.pad_token_id], tokenizer.eos_token_id)
text = tokenizer.decode(recording["tokens"], skip_special_tokens=True)
assert "Haus" in text and "Garten" in text, f"the export says {text!r}"
save(**recording, text=text)
