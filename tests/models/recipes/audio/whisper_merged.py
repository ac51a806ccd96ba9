"""Whisper tiny as Optimum exports it, with one decoder for the first step and the later ones."""
# python: optimum

from difflib import SequenceMatcher

from from_optimum import DECODER, ENCODER, decode_merged, export
from support.recording import save
from support.speech import SAMPLE_RATE, SENTENCE, spoken_sentence
from transformers import WhisperProcessor

NAME = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]

export(NAME, "automatic-speech-recognition", [ENCODER, DECODER])

processor = WhisperProcessor.from_pretrained(NAME)
tokenizer = processor.tokenizer
features = processor(spoken_sentence(), sampling_rate=SAMPLE_RATE, return_tensors="np")
recording = decode_merged(
    {"input_features": features.input_features},
    tokenizer.convert_tokens_to_ids(PROMPT),
    tokenizer.eos_token_id,
)
text = tokenizer.decode(recording["tokens"], skip_special_tokens=True).strip()
# The smallest Whisper mishears a few words of the synthetic voice.
assert SequenceMatcher(a=text, b=SENTENCE).ratio() > 0.7, f"the export hears {text!r}"
save(**recording, text=text)
