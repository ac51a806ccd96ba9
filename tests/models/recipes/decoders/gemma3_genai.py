"""A small seeded Gemma 3, with a layer that sees a window and one that sees every token."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import Gemma3ForCausalLM, Gemma3TextConfig

config = Gemma3TextConfig(
    **SMALL | {"num_hidden_layers": 6},
    head_dim=32,
    query_pre_attn_scalar=32,
    sliding_window=8,
)
# The builder reads Gemma 3's two rotary bases where transformers 4 kept them.
bases = {
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
    "rope_local_base_freq": 1e4,
}
build_seeded(Gemma3ForCausalLM(config), "fp32", **bases)
record(head_size=32)
