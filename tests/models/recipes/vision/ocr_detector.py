"""PP-OCRv5's mobile text detector with seeded weights, through the TorchScript exporter."""

import torch
from ocr import prepare_reader, printed_text
from transformers import PPOCRV5MobileDetConfig, PPOCRV5MobileDetForObjectDetection

torch.manual_seed(0)
prepare_reader(
    PPOCRV5MobileDetForObjectDetection(PPOCRV5MobileDetConfig()),
    [printed_text(480, 640), printed_text(160, 352)],
    {2: "height", 3: "width"},
)
