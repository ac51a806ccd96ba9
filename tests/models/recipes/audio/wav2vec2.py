"""wav2vec 2.0, which begins with strided convolutions, on a sentence that Piper speaks."""

from difflib import SequenceMatcher

from support.exporting import export_traced
from support.recording import Reference, save
from support.speech import SAMPLE_RATE, SENTENCE, spoken_sentence
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

NAME = "facebook/wav2vec2-base-960h"

model = Wav2Vec2ForCTC.from_pretrained(NAME, attn_implementation="eager")
processor = Wav2Vec2Processor.from_pretrained(NAME)
samples = processor(spoken_sentence(), sampling_rate=SAMPLE_RATE, return_tensors="np").input_values
export_traced(
    model,
    {"input_values": samples},
    inputs={"input_values": {1: "samples"}},
    outputs={"logits": {1: "frames"}},
)

reference = Reference()
runs = [reference.record({"input_values": part}) for part in (samples, samples[:, :15_001].copy())]
text = processor.decode(runs[0]["outputs"]["logits"][0].argmax(axis=-1))
assert SequenceMatcher(a=text, b=SENTENCE.upper()).ratio() > 0.7, f"the export hears {text!r}"
save(runs=runs)
