"""The sentence encoder all-MiniLM-L6-v2 in float32, as the hub serves it."""

from support.recording import Reference, download, save
from support.sentences import REPOSITORY, batches

download(REPOSITORY, "onnx/model.onnx")
reference = Reference()
save(runs=[reference.record(feeds) for feeds in batches()])
