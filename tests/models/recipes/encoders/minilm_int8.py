"""all-MiniLM-L6-v2 with dynamic int8 quantisation, as the hub serves it.

A last-bit difference moves some activation to the next quantisation step, and later layers amplify
that, so no two implementations agree to 1e-3. The tolerance is twice the distance between ONNX
Runtime's own results with its optimiser off and on.
"""

from support.recording import Reference, Tensors, download, save
from support.sentences import REPOSITORY, batches


def unpadded(feeds: Tensors) -> Tensors:
    """Cuts rows to the shortest. At padding the runtime's results differ most, and mean nothing."""
    length = feeds["attention_mask"].sum(axis=1).min()
    return {name: rows[:, :length].copy() for name, rows in feeds.items()}


download(REPOSITORY, "onnx/model_quantized.onnx")
reference = Reference()
optimized = Reference(optimize=True)
runs = [reference.record(unpadded(feeds)) for feeds in batches()]

spread = 0.0
for run in runs:
    expected = run["outputs"]["last_hidden_state"]
    other = optimized.run(run["feeds"])["last_hidden_state"]
    spread = max(spread, float(abs(other - expected).max() / abs(expected).max()))
save(runs=[run | {"tolerance": 2 * spread} for run in runs])
