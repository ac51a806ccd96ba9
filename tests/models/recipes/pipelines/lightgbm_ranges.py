"""A LightGBM regressor on numeric features, some of them missing."""

# python: classical

from lightgbm import LGBMRegressor
from onnxmltools import convert_lightgbm
from onnxmltools.convert.common.data_types import FloatTensorType
from tabular import quantities, record_trees

x, y, unseen = quantities(24, missing=0.05)
booster = LGBMRegressor(n_estimators=300, random_state=0, n_jobs=1, verbose=-1).fit(x, y)
model = convert_lightgbm(booster, initial_types=[("X", FloatTensorType([None, 24]))])
record_trees(model, model, unseen)
