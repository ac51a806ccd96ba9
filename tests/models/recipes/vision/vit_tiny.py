"""ViT-Tiny with seeded weights, through the TorchScript exporter."""

import timm
from seeded import prepare_image_model

prepare_image_model(lambda: timm.create_model("vit_tiny_patch16_224"))
