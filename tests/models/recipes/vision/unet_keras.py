"""A Keras U-Net with seeded weights, through tf2onnx, which makes each UpSampling2D a Resize."""
# python: frameworks

import base64
import json
from pathlib import Path

import numpy as np
import onnxruntime as ort
import tensorflow as tf
import tf2onnx
from tensorflow import keras

MODEL = "model.onnx"
CLASSES = 3


def convolve(x: tf.Tensor, width: int) -> tf.Tensor:
    return keras.layers.Conv2D(
        width, 3, padding="same", activation="relu", kernel_initializer="he_normal"
    )(x)


def level(x: tf.Tensor, width: int, interpolations: list[str]) -> tf.Tensor:
    """One resolution on the way down and on the way up, with all the coarser ones between."""
    skipped = convolve(x, width)
    if not interpolations:
        return skipped
    coarser = level(keras.layers.MaxPooling2D()(skipped), 2 * width, interpolations[1:])
    finer = keras.layers.UpSampling2D(interpolation=interpolations[0])(coarser)
    return convolve(keras.layers.Concatenate()([finer, skipped]), width)


def stored(array: np.ndarray) -> dict[str, object]:
    """The form that compare.mjs decodes. `support` needs packages that this Python lacks."""
    return {"dtype": "float32", "shape": array.shape, "base64": base64.b64encode(array).decode()}


keras.utils.set_random_seed(0)
image = keras.Input((None, None, 3), name="image")
features = level(image, 16, ["nearest", "bilinear", "nearest"])
model = keras.Model(image, keras.layers.Conv2D(CLASSES, 1, name="logits")(features))
tf2onnx.convert.from_keras(model, output_path=MODEL)

options = ort.SessionOptions()
options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
session = ort.InferenceSession(MODEL, options, providers=["CPUExecutionProvider"])
random = np.random.default_rng(0)
runs = []
for shape in [(1, 64, 64, 3), (2, 40, 88, 3)]:
    pixels = random.random(shape, np.float32)
    [logits] = session.run(None, {"image": pixels})
    assert np.allclose(logits, model(pixels), atol=1e-4), "the export disagrees with Keras"
    runs.append({"feeds": {"image": stored(pixels)}, "outputs": {"logits": stored(logits)}})
Path("recording.json").write_text(json.dumps({"runs": runs}))
