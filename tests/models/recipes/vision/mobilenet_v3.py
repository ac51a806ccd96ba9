"""MobileNetV3-Large with seeded weights, through the TorchScript exporter."""

from seeded import prepare_image_model
from torchvision.models import mobilenet_v3_large

prepare_image_model(mobilenet_v3_large)
