"""SmolLM2-135M from Optimum, made 4-bit by ONNX Runtime's quantiser, and 32 greedy tokens.

Attention, rotary embedding and normalisation are spelled out in standard operators.
"""
# python: optimum

import logging

import numpy as np
from from_optimum import decode, export
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from support.recording import MODEL, Reference, Tensors, save
from transformers import AutoTokenizer

import onnx

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def step_feeds(seen: int, total: int) -> Tensors:
    return {
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(seen, total, dtype=np.int64)[None],
    }


export(NAME, "text-generation", [MODEL])
logging.disable(logging.INFO)  # The quantiser reports on every node.
quantizer = MatMulNBitsQuantizer(onnx.load(MODEL), block_size=32, is_symmetric=True)
quantizer.process()
# Optimum writes no metadata, and freezing has to keep what a publisher adds.
onnx.helper.set_model_props(quantizer.model.model, {"source": NAME, "license": "apache-2.0"})
quantizer.model.save_model_to_file(MODEL)

tokenizer = AutoTokenizer.from_pretrained(NAME)
prompt = tokenizer.encode("The Eiffel Tower stands in the city of")
recording = decode(Reference(), prompt, step_feeds, limit=32)
text = tokenizer.decode(recording["tokens"])
assert "Paris" in text, f"the export says {text!r}"
save(**recording, text=text)
