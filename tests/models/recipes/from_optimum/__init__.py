"""Exports with Hugging Face's Optimum, and greedy decoding of what it writes."""

import shutil
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from optimum.exporters.onnx import main_export
from support.recording import Reference, Tensors

ENCODER, DECODER = "encoder_model.onnx", "decoder_model_merged.onnx"


def export(name: str, task: str, files: list[str]) -> None:
    """Exports a model of the hub as `optimum-cli export onnx` does, and keeps those files."""
    with TemporaryDirectory() as folder:
        main_export(name, folder, task=f"{task}-with-past", do_validation=False)
        for file in files:
            shutil.move(Path(folder, file), file)


def cache_of(decoder: Reference) -> tuple[dict[str, str], Tensors]:
    """The output that each input of the cache is fed from, and those inputs at the first step."""
    shapes = {each.name: each.shape for each in decoder.session.get_inputs()}
    state = {name: name.replace("past_key_values", "present") for name in shapes if "past" in name}
    empty = {n: np.zeros((1, shapes[n][1], 0, shapes[n][3]), np.float32) for n in state}
    return state, empty


def decode(
    decoder: Reference,
    prompt: list[int],
    step_feeds: Callable[[int, int], Tensors],
    *,
    limit: int,
    end: int | None = None,
) -> dict[str, object]:
    """Decodes greedily, and gives the recording's entries.

    `step_feeds(seen, total)` gives the inputs besides the tokens and the cache, for a step that
    takes the cache from `seen` tokens to `total`.
    """
    state, empty = cache_of(decoder)
    # Only the first step computes the keys and values of the encoder's result.
    growing = {past: present for past, present in state.items() if ".encoder." not in past}
    cache, tokens, logits, seen = dict(empty), [], [], 0
    while len(tokens) < limit and end not in tokens:
        ids = np.array([prompt + tokens], np.int64)
        outputs = decoder.run({"input_ids": ids[:, seen:]} | step_feeds(seen, ids.size) | cache)
        cache |= {past: outputs[now] for past, now in (growing if seen else state).items()}
        logits.append(outputs["logits"])
        tokens.append(int(logits[-1][0, -1].argmax()))
        seen = ids.size
    return {
        "prompt": prompt,
        "tokens": tokens,
        "logits": logits,
        "state": state,
        "emptyCache": empty,
    }


def decode_merged(feeds: Tensors, prompt: list[int], end: int) -> dict[str, object]:
    """Runs the encoder on `feeds`, and then the merged decoder until it gives `end`."""
    encoder = Reference(ENCODER).record(feeds)
    encoded = {"encoder_hidden_states": encoder["outputs"]["last_hidden_state"]}
    if "attention_mask" in feeds:
        encoded["encoder_attention_mask"] = feeds["attention_mask"]

    def step_feeds(seen: int, _: int) -> Tensors:
        return encoded | {"use_cache_branch": np.array([seen > 0])}

    return decode(Reference(DECODER), prompt, step_feeds, limit=40, end=end) | {"encoder": encoder}
