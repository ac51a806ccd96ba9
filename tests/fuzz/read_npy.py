"""Reads .npy files, one in hex on each line, and prints as JSON what NumPy makes of each."""

import io
import json
import sys
import warnings

import numpy as np


def read(line: str) -> dict | None:
    try:
        array = np.load(io.BytesIO(bytes.fromhex(line)))
    except Exception:
        return None
    little = array.astype(array.dtype.newbyteorder("<"))
    return {"dtype": array.dtype.name, "shape": array.shape, "hex": little.tobytes().hex()}


warnings.simplefilter("ignore")
sys.stdout.write(json.dumps([read(line) for line in sys.stdin]))
