"""Scaled features, and gradient boosting of shallow trees between two classes."""

# python: classical

from skl2onnx import to_onnx
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from tabular import classes, record_trees

x, y, unseen = classes(2, 16)
pipeline = make_pipeline(StandardScaler(), GradientBoostingClassifier(random_state=0)).fit(x, y)
record_trees(to_onnx(pipeline, x), to_onnx(pipeline, x, options={"zipmap": False}), unseen)
