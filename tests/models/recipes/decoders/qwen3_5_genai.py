"""A small seeded Qwen3.5, in which the gated delta rule alternates with attention."""

# python: genai

from genai import SMALL, build_seeded, record
from transformers import Qwen3_5Config, Qwen3_5ForConditionalGeneration

text = SMALL | {
    "head_dim": 64,
    "layer_types": ["linear_attention", "full_attention"],
    "linear_num_key_heads": 2,
    "linear_num_value_heads": 4,
    "linear_key_head_dim": 16,
    "linear_value_head_dim": 32,
    "rope_parameters": {
        "rope_type": "default",
        "rope_theta": 10000.0,
        "partial_rotary_factor": 0.25,
        "mrope_section": [3, 3, 2],
        "mrope_interleaved": True,
    },
}
vision = {"depth": 1, "hidden_size": 16, "intermediate_size": 16, "num_heads": 1}
config = Qwen3_5Config(text_config=text, vision_config=vision)
build_seeded(Qwen3_5ForConditionalGeneration(config), "fp32", "exclude_embeds=false")
record(head_size=64)
