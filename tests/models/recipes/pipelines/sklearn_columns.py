"""A ColumnTransformer over strings and numbers, and a logistic regression with named classes."""

# python: classical

import numpy as np
import pandas as pd
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler
from tabular import classes, record


def frame_of(x: np.ndarray, cities: list[str]) -> pd.DataFrame:
    codes = np.nan_to_num(x).round().astype(int)
    return pd.DataFrame(
        {
            "age": x[:, 0],
            "income": x[:, 1] * 1000 + 30_000,
            "city": np.array(cities, object)[codes[:, 2] % len(cities)],
            "size": np.array(["S", "M", "L"], object)[codes[:, 3] % 3],
        }
    )


CITIES = ["Zürich", "東京", "Lima", "Accra"]
x, y, unseen = classes(3, 6, missing=0.1)
columns = make_column_transformer(
    (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age", "income"]),
    (OneHotEncoder(handle_unknown="ignore"), ["city"]),
    (OrdinalEncoder(), ["size"]),
)
training = frame_of(x, CITIES)
pipeline = make_pipeline(columns, LogisticRegression())
pipeline.fit(training, np.array(["low", "middle", "high"])[y])
frame = frame_of(unseen, [*CITIES, "Oslo"])
feeds = [{name: frame[[name]].to_numpy()[:rows] for name in frame} for rows in (1, 200)]
record(to_onnx(pipeline, training), feeds)
