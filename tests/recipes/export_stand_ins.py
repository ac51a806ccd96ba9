"""Writes stand-ins/: small models with the interfaces of ResNet and DETR, and the iris pipeline.

The first two have seeded weights, and each has a text file of what PyTorch makes of the photo.
Run this with the Python of the environment "manual" in scripts/lib/pythons.mjs.
"""

import gzip
import re
from collections.abc import Callable
from contextlib import chdir, redirect_stdout
from pathlib import Path
from tempfile import TemporaryDirectory

import judge
import torch
import transformers
from optimum.exporters.onnx import main_export

RECIPES = Path(__file__).resolve().parents[2] / "docs/recipes"
STAND_INS = Path(__file__).resolve().parent / "stand-ins"
ANIMALS = ["ant", "bee", "cow", "dog", "eel", "fox", "gnu", "hen", "ox", "jay", "kit"]
LABELS = dict(enumerate(ANIMALS))


def keep(file: Path, name: str) -> None:
    target = STAND_INS / f"{name}.gz"
    target.parent.mkdir(parents=True, exist_ok=True)
    target.write_bytes(gzip.compress(file.read_bytes(), mtime=0))


def store(model: torch.nn.Module, name: str, task: str, recipe: Callable[[str, str], None]) -> None:
    with TemporaryDirectory() as saved, TemporaryDirectory() as exported:
        # Rounded weights compress well.
        model.bfloat16().float().save_pretrained(saved)
        main_export(saved, exported, task=task)
        for file in ("model.onnx", "config.json"):
            keep(Path(exported, file), f"{recipe.__name__}/{name}/{file}")
        with (STAND_INS / f"{recipe.__name__}.txt").open("w") as text, redirect_stdout(text):
            recipe(str(RECIPES / "coffee.jpg"), saved)


torch.manual_seed(1)
torch.set_grad_enabled(False)
small = {
    "embedding_size": 4,
    "hidden_sizes": [4, 4, 8, 8],
    "depths": [1] * 4,
    "layer_type": "basic",
}

classifier = transformers.ResNetForImageClassification(
    transformers.ResNetConfig(**small, id2label=LABELS)
)
store(classifier, "resnet", "image-classification", judge.classify)

detector = transformers.DetrForObjectDetection(
    transformers.DetrConfig(
        use_timm_backbone=False,
        use_pretrained_backbone=False,
        backbone=None,
        backbone_config=transformers.ResNetConfig(**small),
        d_model=16,
        encoder_layers=1,
        decoder_layers=1,
        encoder_attention_heads=2,
        decoder_attention_heads=2,
        encoder_ffn_dim=16,
        decoder_ffn_dim=16,
        num_queries=12,
        init_std=0.35,
        id2label=LABELS,
    )
)
# With these, the guesses differ from each other, and some of them pass the recipe's threshold.
# Small features keep attention soft, so that a pixel's last bit does not move a box.
detector.model.input_projection.weight *= 0.01
detector.model.query_position_embeddings.weight *= 8
detector.class_labels_classifier.weight *= 4
store(detector, "detr", "object-detection", judge.detect)

with TemporaryDirectory() as folder, chdir(folder):
    exec(re.search(r"```python\n(.*?)```", (RECIPES / "scikit-learn.md").read_text(), re.S)[1])
    keep(Path("iris.onnx"), "scikit-learn/iris.onnx")
