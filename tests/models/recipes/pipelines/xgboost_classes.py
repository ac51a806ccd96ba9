"""An XGBoost classifier with ten classes, and missing features."""

# python: classical

from onnxmltools import convert_xgboost
from onnxmltools.convert.common.data_types import FloatTensorType
from tabular import classes, record_trees
from xgboost import XGBClassifier

x, y, unseen = classes(10, 32, missing=0.05)
booster = XGBClassifier(random_state=0, n_jobs=1).fit(x, y)
model = convert_xgboost(booster, initial_types=[("X", FloatTensorType([None, 32]))])
record_trees(model, model, unseen)
