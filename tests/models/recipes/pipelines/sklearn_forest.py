"""A random forest of fully grown trees, with three classes."""

# python: classical

from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from tabular import classes, record_trees

x, y, unseen = classes(3, 20)
forest = RandomForestClassifier(random_state=0).fit(x, y)
record_trees(to_onnx(forest, x), to_onnx(forest, x, options={"zipmap": False}), unseen)
