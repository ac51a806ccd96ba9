"""A small seeded LFM2 with a mixture of experts in 4 bits, and activations that are not rounded."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import Lfm2MoeConfig, Lfm2MoeForCausalLM

config = Lfm2MoeConfig(
    **SMALL,
    layer_types=["conv", "full_attention"],
    num_dense_layers=0,
    num_experts=8,
    num_experts_per_tok=2,
    moe_intermediate_size=32,
)
build_seeded(Lfm2MoeForCausalLM(config), "int4", "accuracy_level=0")
record(head_size=16)
