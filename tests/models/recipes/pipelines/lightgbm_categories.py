"""A LightGBM classifier between two classes, with a categorical feature."""

# python: classical

import numpy as np
from lightgbm import LGBMClassifier
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from tabular import classes, record

x, y, unseen = classes(2, 10, missing=0.05)
for table in (x, unseen):
    table[:, 0] = np.round(table[:, 0]) * 5 % 8
booster = LGBMClassifier(n_estimators=40, random_state=0, n_jobs=1, verbose=-1)
booster.fit(x, y, categorical_feature=[0])
model = convert_lightgbm(booster, initial_types=[("X", FloatTensorType([None, 10]))])
record(model, [{"X": unseen[:1]}, {"X": unseen[:1003]}])
