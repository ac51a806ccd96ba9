"""A trained ResNet-18, through the TorchScript exporter."""

import timm
from support.exporting import export_traced
from support.images import photographs, record_classifier

images = photographs()
export_traced(
    timm.create_model("resnet18.a1_in1k", pretrained=True),
    {"pixel_values": images},
    inputs={"pixel_values": {0: "batch"}},
    outputs={"logits": {0: "batch"}},
)
record_classifier(images)
