"""Saves a model again with its weights in model.onnx.data, as onnxruntime-genai's builder does."""

import sys

import onnx

source, target = sys.argv[1:]
onnx.save(onnx.load(source), target, save_as_external_data=True, location="model.onnx.data")
