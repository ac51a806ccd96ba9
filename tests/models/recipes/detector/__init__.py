"""A detector in the style of YOLO: timm's CS3-DarkNet-S, a pyramid of its blocks, and a head."""

import timm
import torch
from seeded import calibrate
from support.exporting import export_traced
from support.images import photographs
from support.recording import MODEL, Tensors
from timm.layers import ConvNormAct
from timm.models.cspnet import CrossStage3, DarkBlock
from torch import nn
from torch.nn.functional import interpolate, max_pool2d

SIDE = 320
WIDTHS = (128, 256, 512)
ANCHORS = 3
BOX = 4
SCORES = 1 + 20


def convolution(inputs: int, outputs: int, size: int = 1, stride: int = 1) -> nn.Module:
    return ConvNormAct(inputs, outputs, size, stride=stride, act_layer=nn.SiLU)


def stage(inputs: int, outputs: int) -> nn.Module:
    module = CrossStage3(
        inputs,
        outputs,
        stride=1,
        dilation=1,
        depth=1,
        block_ratio=0.5,
        block_fn=DarkBlock,
        act_layer=nn.SiLU,
        norm_layer=nn.BatchNorm2d,
    )
    # With a stride of one, timm leaves this as None and then calls it.
    module.conv_down = nn.Identity()
    return module


class Detector(nn.Module):
    """Gives a box and scores, each from 0 to 1, for every anchor of three maps."""

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = WIDTHS
        self.backbone = timm.create_model("cs3darknet_s", features_only=True, out_indices=(2, 3, 4))
        self.before_pools = convolution(coarse, middle)
        self.after_pools = convolution(4 * middle, coarse)
        self.narrow = nn.ModuleList([convolution(coarse, middle), convolution(middle, fine)])
        self.top_down = nn.ModuleList([stage(coarse, middle), stage(middle, fine)])
        self.shrink = nn.ModuleList(convolution(width, width, 3, 2) for width in (fine, middle))
        self.bottom_up = nn.ModuleList([stage(middle, middle), stage(coarse, coarse)])
        self.heads = nn.ModuleList(nn.Conv2d(w, ANCHORS * (BOX + SCORES), 1) for w in WIDTHS)

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        *features, x = self.backbone(images)
        pools = [self.before_pools(x)]
        for _ in range(3):
            pools.append(max_pool2d(pools[-1], 5, stride=1, padding=2))
        x = self.after_pools(torch.cat(pools, 1))

        narrowed = []
        for narrow, mix in zip(self.narrow, self.top_down, strict=True):
            narrowed.append(narrow(x))
            x = mix(torch.cat([interpolate(narrowed[-1], scale_factor=2.0), features.pop()], 1))
        maps = [x]
        for shrink, mix in zip(self.shrink, self.bottom_up, strict=True):
            maps.append(mix(torch.cat([shrink(maps[-1]), narrowed.pop()], 1)))

        rows = [
            head(x).permute(0, 2, 3, 1).reshape(x.shape[0], -1, BOX + SCORES).sigmoid()
            for head, x in zip(self.heads, maps, strict=True)
        ]
        return torch.cat(rows, 1)


def export_detector(file: str = MODEL) -> list[Tensors]:
    """Exports it with seeded weights, and gives feeds: a batch of one and a batch of two."""
    torch.manual_seed(0)
    model = Detector()
    images = photographs((SIDE, SIDE))
    calibrate(model, torch.from_numpy(images))
    export_traced(
        model,
        {"pixel_values": images[:1]},
        inputs={"pixel_values": {0: "batch"}},
        outputs={"detections": {0: "batch"}},
        file=file,
    )
    return [{"pixel_values": batch} for batch in (images[:1], images)]
