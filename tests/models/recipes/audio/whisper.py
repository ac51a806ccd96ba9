"""Whisper tiny and a transcript. Each of the two exporters makes one half of the model."""

from difflib import SequenceMatcher

import numpy as np
import torch
from support.exporting import export_dynamo, export_traced
from support.recording import Reference, save
from support.speech import SAMPLE_RATE, SENTENCE, spoken_sentence
from transformers import WhisperForConditionalGeneration, WhisperProcessor

NAME = "openai/whisper-tiny"
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
TOKEN_LIMIT = 40

model = WhisperForConditionalGeneration.from_pretrained(NAME, attn_implementation="eager")
processor = WhisperProcessor.from_pretrained(NAME)


class Decoder(torch.nn.Module):
    """Gives the logits of the token that follows the given ones."""

    def __init__(self) -> None:
        super().__init__()
        self.decoder = model.model.decoder
        self.projection = model.proj_out

    def forward(self, ids: torch.Tensor, encoded: torch.Tensor) -> torch.Tensor:
        mask = torch.ones_like(ids)
        result = self.decoder(ids, mask, encoder_hidden_states=encoded, use_cache=False)
        return self.projection(result.last_hidden_state[:, -1])


features = processor(spoken_sentence(), sampling_rate=SAMPLE_RATE, return_tensors="np")
audio = {"input_features": features.input_features}
export_dynamo(model.model.encoder, audio, {"input_features": {}}, {"encoded": {}}, "encoder.onnx")
encoder = Reference("encoder.onnx").record(audio)

prompt = processor.tokenizer.convert_tokens_to_ids(PROMPT)
export_traced(
    Decoder(),
    {"input_ids": np.array([prompt], np.int64)} | encoder["outputs"],
    inputs={"input_ids": {1: "length"}, "encoded": {}},
    outputs={"logits": {}},
    file="decoder.onnx",
)

decoder = Reference("decoder.onnx")
end = processor.tokenizer.eos_token_id
tokens: list[int] = []
logits = []
while end not in tokens and len(tokens) < TOKEN_LIMIT:
    feeds = {"input_ids": np.array([prompt + tokens], np.int64)} | encoder["outputs"]
    logits.append(decoder.run(feeds)["logits"])
    tokens.append(int(logits[-1].argmax()))

text = processor.tokenizer.decode(tokens, skip_special_tokens=True).strip()
# The smallest Whisper mishears a few words of the synthetic voice.
assert SequenceMatcher(a=text, b=SENTENCE).ratio() > 0.7, f"the export hears {text!r}"
save(encoder=encoder, prompt=prompt, tokens=tokens, text=text, logits=logits)
