"""MobileNetV2 with seeded weights, through the TorchScript exporter."""

from seeded import prepare_image_model
from torchvision.models import mobilenet_v2

prepare_image_model(mobilenet_v2)
