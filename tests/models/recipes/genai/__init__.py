"""Decoders as onnxruntime-genai's builder writes them, and ONNX Runtime's greedy tokens on them."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from onnxruntime_genai.models.builder import create_model, parse_extra_options
from support.recording import MODEL, Reference, Tensors, save
from tokenizers import Tokenizer, models
from transformers import PreTrainedModel, PreTrainedTokenizerFast

import onnx

# The sizes of a small model, under the names that transformers' configurations share.
SMALL = {
    "vocab_size": 256,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 128,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
# Longer than the windows of those models that have one.
PROMPT = [1, 17, 203, 64, 99, 5, 142, 250, 31, 77, 180, 12, 8]
TOKEN_COUNT = 12
# A layer with a window has a cache of a fixed length, which must hold that window.
EMPTY = {"batch_size": 1, "past_sequence_length": 0, "past_sliding_length": 10}


def build(source: str, precision: str, *options: str, **settings: object) -> None:
    """Writes this folder's model from a checkpoint: a folder, or a name on the hub.

    `options` are the builder's. `settings` replace those that it reads of the configuration.
    """
    name, folder = (None, source) if Path(source).is_dir() else (source, "")
    with TemporaryDirectory() as cache:
        arguments = (name, folder, ".", precision, "cpu", cache)
        parsed = parse_extra_options(*arguments, ["hf_token=false", *options])
        parsed["hf_details"]["hf_config"].update(settings)
        create_model(*arguments, **parsed)


def build_seeded(model: PreTrainedModel, precision: str, *options: str, **settings: object) -> None:
    """Draws every weight, since a new model's norms and biases are ones and zeros."""
    torch.manual_seed(0)
    for name, weight in model.named_parameters():
        spread = 0.3 if weight.dim() == 1 else weight.shape[-1] ** -0.5
        torch.nn.init.normal_(weight, 1.0 if "norm" in name else 0.0, spread)
    with TemporaryDirectory() as checkpoint:
        model.save_pretrained(checkpoint)
        words = Tokenizer(models.WordLevel({"?": 0}, "?"))
        PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(checkpoint)
        build(checkpoint, precision, *options, **settings)


def with_exact_activations() -> bytes:
    """The model, without its leave to round activations to 8 bits in products."""
    model = onnx.load(MODEL)
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 0
    return model.SerializeToString()


def follow(reference: Reference, steps: list[Tensors], state: dict, cache: Tensors) -> list:
    """The logits of each step."""
    logits = []
    for feeds in steps:
        results = reference.run(feeds | cache)
        cache = {past: results[present] for past, present in state.items()}
        logits.append(results["logits"])
    return logits


def record(head_size: int, prompt: list[int] = PROMPT) -> list[int]:
    """Saves the logits of a prompt and of each greedy token, and gives those tokens."""
    reference = Reference()
    inputs = {port.name: port for port in reference.session.get_inputs()}
    state = {
        name: name.replace("past_key_values", "present").replace("past", "present")
        for name in inputs
        if name.startswith("past")
    }
    sizes = EMPTY | {"kv_cache_dim": head_size}
    empty = {
        name: np.zeros([sizes.get(size, size) for size in inputs[name].shape], np.float32)
        for name in state
    }

    cache, tokens, runs = empty, list(prompt), []
    for step in range(TOKEN_COUNT):
        unseen = np.arange(len(tokens) - 1 if step > 0 else 0, len(tokens))[None]
        feeds = {
            "input_ids": np.array(tokens)[unseen],
            "attention_mask": np.ones((1, len(tokens)), np.int64),
        }
        if "position_ids" in inputs:
            # A model that also reads images has a position for time, height and width.
            streams = len(inputs["position_ids"].shape) == 3
            feeds["position_ids"] = np.stack([unseen] * 3) if streams else unseen
        results = reference.run(feeds | cache)
        cache = {past: results[present] for past, present in state.items()}
        runs.append({"feeds": feeds, "outputs": {"logits": results["logits"]}})
        tokens.append(int(results["logits"][0, -1].argmax()))

    # Runtimes round activations to 8 bits in their own ways. Where the model permits that, the
    # limit is twice what the rounding changes in ONNX Runtime.
    steps = [run["feeds"] for run in runs]
    exact = follow(Reference(with_exact_activations()), steps, state, empty)
    rounded = [run["outputs"]["logits"] for run in runs]
    distance = max(abs(a - b).max() / abs(a).max() for a, b in zip(rounded, exact, strict=True))
    for run in runs:
        run["tolerance"] = max(1e-3, 2 * float(distance))
    save(runs=runs, state=state, emptyCache=empty)
    return tokens[len(prompt) :]
