"""DistilGPT2 with a key/value cache, through the TorchScript exporter, and 32 greedy tokens."""

import numpy as np
import torch
from support.exporting import export_traced
from support.recording import Reference, Tensors, save
from transformers import AutoModelForCausalLM, AutoTokenizer, DynamicCache

NAME = "distilbert/distilgpt2"
LAYERS, HEADS, HEAD_SIZE = 6, 12, 64
TOKEN_COUNT = 32
STATE = {
    f"past_key_values.{layer}.{part}": f"present.{layer}.{part}"
    for layer in range(LAYERS)
    for part in ("key", "value")
}


class Decoder(torch.nn.Module):
    """Takes and gives the cache as plain tensors, as the hub's ONNX decoders do."""

    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModelForCausalLM.from_pretrained(NAME, attn_implementation="eager")

    def forward(
        self, ids: torch.Tensor, mask: torch.Tensor, positions: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        cache = DynamicCache(zip(past[::2], past[1::2], strict=True))
        result = self.model(ids, cache, attention_mask=mask, position_ids=positions)
        return result.logits, *(t for layer in cache.layers for t in (layer.keys, layer.values))


def step_feeds(ids: list[int], seen: int) -> Tensors:
    total = seen + len(ids)
    return {
        "input_ids": np.array([ids], np.int64),
        "attention_mask": np.ones((1, total), np.int64),
        "position_ids": np.arange(seen, total, dtype=np.int64)[None],
    }


def zero_cache(length: int) -> Tensors:
    return {name: np.zeros((1, HEADS, length, HEAD_SIZE), np.float32) for name in STATE}


decoder = Decoder()
export_traced(
    decoder,
    step_feeds([1, 2, 3], 2) | zero_cache(2),
    inputs={
        "input_ids": {0: "batch", 1: "length"},
        "attention_mask": {0: "batch", 1: "total_length"},
        "position_ids": {0: "batch", 1: "length"},
        **{name: {0: "batch", 2: "past_length"} for name in STATE},
    },
    outputs={
        "logits": {0: "batch", 1: "length"},
        **{name: {0: "batch", 2: "total_length"} for name in STATE.values()},
    },
)

tokenizer = AutoTokenizer.from_pretrained(NAME)
prompt = tokenizer.encode("The history of the loom begins in")
reference = Reference()
tokens: list[int] = []
logits = []
feeds = step_feeds(prompt, 0) | zero_cache(0)
for _ in range(TOKEN_COUNT):
    outputs = reference.run(feeds)
    logits.append(outputs["logits"])
    tokens.append(int(outputs["logits"][0, -1].argmax()))
    feeds = step_feeds(tokens[-1:], len(prompt) + len(tokens) - 1)
    feeds |= {past: outputs[present] for past, present in STATE.items()}

generated = decoder.model.generate(torch.tensor([prompt]), max_new_tokens=TOKEN_COUNT)
assert generated[0].tolist() == prompt + tokens, "the export disagrees with PyTorch"
save(
    prompt=prompt,
    tokens=tokens,
    text=tokenizer.decode(tokens),
    logits=logits,
    state=STATE,
    emptyCache=zero_cache(0),
)
