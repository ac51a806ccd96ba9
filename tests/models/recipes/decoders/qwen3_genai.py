"""A small seeded Qwen3, which normalises its queries and keys."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import Qwen3Config, Qwen3ForCausalLM

build_seeded(Qwen3ForCausalLM(Qwen3Config(**SMALL, head_dim=32)), "fp32")
record(head_size=32)
