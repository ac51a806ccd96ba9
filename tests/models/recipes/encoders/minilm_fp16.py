"""all-MiniLM-L6-v2 in float16, made from the hub's float32 file by ONNX Runtime's converter.

ONNX Runtime keeps float32 between nodes, where ONNX's reference evaluator rounds after each. Both
are right, so each run's tolerance is twice the distance between them.
"""

from huggingface_hub import hf_hub_download
from onnx.reference import ReferenceEvaluator
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel
from support.recording import MODEL, Reference, save
from support.sentences import REPOSITORY, batches

import onnx

original = onnx.load(hf_hub_download(REPOSITORY, "onnx/model.onnx"))
converted = OnnxModel(convert_float_to_float16(original, keep_io_types=True))
converted.topological_sort()
onnx.save(converted.model, MODEL)

reference = Reference()
evaluator = ReferenceEvaluator(converted.model)
runs = []
for feeds in batches():
    # NumPy's float16 matrix product is too slow for the longest batch.
    if feeds["input_ids"].size <= 128:
        run = reference.record(feeds)
        expected = run["outputs"]["last_hidden_state"]
        (other,) = evaluator.run(None, feeds)
        runs.append(
            run | {"tolerance": 2 * float(abs(other - expected).max() / abs(expected).max())}
        )
save(runs=runs)
