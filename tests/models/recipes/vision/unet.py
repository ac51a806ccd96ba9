"""A U-Net of 32 to 512 channels with seeded weights, through the TorchScript exporter."""

import torch
from seeded import prepare_image_model
from torch import nn
from torchvision.ops import Conv2dNormActivation

CLASSES = 2


def convolve_twice(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        Conv2dNormActivation(inputs, outputs), Conv2dNormActivation(outputs, outputs)
    )


class Level(nn.Module):
    """One resolution on the way down and on the way up, with all the coarser ones between."""

    def __init__(self, inputs: int, width: int, depth: int) -> None:
        super().__init__()
        self.down = convolve_twice(inputs, width)
        self.coarser = nn.Sequential(
            nn.MaxPool2d(2),
            Level(width, 2 * width, depth - 1) if depth > 1 else convolve_twice(width, 2 * width),
            nn.ConvTranspose2d(2 * width, width, 2, stride=2),
        )
        self.up = convolve_twice(2 * width, width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        skipped = self.down(x)
        return self.up(torch.cat([self.coarser(skipped), skipped], dim=1))


prepare_image_model(lambda: nn.Sequential(Level(3, 32, depth=4), nn.Conv2d(32, CLASSES, 1)), 128)
