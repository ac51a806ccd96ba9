"""PaddleOCR's networks with seeded weights, in the form in which they are published."""

import numpy as np
import skimage
import torch
from seeded import calibrate
from support.exporting import export_traced
from support.recording import Reference, save
from transformers.models.pp_lcnet_v3.modeling_pp_lcnet_v3 import (
    PPLCNetV3LearnableAffineBlock,
    PPLCNetV3LearnableRepLayer,
)


class Published(torch.nn.Module):
    """Training gives each layer several branches, which are merged into one for inference."""

    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model
        for layer in list(model.modules()):
            if isinstance(layer, PPLCNetV3LearnableRepLayer):
                layer.identity = layer.conv_small_symmetric = None
                del layer.conv_symmetric[1:]
            elif isinstance(layer, PPLCNetV3LearnableAffineBlock):
                torch.nn.init.uniform_(layer.scale, 0.8, 1.2)
                torch.nn.init.uniform_(layer.bias, -0.1, 0.1)
            elif isinstance(layer, torch.nn.Linear):
                torch.nn.init.xavier_normal_(layer.weight, gain=2)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixels).last_hidden_state


def printed_text(height: int, width: int, lines: slice = slice(None)) -> np.ndarray:
    """Some rows of a scanned page, from -1 to 1, as [1, 3, height, width]."""
    grey = skimage.transform.resize(skimage.data.page()[lines], (height, width))
    return np.tile(2 * grey - 1, (1, 3, 1, 1)).astype(np.float32)


def prepare_reader(model: torch.nn.Module, images: list[np.ndarray], free: dict[int, str]) -> None:
    """Exports a model with the `free` axes of its input, and records each of the images."""
    published = Published(model)
    calibrate(published, torch.from_numpy(images[0]))
    export_traced(published, {"x": images[0]}, inputs={"x": free}, outputs={"y": {}})
    reference = Reference()
    save(runs=[reference.record({"x": image}) for image in images])
