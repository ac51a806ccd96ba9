"""Writes SmolLM2-135M as model.gguf in Q4_0, for wllama.

As llama.cpp's quantiser does for this model, it keeps the tied embedding table in 8 bits.
"""

import json
from pathlib import Path

import gguf
import numpy as np
from huggingface_hub import hf_hub_download

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"


def read(file: str) -> bytes:
    return Path(hf_hub_download(NAME, file)).read_bytes()


def read_weights() -> dict[str, np.ndarray]:
    """The checkpoint in float32. NumPy has no bfloat16, which is the upper half of one."""
    file = read("model.safetensors")
    start = 8 + int.from_bytes(file[:8], "little")
    weights = {}
    for name, entry in json.loads(file[8:start]).items():
        if name == "__metadata__":
            continue
        assert entry["dtype"] == "BF16"
        first, end = entry["data_offsets"]
        halves = np.frombuffer(file[start + first : start + end], np.uint16)
        weights[name] = (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
    return weights


def interleaved(matrix: np.ndarray, size: int) -> np.ndarray:
    """llama.cpp rotates neighbouring columns of a head, where transformers rotates its halves."""
    return matrix.reshape(-1, 2, size // 2, matrix.shape[1]).swapaxes(1, 2).reshape(matrix.shape)


config = json.loads(read("config.json"))
head_size = config["hidden_size"] // config["num_attention_heads"]
writer = gguf.GGUFWriter("model.gguf", "llama")
writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q4_0)
writer.add_block_count(config["num_hidden_layers"])
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_head_count(config["num_attention_heads"])
writer.add_head_count_kv(config["num_key_value_heads"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_rope_dimension_count(head_size)
writer.add_rope_freq_base(config["rope_theta"])

tokenizer = json.loads(read("tokenizer.json"))
vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types(
    [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
)
merges = tokenizer["model"]["merges"]
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)

names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
for source, weights in read_weights().items():
    name = names.get_name(source, try_suffixes=(".weight",))
    if weights.ndim == 1:
        writer.add_tensor(name, weights)
        continue
    is_rotated = source.endswith(("q_proj.weight", "k_proj.weight"))
    kind = gguf.GGMLQuantizationType["Q8_0" if name.startswith("token_embd") else "Q4_0"]
    blocks = gguf.quantize(interleaved(weights, head_size) if is_rotated else weights, kind)
    writer.add_tensor(name, blocks, raw_dtype=kind)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
