"""The voice activity detector Silero VAD, over a stream of silence, speech and silence."""

import shutil
from importlib.metadata import distribution

import numpy as np
from support.recording import MODEL, Reference, save
from support.speech import SAMPLE_RATE, spoken_sentence

CHUNK, CONTEXT = 512, 64

shutil.copyfile(distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx"), MODEL)
reference = Reference()
audio = spoken_sentence()
initial = {"state": np.zeros((2, 1, 128), np.float32)}

state = initial
runs = []
for start in range(0, len(audio) - CHUNK - CONTEXT, CHUNK):
    chunk = audio[None, start : start + CONTEXT + CHUNK]
    feeds = {"input": chunk, "sr": np.array(SAMPLE_RATE, np.int64)}
    outputs = reference.run(feeds | state)
    state = {"state": outputs["stateN"]}
    runs.append({"feeds": feeds, "outputs": outputs})

speech = [run["outputs"]["output"].item() > 0.5 for run in runs]
assert any(speech) and not speech[0] and not speech[-1], "the stream is not heard as it was made"
save(runs=runs, state={"state": "stateN"}, initial=initial)
