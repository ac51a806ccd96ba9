"""Prints what a recipe should print, without Heddle: `judge.py RECIPE [ARGUMENT]`.

It runs in the recipe's folder. Images and sound go through PyTorch, text through ONNX Runtime with
its optimiser off, and the pipeline through scikit-learn.
"""

import runpy
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch
import transformers
from PIL import Image
from scipy.io import wavfile
from scipy.signal import resample_poly
from torchvision import transforms


def session_of(path: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def search(query: str) -> None:
    """Embeds each text by itself, so that there is no padding."""
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_file="minilm/tokenizer.json")
    session = session_of("minilm/onnx/model.onnx")

    def embed(text: str) -> np.ndarray:
        mean = session.run(None, dict(tokenizer(text, return_tensors="np")))[0][0].mean(0)
        return mean / np.linalg.norm(mean)

    notes = Path("notes.txt").read_text().splitlines()
    for score, text in sorted(((embed(n) @ embed(query), n) for n in notes), reverse=True)[:3]:
        print(f"{score:.2f} {text}")


def classify(photo: str, name: str = "microsoft/resnet-50") -> None:
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    prepare = transforms.Compose(
        [
            transforms.Resize(224),
            transforms.CenterCrop(224),
            transforms.ToTensor(),
            transforms.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225]),
        ]
    )
    best = model(prepare(Image.open(photo))[None]).logits[0].softmax(0).topk(3)
    for probability, index in zip(best.values, best.indices.tolist(), strict=True):
        print(f"{probability:.3f} {model.config.id2label[index]}")


def detect(photo: str, name: str = "facebook/detr-resnet-50") -> None:
    model = transformers.AutoModelForObjectDetection.from_pretrained(name)
    processor, image = transformers.DetrImageProcessor(), Image.open(photo)
    outputs = model(**processor(image, return_tensors="pt"))
    [found] = processor.post_process_object_detection(outputs, 0.9, [image.size[::-1]])
    for score, label, box in zip(*(each.tolist() for each in found.values()), strict=True):
        left, top, right, bottom = box
        pixels = (round(x) for x in (left, top, right - left, bottom - top))
        print(f"{score:.2f} {model.config.id2label[label]} at", *pixels)


def chat() -> None:
    """Reads the whole conversation again for each token, so that there is no cache."""
    tokenizer = transformers.PreTrainedTokenizerFast.from_pretrained("smollm2")
    session = session_of("smollm2/onnx/model_q4.onnx")
    caches = {
        each.name: np.zeros((1, each.shape[1], 0, each.shape[3]), np.float32)
        for each in session.get_inputs()
        if each.name.startswith("past")
    }

    def next_token(ids: list[int]) -> int:
        feeds = {
            "input_ids": np.array([ids]),
            "attention_mask": np.ones((1, len(ids)), np.int64),
            "position_ids": np.arange(len(ids))[None],
        }
        return int(session.run(["logits"], feeds | caches)[0][0, -1].argmax())

    messages = []
    for line in sys.stdin:
        messages.append({"role": "user", "content": line.rstrip("\n")})
        prompt, answer = tokenizer.apply_chat_template(messages, add_generation_prompt=True), []
        while (
            len(answer) < 256 and (token := next_token(prompt + answer)) != tokenizer.eos_token_id
        ):
            answer.append(token)
        messages.append({"role": "assistant", "content": tokenizer.decode(answer)})
        print(messages[-1]["content"])


def transcribe(wav: str) -> None:
    rate, samples = wavfile.read(wav)
    sound = resample_poly(samples / 32768, 16000, rate)
    processor = transformers.AutoProcessor.from_pretrained("openai/whisper-tiny")
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained("openai/whisper-tiny")
    features = processor(sound, sampling_rate=16000, return_tensors="pt")
    [tokens] = model.generate(**features, language="en", task="transcribe")
    print(processor.decode(tokens, skip_special_tokens=True).strip())


def scikit_learn() -> None:
    pipeline = runpy.run_path("train.py")["pipeline"]
    flowers = [[5.0, 3.4, 1.5, 0.2], [6.1, 2.8, 4.6, 1.4], [6.4, 2.9, 5.2, 1.8]]
    for label, row in zip(pipeline.predict(flowers), pipeline.predict_proba(flowers), strict=True):
        print(label, *(f"{probability:.3f}" for probability in row))


if __name__ == "__main__":
    recipe, *arguments = sys.argv[1:]
    with torch.no_grad():
        globals()[recipe.replace("-", "_")](*arguments)
