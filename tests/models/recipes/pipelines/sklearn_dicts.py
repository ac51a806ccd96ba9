"""A DictVectorizer and a ridge regression: a model whose input is a map."""

# python: classical

from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from tabular import quantities, record

x, y, unseen = quantities(12)
training, samples = (
    [{f"word {i}": float(value) for i, value in enumerate(row) if value > 0.4} for row in table]
    for table in (x, unseen[:5])
)
pipeline = make_pipeline(DictVectorizer(sparse=False), Ridge()).fit(training, y)
words = DictionaryType(StringTensorType([1]), FloatTensorType([1]))
model = convert_sklearn(pipeline, initial_types=[("words", words)])
record(model, [{"words": sample | {"unknown": 1.0}} for sample in samples])
