"""What the recipes of classical pipelines share: seeded tables, and recordings with maps."""

from collections.abc import Iterable

import numpy as np
import onnxruntime as ort
from sklearn.datasets import make_classification, make_friedman1
from support.recording import MODEL, Reference, save

from onnx import ModelProto, save_model

TRAINING_ROWS = 5_000
BATCH_ROWS = 10_000
SINGLE_ROWS = 1_000

Table = tuple[np.ndarray, np.ndarray, np.ndarray]


def split(x: np.ndarray, y: np.ndarray, missing: float) -> Table:
    """Features and targets to train on, and other features to predict from."""
    x = x.astype(np.float32)
    x[np.random.default_rng(0).random(x.shape) < missing] = np.nan
    return x[:TRAINING_ROWS], y[:TRAINING_ROWS], x[TRAINING_ROWS:]


def classes(count: int, features: int, *, missing: float = 0) -> Table:
    rows = TRAINING_ROWS + BATCH_ROWS
    settings = {"n_informative": features // 2, "n_classes": count, "random_state": 0}
    return split(*make_classification(rows, features, **settings), missing)


def quantities(features: int, *, missing: float = 0) -> Table:
    rows = TRAINING_ROWS + BATCH_ROWS
    return split(*make_friedman1(rows, features, noise=1, random_state=0), missing)


def encoded(value: np.ndarray | dict | list[dict]) -> object:
    """A tensor, a map or a sequence of maps, in the form that pipelines.mjs reads."""
    if isinstance(value, dict):
        return {"entries": list(value.items())}
    if isinstance(value, list):
        values = np.array([list(each.values()) for each in value], np.float32)
        return {"keys": encoded(np.array(list(value[0]))), "values": values}
    if value.dtype.kind in "OU":
        return {"dtype": "string", "shape": value.shape, "data": value.ravel().tolist()}
    return value


class OneThread(Reference):
    """Several threads sum the trees in another order, and rounding then decides a tied vote."""

    def __init__(self, file: str) -> None:
        options = ort.SessionOptions()
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = 1
        self.session = ort.InferenceSession(file, options)


def runs_of(model: ModelProto, file: str, feeds: Iterable[dict]) -> list[dict]:
    save_model(model, file)
    reference = OneThread(file)
    return [
        {part: {name: encoded(value) for name, value in run[part].items()} for part in run}
        for run in map(reference.record, feeds)
    ]


def record(model: ModelProto, feeds: Iterable[dict]) -> None:
    save(runs=runs_of(model, MODEL, feeds))


def record_trees(model: ModelProto, without_maps: ModelProto, x: np.ndarray) -> None:
    """Also writes scores.onnx, with the rows that the benchmark gives it."""
    name = model.graph.input[0].name
    singles = [{name: row[None]} for row in x[:SINGLE_ROWS]]
    batch, *rows = runs_of(without_maps, "scores.onnx", [{name: x}, *singles])
    for run in (batch, *rows):
        # The peer's labels, too, depend on its number of threads.
        run["outputs"].pop("label", None)
    runs = runs_of(model, MODEL, [singles[0], {name: x[:1003]}])
    save(runs=runs, batch=batch, rows=rows)
