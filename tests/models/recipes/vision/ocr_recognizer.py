"""PP-OCRv5's mobile text recogniser with seeded weights, through the TorchScript exporter."""

import torch
from ocr import prepare_reader, printed_text
from transformers import (
    PPLCNetV3Config,
    PPOCRV5MobileRecConfig,
    PPOCRV5MobileRecForTextRecognition,
)

# Each is a kernel size, inputs, outputs, strides, and whether it has squeeze-and-excitation. The
# strides shrink a line of text mostly in height.
BLOCKS = [
    [[3, 16, 32, 1, False]],
    [[3, 32, 64, 1, False], [3, 64, 64, 1, False]],
    [[3, 64, 128, (2, 1), False], [3, 128, 128, 1, False]],
    [[3, 128, 256, (1, 2), False], *[[5, 256, 256, 1, False]] * 4],
    [
        [5, 256, 512, (2, 1), True],
        [5, 512, 512, 1, True],
        [5, 512, 512, (2, 1), False],
        [5, 512, 512, 1, False],
    ],
]
FIRST_LINE = slice(8, 38)

torch.manual_seed(0)
backbone = PPLCNetV3Config(scale=0.95, divisor=16, block_configs=BLOCKS, out_indices=[5])
prepare_reader(
    PPOCRV5MobileRecForTextRecognition(PPOCRV5MobileRecConfig(backbone_config=backbone)),
    [printed_text(48, 320, FIRST_LINE), printed_text(48, 136, FIRST_LINE)],
    {3: "width"},
)
