"""The object detector DETR with a free image size, through the TorchScript exporter."""

import torch
from support.exporting import export_traced
from support.images import photographs
from support.recording import Reference, save
from transformers import DetrForObjectDetection


class Detector(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")

    def forward(self, pixel_values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        result = self.model(pixel_values)
        return result.logits, result.pred_boxes


detector = Detector()
batches = [photographs((320, 480))[:1], photographs((200, 270))]
export_traced(
    detector,
    {"pixel_values": batches[1]},
    inputs={"pixel_values": {0: "batch", 2: "height", 3: "width"}},
    outputs={"logits": {0: "batch"}, "pred_boxes": {0: "batch"}},
)

reference = Reference()
runs = [reference.record({"pixel_values": batch}) for batch in batches]
classes = runs[0]["outputs"]["logits"].argmax(-1)
assert detector.model.config.label2id["cat"] in classes, "the export does not see the cat"
save(runs=runs)
