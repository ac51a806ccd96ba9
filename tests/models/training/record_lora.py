"""Exports a small Llama with Optimum, and records 20 steps of PEFT's LoRA on it, in two ways."""

import json
from pathlib import Path

import torch
from optimum.exporters.onnx import onnx_export_from_model
from peft import LoraConfig, get_peft_model
from transformers import LlamaConfig, LlamaForCausalLM, get_cosine_schedule_with_warmup

STEPS, VOCABULARY = 20, 96


def llama() -> LlamaForCausalLM:
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 112, "num_hidden_layers": 2}
    heads = {"num_attention_heads": 4, "num_key_value_heads": 2}
    config = LlamaConfig(vocab_size=VOCABULARY, initializer_range=0.1, **sizes, **heads)
    return LlamaForCausalLM(config).eval()


def record(*, scheduled: bool, **loss: object) -> dict[str, object]:
    """The first adapters, by their layers' paths, and each step's tokens and loss."""
    model = get_peft_model(llama(), LoraConfig(r=4, lora_alpha=8, target_modules="all-linear"))
    trained = {name: weight for name, weight in model.named_parameters() if weight.requires_grad}
    adapters = {
        name.removeprefix("base_model.model.").removesuffix(".default.weight"): weight.tolist()
        for name, weight in trained.items()
    }
    optimizer = torch.optim.AdamW(trained.values(), lr=1e-2)
    schedule = get_cosine_schedule_with_warmup(optimizer, 3, STEPS) if scheduled else None
    steps = []
    for step in range(STEPS):
        tokens = (torch.randint(VOCABULARY, (4, 1)) + 5 * torch.arange(9 + step % 3)) % VOCABULARY
        logits = model(input_ids=tokens[:, :-1]).logits
        value = torch.nn.functional.cross_entropy(logits.transpose(1, 2), tokens[:, 1:], **loss)
        optimizer.zero_grad()
        value.backward()
        optimizer.step()
        if schedule:
            schedule.step()
        steps.append({"tokens": tokens.tolist(), "loss": value.item()})
    return {"adapters": adapters, "steps": steps}


onnx_export_from_model(llama(), ".", task="text-generation-with-past", do_validation=False)
weight = 1.0 + torch.arange(VOCABULARY) % 3
recordings = {
    "plain": record(scheduled=False),
    "weighted": record(scheduled=True, weight=weight, label_smoothing=0.1, ignore_index=7),
}
Path("recordings.json").write_text(json.dumps(recordings))
