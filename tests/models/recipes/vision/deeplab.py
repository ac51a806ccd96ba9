"""DeepLabV3 on MobileNetV3 with seeded weights, through the TorchScript exporter.

Its head has dilations of 12, 24 and 36 on a map of 32 × 32, so many of its taps lie in padding.
"""

import torch
from seeded import prepare_image_model
from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large


class Segmenter(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = deeplabv3_mobilenet_v3_large(weights_backbone=None, num_classes=2)

    def forward(self, pixels: torch.Tensor) -> torch.Tensor:
        return self.model(pixels)["out"]


prepare_image_model(Segmenter, 512)
