"""A small seeded LFM2, in which short convolutions with a state alternate with attention."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import Lfm2Config, Lfm2ForCausalLM

config = Lfm2Config(**SMALL, layer_types=["conv", "full_attention"], block_auto_adjust_ff_dim=False)
build_seeded(Lfm2ForCausalLM(config), "fp32")
record(head_size=16)
