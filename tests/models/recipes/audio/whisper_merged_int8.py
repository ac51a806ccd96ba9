"""Whisper tiny's merged decoder with dynamic int8 quantisation, as transformers.js loads it.

Each run scales its activations by all of its tokens. A Decoder reads this model's prompt a token at
a time, so the logits for that way are recorded too. A last-bit difference moves some activations to
the next quantisation step. The tolerance is twice the distance between ONNX Runtime's own results
with its optimiser off and on.
"""
# python: optimum

import shutil
from difflib import SequenceMatcher

import numpy as np
from from_optimum import DECODER, ENCODER, cache_of, decode_merged
from huggingface_hub import hf_hub_download
from support.recording import Reference, Tensors, save
from support.speech import SAMPLE_RATE, SENTENCE, spoken_sentence
from transformers import WhisperProcessor

import onnx

REPOSITORY = "Xenova/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
# The model hesitates over the last of these words, where rounding could change a token.
OPENING = " The quick brown fox"


def logits_one_by_one(feeds: Tensors, tokens: list[int], *, optimize: bool) -> list[np.ndarray]:
    [encoded] = Reference(ENCODER, optimize=optimize).run(feeds).values()
    decoder = Reference(DECODER, optimize=optimize)
    state, cache = cache_of(decoder)
    logits = []
    for seen, token in enumerate(tokens):
        step = {"input_ids": np.array([[token]]), "use_cache_branch": np.array([seen > 0])}
        outputs = decoder.run(step | {"encoder_hidden_states": encoded} | cache)
        cache |= {past: outputs[now] for past, now in state.items() if outputs[now].size > 0}
        logits.append(outputs["logits"])
    return logits


# The encoder also returns 216 MB of attention weights, which the decoder has no use for.
encoder = onnx.load(hf_hub_download(REPOSITORY, "onnx/encoder_model.onnx"))
del encoder.graph.output[1:]
onnx.save(encoder, ENCODER)
shutil.copyfile(hf_hub_download(REPOSITORY, "onnx/decoder_model_merged_quantized.onnx"), DECODER)

processor = WhisperProcessor.from_pretrained("openai/whisper-tiny")
tokenizer = processor.tokenizer
features = processor(spoken_sentence(), sampling_rate=SAMPLE_RATE, return_tensors="np")
prompt = tokenizer.convert_tokens_to_ids(PROMPT) + tokenizer.encode(
    OPENING, add_special_tokens=False
)
feeds = {"input_features": features.input_features}
recording = decode_merged(feeds, prompt, tokenizer.eos_token_id)
text = tokenizer.decode(prompt + recording["tokens"], skip_special_tokens=True).strip()
# The smallest Whisper mishears a few words of the synthetic voice.
assert SequenceMatcher(a=text, b=SENTENCE).ratio() > 0.7, f"the model hears {text!r}"
for logits in recording["logits"]:
    second, first = np.sort(logits[0, -1])[-2:]
    assert first - second > 0.5, "rounding could change a token"

tokens = prompt + recording["tokens"][:-1]
written, optimized = (
    logits_one_by_one(feeds, tokens, optimize=optimize)[len(prompt) - 1 :]
    for optimize in (False, True)
)
spread = max(abs(a - b).max() / abs(a).max() for a, b in zip(written, optimized, strict=True))
save(**recording, logitsOneByOne=written, text=text, tolerance=2 * float(spread))
