"""Records what PyTorch computes, as safetensors files in the working folder.

Each case has NAME.weights (the first state_dict), NAME.data and NAME.final (the last state_dict).
cases.mjs builds the same networks.
"""

from collections.abc import Callable, Iterable

import torch
from safetensors.torch import save_file
from torch import Tensor, nn, optim
from torch.nn import functional

STEPS = 20

Batch = tuple[Tensor, Tensor]
MakeOptimizer = Callable[[Iterable[nn.Parameter]], optim.Optimizer]


def save(tensors: dict[str, Tensor], file: str) -> None:
    save_file({name: value.detach().contiguous().clone() for name, value in tensors.items()}, file)


def record(
    name: str,
    model: nn.Module,
    make_batch: Callable[[int], Batch],
    loss: Callable[[Tensor, Tensor], Tensor] = functional.mse_loss,
    make_optimizer: MakeOptimizer = lambda weights: optim.SGD(weights, lr=0.1),
    clip_norm: float | None = None,
) -> None:
    """Trains for some steps, and then runs the last batch out of training."""
    save(model.state_dict(), f"{name}.weights")
    optimizer = make_optimizer(model.parameters())
    data = {}
    for step in range(STEPS):
        x, y = make_batch(step)
        optimizer.zero_grad()
        value = loss(model(x), y)
        value.backward()
        if clip_norm is not None:
            nn.utils.clip_grad_norm_(model.parameters(), clip_norm)
        optimizer.step()
        data |= {f"x{step}": x, f"y{step}": y, f"loss{step}": value}
    save(data | {"output": model.eval()(x)}, f"{name}.data")
    save(model.state_dict(), f"{name}.final")


def regression(name: str, model: nn.Module, shape: list[int], **options: object) -> None:
    """Fits random targets of whatever shape the model gives."""
    target = model.eval()(torch.randn(shape)).shape
    record(name, model.train(), lambda _: (torch.randn(shape), torch.rand(target)), **options)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1 = nn.LayerNorm(32)
        self.attention = nn.MultiheadAttention(32, 4, batch_first=True)
        self.norm2 = nn.LayerNorm(32)
        self.mlp = nn.Sequential(nn.Linear(32, 64), nn.GELU(), nn.Linear(64, 32))

    def forward(self, x: Tensor) -> Tensor:
        future = torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).triu(1)
        normal = self.norm1(x)
        x = x + self.attention(normal, normal, normal, attn_mask=future)[0]
        return x + self.mlp(self.norm2(x))


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = nn.Embedding(20, 32, padding_idx=0)
        self.positions = nn.Parameter(torch.randn(16, 32))
        self.blocks = nn.ModuleList([Block(), Block()])
        self.head = nn.Linear(32, 20)

    def forward(self, ids: Tensor) -> Tensor:
        x = self.tokens(ids) + self.positions[: ids.shape[1]]
        for block in self.blocks:
            x = block(x)
        return self.head(x).transpose(1, 2)


class Recurrent(nn.LSTM):
    def forward(self, x: Tensor) -> Tensor:
        output, (hidden, cell) = super().forward(x)
        return output + (hidden * cell).sum((0, 2))[:, None, None]


class CrossAttention(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x[:2], x, x.tanh())[0]


class PaddedAttention(nn.MultiheadAttention):
    def forward(self, x: Tensor) -> Tensor:
        peaks = x.amax(2)
        return super().forward(x, x, x, key_padding_mask=peaks < peaks.mean(1, keepdim=True))[0]


class Branching(nn.Module):
    """A network with a branch and a loop, both of which hold a batch norm."""

    def __init__(self) -> None:
        super().__init__()
        self.left = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4))
        self.right = nn.Linear(4, 4)
        self.body = nn.Sequential(nn.Linear(4, 4), nn.BatchNorm1d(4), nn.Tanh())
        self.head = nn.Linear(4, 2)

    def forward(self, x: Tensor) -> Tensor:
        x = self.left(x) if x[0, 0] > 0 else self.right(x)
        for _ in range(3):
            if not x[0, 0] > 0:
                break
            x = self.body(x)
        return self.head(x)


def pictures(step: int) -> Batch:
    labels = torch.randint(10, [16 - step % 2])
    return torch.randn(len(labels), 1, 12, 12) + labels[:, None, None, None] / 5, labels


def sentences(step: int) -> Batch:
    ids = torch.randint(20, [4, 8 + step % 3])
    return ids, ((ids + 1) % 20).masked_fill(ids == 0, -100)


def adam(weights: Iterable[nn.Parameter]) -> optim.Optimizer:
    return optim.Adam(weights, lr=3e-3)


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(5, 8), nn.Tanh(), nn.Linear(8, 3, bias=False))


torch.manual_seed(0)
torch.set_num_threads(1)

# A bias before a batch norm has a gradient of pure rounding error, which Adam would magnify.
cnn = nn.Sequential(
    *(nn.Conv2d(1, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)),
    *(nn.Conv2d(8, 16, 3, bias=False), nn.BatchNorm2d(16), nn.ReLU(), nn.AvgPool2d(2)),
    *(nn.Flatten(), nn.Linear(64, 10)),
)
record("cnn", cnn, pictures, functional.cross_entropy, adam)
record("transformer", Transformer(), sentences, functional.cross_entropy, adam)

windows = nn.Sequential(
    nn.Conv2d(4, 6, (3, 2), stride=(2, 1), padding=(1, 0), dilation=(1, 2), groups=2),
    nn.Conv2d(6, 4, 2, padding="same"),
    nn.MaxPool2d(3, stride=2, padding=1, ceil_mode=True),
    nn.AvgPool2d(2, stride=1, padding=1),
    nn.AvgPool2d(2, stride=1, padding=1, count_include_pad=False),
    nn.BatchNorm2d(4, affine=False, momentum=0.3, eps=0.01),
    nn.AdaptiveAvgPool2d((4, 3)),
    nn.LayerNorm([4, 3], bias=False),
    nn.Flatten(1, 2),
)
regression("windows", windows, [2, 4, 11, 10])
activations = [
    *(nn.ReLU6(), nn.Sigmoid(), nn.SiLU(), nn.Softplus(), nn.Softsign(), nn.Mish()),
    *(nn.Hardsigmoid(), nn.Hardswish(), nn.LeakyReLU(0.2), nn.ELU(0.5), nn.GELU("tanh")),
    *(nn.Softmax(-1), nn.LogSoftmax(-1), nn.Identity()),
]
for activation in activations:
    regression(type(activation).__name__, nn.Sequential(nn.Linear(3, 4), activation), [5, 3])
regression("lstm", Recurrent(3, 4, 2, batch_first=True, bidirectional=True), [2, 5, 3])
regression("crossAttention", CrossAttention(8, 2, bias=False), [5, 3, 8])
regression("binary", mlp(), [6, 5], loss=functional.binary_cross_entropy_with_logits)
optimizers: dict[str, MakeOptimizer] = {
    "sgd": lambda weights: optim.SGD(weights, lr=0.1, momentum=0.9, weight_decay=0.1),
    "adam": lambda weights: optim.Adam(weights, 0.01, (0.8, 0.9), 1e-3, weight_decay=0.1),
    "adamW": lambda weights: optim.AdamW(weights, lr=0.05),
}
for title, make in optimizers.items():
    regression(title, mlp(), [6, 5], make_optimizer=make, clip_norm=0.4)
regression("branching", Branching(), [6, 4], make_optimizer=optimizers["adam"])
regression("paddedAttention", PaddedAttention(8, 2, bias=False, batch_first=True), [4, 4, 8])
