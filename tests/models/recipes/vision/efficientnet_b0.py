"""EfficientNet-B0 with seeded weights, through the TorchScript exporter."""

from seeded import prepare_image_model
from torchvision.models import efficientnet_b0

prepare_image_model(efficientnet_b0)
