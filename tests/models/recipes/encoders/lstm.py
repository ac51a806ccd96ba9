"""A tagger of two bidirectional LSTM layers with seeded weights, exported by TorchScript."""

import numpy as np
import torch
from support.exporting import export_traced
from support.recording import Reference, save

WORDS, EMBEDDING, HIDDEN, TAGS = 10000, 128, 256, 32


class Tagger(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(WORDS, EMBEDDING)
        self.lstm = torch.nn.LSTM(EMBEDDING, HIDDEN, 2, batch_first=True, bidirectional=True)
        self.head = torch.nn.Linear(2 * HIDDEN, TAGS)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.head(self.lstm(self.embedding(ids))[0])


torch.manual_seed(0)
random = np.random.default_rng(0)
batches = [{"input_ids": random.integers(WORDS, size=shape)} for shape in [(1, 128), (5, 17)]]
axes = {0: "batch", 1: "length"}
export_traced(Tagger(), batches[0], inputs={"input_ids": axes}, outputs={"logits": axes})
reference = Reference()
save(runs=[reference.record(feeds) for feeds in batches])
