"""The file type classifier Magika, a model that comes from outside PyTorch."""

import json
import shutil
from importlib.metadata import distribution
from pathlib import Path

import numpy as np
import skimage
from support.recording import MODEL, Reference, save

folder = Path(distribution("magika").locate_file("magika/models/standard_v3_3"))
settings = json.loads((folder / "config.min.json").read_bytes())
SAMPLES = {
    "python": Path(shutil.__file__),
    "json": folder / "config.min.json",
    "png": Path(skimage.data_dir) / "coffee.png",
}


def features(file: Path) -> list[int]:
    """The first and last bytes of a file that is too long to need padding."""
    content = file.read_bytes().strip()
    return list(content[: settings["beg_size"]] + content[-settings["end_size"] :])


shutil.copyfile(folder / "model.onnx", MODEL)
reference = Reference()
rows = np.array([features(file) for file in SAMPLES.values()], np.int32)
runs = [reference.record({"bytes": batch}) for batch in (rows[:1], rows)]
labels = [settings["target_labels_space"][i] for i in runs[1]["outputs"]["target_label"].argmax(1)]
assert labels == list(SAMPLES), f"the samples are classified as {labels}"
save(runs=runs)
