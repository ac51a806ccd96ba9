"""Prints what the usual 4-bit methods lose of x @ w, as RMS error over RMS, in blocks of 32.

The arguments are files of float32: w as [depth, channels], calibration rows, and rows to judge on.
"""

import json
import sys

import numpy as np

DEPTH = int(sys.argv[1])
w = np.fromfile(sys.argv[2], np.float32).reshape(DEPTH, -1).astype(np.float64)
seen, unseen = (np.fromfile(file, np.float32).reshape(-1, DEPTH) for file in sys.argv[3:])


def round_rows(spread: np.ndarray) -> np.ndarray:
    """Rounds each row to its block's range, and spreads the error over the rows after it."""
    rows = w.copy()
    for i in range(DEPTH):
        if i % 32 == 0:
            low, high = rows[i : i + 32].min(0).clip(None, 0), rows[i : i + 32].max(0).clip(0)
            scale = (high - low) / 15
            zero = np.round(-low / scale)
        rounded = (np.round(rows[i] / scale + zero).clip(0, 15) - zero) * scale
        rows[i + 1 :] -= np.outer(spread[i, i + 1 :], (rows[i] - rounded) / spread[i, i])
        rows[i] = rounded
    return rows


def error_of(rounded: np.ndarray) -> float:
    return float(np.linalg.norm(unseen @ (rounded - w)) / np.linalg.norm(unseen @ w))


hessian = (seen.T @ seen).astype(np.float64)
hessian += 0.01 * hessian.diagonal().mean() * np.eye(DEPTH)
nearest = round_rows(np.eye(DEPTH))
gptq = round_rows(np.linalg.cholesky(np.linalg.inv(hessian)).T)
print(json.dumps({"nearest": error_of(nearest), "gptq": error_of(gptq)}))
