"""A trained ResNet-50, through the TorchScript exporter."""

from support.exporting import export_traced
from support.images import photographs, record_classifier
from transformers import AutoModelForImageClassification

images = photographs()
export_traced(
    AutoModelForImageClassification.from_pretrained("microsoft/resnet-50"),
    {"pixel_values": images},
    inputs={"pixel_values": {0: "batch"}},
    outputs={"logits": {0: "batch"}},
)
record_classifier(images)
