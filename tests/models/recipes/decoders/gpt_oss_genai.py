"""A small seeded gpt-oss: a mixture of experts, with sinks in its attention."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import GptOssConfig, GptOssForCausalLM

config = GptOssConfig(
    **SMALL, head_dim=32, num_local_experts=8, num_experts_per_tok=2, sliding_window=8
)
build_seeded(GptOssForCausalLM(config), "fp32")
record(head_size=32)
