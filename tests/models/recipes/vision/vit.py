"""A trained ViT-Base, through the torch.export exporter."""

from support.exporting import export_dynamo
from support.images import photographs, record_classifier
from transformers import AutoModelForImageClassification

images = photographs(mean=(0.5,), deviation=(0.5,))
export_dynamo(
    AutoModelForImageClassification.from_pretrained("google/vit-base-patch16-224"),
    {"pixel_values": images},
    inputs={"pixel_values": {0: "batch"}},
    outputs={"logits": {}},
)
record_classifier(images)
