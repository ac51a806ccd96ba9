"""A support vector machine with probabilities, on scikit-learn's digits."""

# python: classical

import numpy as np
from skl2onnx import to_onnx
from sklearn.datasets import load_digits
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from tabular import record

x, y = load_digits(return_X_y=True)
x = x.astype(np.float32)
pipeline = make_pipeline(StandardScaler(), SVC(probability=True, random_state=0))
pipeline.fit(x[:1200], y[:1200])
record(to_onnx(pipeline, x), [{"X": x[-1:]}, {"X": x[1200:]}])
