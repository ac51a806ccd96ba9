"""The detector of yolo.py with static int8 quantisation."""

from detector import export_detector
from static_int8 import FLOAT_MODEL, quantize_and_record

quantize_and_record(export_detector(FLOAT_MODEL))
