"""Static int8 models, as ONNX Runtime's quantiser writes them.

A last-bit difference moves some activation to the next quantisation step, and later layers amplify
that. So the tolerance is twice the distance between ONNX Runtime's own results with its optimiser
off and on.
"""

from pathlib import Path

from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_static
from support.recording import MODEL, Reference, Tensors, save

FLOAT_MODEL = "float32.onnx"


class Examples(CalibrationDataReader):
    def __init__(self, feeds: list[Tensors]) -> None:
        self.feeds = iter(feeds)

    def get_next(self) -> Tensors | None:
        return next(self.feeds, None)


def quantize_and_record(feeds: list[Tensors]) -> None:
    """Replaces FLOAT_MODEL by its QDQ form, calibrated on the feeds that are then recorded."""
    # With int8 activations, ONNX Runtime leaves most convolutions in float32.
    quantize_static(
        FLOAT_MODEL, MODEL, Examples(feeds), per_channel=True, activation_type=QuantType.QUInt8
    )
    Path(FLOAT_MODEL).unlink()

    reference = Reference()
    optimized = Reference(optimize=True)
    runs = [reference.record(batch) for batch in feeds]
    spread = max(
        float(abs(other - run["outputs"][name]).max() / abs(run["outputs"][name]).max())
        for run in runs
        for name, other in optimized.run(run["feeds"]).items()
    )
    save(runs=[run | {"tolerance": 2 * spread} for run in runs])
