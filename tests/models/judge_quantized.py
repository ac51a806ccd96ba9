"""Holds quantised models against the float one in ONNX Runtime, with its optimiser off.

prepare NAME MODELS FOLDER        writes calibration/ and held-out/, which have a .npz file of feeds
                                  for each run, and what ONNX Runtime's quantisers make of the model
compare NAME MODELS FOLDER FILE*  prints as JSON how far each file's first output is from the float
                                  model's, and writes that output for the first run to FILE.npy

The texts are Python's own reference manual, which comes with the interpreter, and a story. The
photographs come with scikit-image. No text or photograph is in both sets.
"""

import json
import logging
import sys
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnxruntime as ort
import skimage
from huggingface_hub import hf_hub_download
from onnxruntime import quantization
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from tokenizers import Tokenizer

import onnx

Feeds = dict[str, np.ndarray]

STORY = """\
The ferry to the island ran twice a day in summer, and in winter only when the pilot felt like \
it. Marta had missed the morning boat, so she spent six hours in the harbour cafe, drinking weak \
coffee and reading the letters that her grandmother had left her. Most of them were about money. \
The roof needed mending, the price of wool had fallen again, and a cousin in the city had \
borrowed a sum that nobody expected to see returned. But one letter was different. It had no date \
and no signature, and it described, step by step, how to find a spring on the north side of the \
hill, where the water stayed warm all year. "Go at low tide," it said, "and do not take the dog." \
When the afternoon boat finally came, the wind had turned and the sky was the colour of slate. \
The pilot looked at her thin shoes and asked whether she had family on the island. She said that \
she used to. He nodded, as if that were the usual answer, and told her to sit near the engine, \
where it was dry. They crossed in silence. Halfway over, a flock of geese passed low above the \
water, heading south, and she realised that she had left her umbrella under the table in the \
cafe. The house stood where it had always stood, though it seemed smaller, and someone had \
painted the door green. She found the key under the third stone, lit the stove, and slept in her \
coat."""

CALIBRATION_PHOTOGRAPHS = "astronaut rocket hubble_deep_field immunohistochemistry camera brick"
HELD_OUT_PHOTOGRAPHS = "chelsea coffee coins clock"


def load(file: Path) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(file, options, providers=["CPUExecutionProvider"])


def texts() -> tuple[list[str], list[str]]:
    long = [" ".join(text.split()) for _, text in sorted(topics.items()) if len(text) > 2000]
    # Some topics are parts of others.
    calibration = long[::2][:16]
    unseen = [
        text for text in long[1::2] if all(text[200:300] not in c[:3000] for c in calibration)
    ]
    return calibration, [STORY, *unseen[:3]]


def token_feeds(tokenizer_file: str, length: int) -> list[list[Feeds]]:
    tokenizer = Tokenizer.from_file(tokenizer_file)
    tokenizer.no_padding()
    tokenizer.enable_truncation(length)
    sets = [[np.array([tokenizer.encode(text).ids]) for text in part] for part in texts()]
    return [[{"input_ids": i, "attention_mask": np.ones_like(i)} for i in part] for part in sets]


def image_feeds(names: str) -> Iterator[Feeds]:
    """Each photograph whole, and two corners of it."""
    for name in names.split():
        image = getattr(skimage.data, name)()
        image = image if image.ndim == 3 else skimage.color.gray2rgb(image)
        height, width = (2 * size // 3 for size in image.shape[:2])
        for part in (image, image[:height, :width], image[-height:, -width:]):
            pixels = skimage.transform.resize(part, (224, 224))
            pixels = (pixels - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
            yield {"pixel_values": pixels.transpose(2, 0, 1)[None].astype(np.float32)}


class Reader(quantization.CalibrationDataReader):
    def __init__(self, feeds: list[Feeds]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Feeds | None:
        return next(self.feeds, None)


def prepare(name: str, models: Path, folder: Path) -> None:
    model = models / name / "model.onnx"
    logging.disable(logging.WARNING)  # The quantisers report on every node.
    if name == "resnet18":
        sets = [list(image_feeds(n)) for n in (CALIBRATION_PHOTOGRAPHS, HELD_OUT_PHOTOGRAPHS)]
        for file, per_channel in (("peer.onnx", False), ("peer-by-channel.onnx", True)):
            reader = Reader(sets[0])
            quantization.quantize_static(model, folder / file, reader, per_channel=per_channel)
    elif name == "minilm":
        sets = token_feeds(hf_hub_download("Xenova/all-MiniLM-L6-v2", "tokenizer.json"), 128)
        sets = [[f | {"token_type_ids": 0 * f["input_ids"]} for f in part] for part in sets]
    else:
        empty = np.zeros((1, 3, 0, 64), np.float32)
        caches = {
            f"past_key_values.{i}.{part}": empty for i in range(30) for part in ("key", "value")
        }
        sets = token_feeds(str(models / name / "tokenizer.json"), 256)
        sets = [[feeds | caches for feeds in part] for part in sets]
        quantizer = MatMulNBitsQuantizer(onnx.load(model), block_size=32)
        quantizer.process()
        quantizer.model.save_model_to_file(str(folder / "peer.onnx"))
    for part, runs in zip(("calibration", "held-out"), sets, strict=True):
        (folder / part).mkdir()
        for i, feeds in enumerate(runs):
            np.savez(folder / part / f"{i:02}.npz", **feeds)


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


def divergence(expected: np.ndarray, actual: np.ndarray) -> float:
    """Kullback and Leibler's, in nats for each row."""
    p, q = log_softmax(expected), log_softmax(actual)
    return float((np.exp(p) * (p - q)).sum(-1).mean())


def compare(name: str, models: Path, folder: Path, *files: Path) -> None:
    runs = [dict(np.load(file)) for file in sorted((folder / "held-out").iterdir())]

    def outputs(file: Path) -> list[np.ndarray]:
        session = load(file)
        return [session.run([session.get_outputs()[0].name], feeds)[0] for feeds in runs]

    expected = outputs(models / name / "model.onnx")
    results = []
    for file in files:
        actual = outputs(file)
        np.save(folder / f"{file.name}.npy", actual[0])
        pairs = list(zip(expected, actual, strict=True))
        squares = np.sum([(((a - e) ** 2).sum(), (e**2).sum()) for e, a in pairs], axis=0)
        error = float(np.sqrt(squares[0] / squares[1]))
        results.append({"error": error, "divergences": [divergence(*pair) for pair in pairs]})
    print(json.dumps(results))


if __name__ == "__main__":
    command, name, *paths = sys.argv[1:]
    {"prepare": prepare, "compare": compare}[command](name, *map(Path, paths))
