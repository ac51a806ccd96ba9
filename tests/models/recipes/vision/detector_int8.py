"""A small detector in the style of YOLO with seeded weights, statically quantised by ONNX Runtime.

A last-bit difference may round an activation to the next step, and that spreads. The tolerance is
twice the distance that ONNX Runtime's own result moves when one input value moves by a step.
"""

from collections.abc import Iterator

import torch
from onnxruntime.quantization import CalibrationDataReader, quantize_static
from seeded import calibrate
from support.exporting import export_traced
from support.images import photographs
from support.recording import MODEL, Reference, Tensors, save
from torch import nn
from torch.nn import functional
from torchvision.ops import Conv2dNormActivation

CLASSES = 8


def block(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Module:
    return Conv2dNormActivation(inputs, outputs, size, stride, activation_layer=nn.SiLU)


class Stage(nn.Module):
    """Halves the resolution, and passes half of the channels through a residual block."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.down = block(inputs, width, stride=2)
        self.residual = block(width // 2, width // 2)
        self.mix = block(width // 2 * 3, width, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        kept, passed = self.down(x).chunk(2, dim=1)
        return self.mix(torch.cat([kept, passed, passed + self.residual(passed)], dim=1))


class Detector(nn.Module):
    """Predicts a box and the classes' scores for each cell of two grids."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(block(3, 16, stride=2), Stage(16, 32))
        self.coarse = Stage(32, 64)
        self.pool = nn.MaxPool2d(5, 1, 2)
        self.heads = nn.ModuleList(nn.Conv2d(width, 4 + CLASSES, 1) for width in (96, 128))

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        fine = self.fine(images)
        coarse = self.coarse(fine)
        grids = (
            torch.cat([fine, functional.interpolate(coarse, scale_factor=2)], dim=1),
            torch.cat([coarse, self.pool(coarse)], dim=1),
        )
        cells = [head(grid).flatten(2) for head, grid in zip(self.heads, grids, strict=True)]
        return torch.cat(cells, dim=2).sigmoid()


class Calibration(CalibrationDataReader):
    def __init__(self, batches: Iterator[Tensors]) -> None:
        self.batches = batches

    def get_next(self) -> Tensors | None:
        return next(self.batches, None)


images = photographs((96, 96))
torch.manual_seed(0)
detector = Detector()
calibrate(detector, torch.from_numpy(images))
feeds = [{"images": images[i : i + 1]} for i in range(len(images))]
export_traced(detector, feeds[0], {"images": {}}, {"cells": {}})
quantize_static(MODEL, MODEL, Calibration(iter(feeds)), per_channel=True)

reference = Reference()
runs = [reference.record(each) for each in feeds]
spread = 0.0
for run in runs:
    expected = run["outputs"]["cells"]
    moved = run["feeds"]["images"].copy()
    moved[0, 0, 48, 48] += (images.max() - images.min()) / 255
    other = reference.run({"images": moved})["cells"]
    spread = max(spread, float(abs(other - expected).max() / expected.max()))
save(runs=[run | {"tolerance": 2 * spread} for run in runs])
