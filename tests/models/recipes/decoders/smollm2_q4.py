"""SmolLM2-135M with 4-bit weights and a key/value cache, and 32 greedy tokens.

The graph is laid out as the hub's Llama-style ONNX decoders are, with ONNX Runtime's own operators
for attention, rotary embedding and normalisation. ONNX Runtime's quantiser makes it 4-bit.
"""

import json
import logging
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from safetensors.torch import load_file
from support.recording import MODEL, Reference, save
from tokenizers import Tokenizer

import onnx
from onnx import TensorProto, helper, numpy_helper

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
CONTRIB = "com.microsoft"
TOKEN_COUNT = 32

config = json.loads(Path(hf_hub_download(NAME, "config.json")).read_bytes())
weights = load_file(hf_hub_download(NAME, "model.safetensors"))
LAYERS = config["num_hidden_layers"]
HEADS, CACHED_HEADS = config["num_attention_heads"], config["num_key_value_heads"]
HEAD_SIZE = config["hidden_size"] // HEADS
STATE = {
    f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
    for layer in range(LAYERS)
    for part in ("key", "value")
}

nodes: list[onnx.NodeProto] = []
initializers: list[TensorProto] = []


def constant(name: str, array: np.ndarray) -> str:
    initializers.append(numpy_helper.from_array(array, name))
    return name


def weight(module: str) -> np.ndarray:
    return weights[f"model.{module}.weight"].float().numpy()


def node(op: str, name: str, *inputs: str, more: tuple[str, ...] = (), **attributes: object) -> str:
    """Adds a node whose first output has the node's name. `more` names the other outputs."""
    nodes.append(helper.make_node(op, inputs, [name, *more], name, **attributes))
    return name


def dense(module: str, x: str) -> str:
    return node("MatMul", module, x, constant(f"{module}.weight", weight(module).T))


def normalize(module: str, residual: str, update: str | None) -> tuple[str, str]:
    """Gives the sum of the two, normalised and as it is."""
    scale, epsilon = constant(f"{module}.weight", weight(module)), config["rms_norm_eps"]
    if update is None:
        op = "SimplifiedLayerNormalization"
        return node(op, module, residual, scale, epsilon=epsilon, axis=-1, stash_type=1), residual
    op, more = "SkipSimplifiedLayerNormalization", ("", "", f"{module}.sum")
    node(op, module, residual, update, scale, more=more, domain=CONTRIB, epsilon=epsilon)
    return module, more[-1]


def attend(layer: int, x: str) -> str:
    module = f"layers.{layer}.self_attn"
    query, key, value = (dense(f"{module}.{part}_proj", x) for part in "qkv")
    query, key = (
        node("RotaryEmbedding", f"{part}.rotary", part, "position_ids", *tables, domain=CONTRIB)
        for part in (query, key)
    )
    past = [f"past_key_values.{layer}.{part}" for part in ("key", "value")]
    attended = node(
        "GroupQueryAttention",
        module,
        *(query, key, value, *past, *lengths),
        more=tuple(STATE[name] for name in past),
        domain=CONTRIB,
        num_heads=HEADS,
        kv_num_heads=CACHED_HEADS,
        scale=HEAD_SIZE**-0.5,
    )
    return dense(f"{module}.o_proj", attended)


def feed_forward(layer: int, x: str) -> str:
    module = f"layers.{layer}.mlp"
    gate, up = dense(f"{module}.gate_proj", x), dense(f"{module}.up_proj", x)
    activated = node("Mul", f"{module}.silu", gate, node("Sigmoid", f"{module}.sigmoid", gate))
    return dense(f"{module}.down_proj", node("Mul", f"{module}.gated", activated, up))


def rotation_tables() -> list[str]:
    frequencies = config["rope_theta"] ** (-np.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
    angles = np.outer(np.arange(config["max_position_embeddings"]), frequencies)
    return [constant(f"{f.__name__}_cache", f(angles).astype(np.float32)) for f in (np.cos, np.sin)]


def lengths_of_mask() -> list[str]:
    """The position of each row's last token, and the length of the longest row."""
    ones = constant("ones", np.array([1], np.int64))
    last = node("Sub", "mask.last", node("ReduceSum", "mask.sum", "attention_mask", ones), ones)
    shape = node("Shape", "mask.shape", "attention_mask")
    total = node("Gather", "mask.total", shape, constant("one", np.array(1, np.int64)))
    return [node("Cast", f"{name}.int32", name, to=TensorProto.INT32) for name in (last, total)]


def declare_cache(name: str, length: str) -> onnx.ValueInfoProto:
    shape = ["batch_size", CACHED_HEADS, length, HEAD_SIZE]
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


tables, lengths = rotation_tables(), lengths_of_mask()
embeddings = weight("embed_tokens")
residual = node("Gather", "embed_tokens", constant("embed_tokens.weight", embeddings), "input_ids")
update = None
for layer in range(LAYERS):
    x, residual = normalize(f"layers.{layer}.input_layernorm", residual, update)
    x, residual = normalize(f"layers.{layer}.post_attention_layernorm", residual, attend(layer, x))
    update = feed_forward(layer, x)
x, _ = normalize("norm", residual, update)
node("MatMul", "logits", x, constant("lm_head.weight", embeddings.T))

rows = {
    "input_ids": "sequence_length",
    "attention_mask": "total_sequence_length",
    "position_ids": "sequence_length",
}
inputs = [
    *(helper.make_tensor_value_info(n, TensorProto.INT64, ["batch_size", rows[n]]) for n in rows),
    *(declare_cache(name, "past_sequence_length") for name in STATE),
]
logits_shape = ["batch_size", "sequence_length", len(embeddings)]
outputs = [
    helper.make_tensor_value_info("logits", TensorProto.FLOAT, logits_shape),
    *(declare_cache(name, "total_sequence_length") for name in STATE.values()),
]
model = helper.make_model(
    helper.make_graph(nodes, "smollm2", inputs, outputs, initializers),
    ir_version=10,
    opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(CONTRIB, 1)],
)
logging.disable(logging.INFO)  # The quantiser reports on every node.
quantizer = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
quantizer.process()
quantizer.model.save_model_to_file(MODEL)

tokenizer = Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))
prompt = tokenizer.encode("The Eiffel Tower stands in the city of").ids
empty_cache = {name: np.zeros((1, CACHED_HEADS, 0, HEAD_SIZE), np.float32) for name in STATE}
reference = Reference()
cache, tokens, logits = empty_cache, list(prompt), []
for step in range(TOKEN_COUNT):
    unseen = np.arange(len(tokens) - 1 if step > 0 else 0, len(tokens))[None]
    feeds = {
        "input_ids": np.array(tokens)[unseen],
        "attention_mask": np.ones((1, len(tokens)), np.int64),
        "position_ids": unseen,
    }
    results = reference.run(feeds | cache)
    cache = {past: results[present] for past, present in STATE.items()}
    logits.append(results["logits"])
    tokens.append(int(logits[-1][0, -1].argmax()))

tokens = tokens[len(prompt) :]
text = tokenizer.decode(tokens)
assert "Paris" in text, f"the export says {text!r}"
save(prompt=prompt, tokens=tokens, text=text, logits=logits, state=STATE, emptyCache=empty_cache)
