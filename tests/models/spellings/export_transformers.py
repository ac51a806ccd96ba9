"""Exports small seeded transformers of two layers, each into a folder, with ONNX Runtime's results.

Between them they have each spelling of rotary embedding, and of a mask by Where.
"""

import base64
import json
from pathlib import Path

import numpy as np
import onnxruntime as ort
import torch
import transformers as hf
from optimum.exporters.onnx import onnx_export_from_model

BATCH, LENGTH, PAST = 2, 9, 3
COMMON = {"vocab_size": 64, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4}
SIZES = COMMON | {"intermediate_size": 96, "max_position_embeddings": 128}
DECODERS = {
    "llama": hf.LlamaConfig(**SIZES, num_key_value_heads=2),
    "qwen2": hf.Qwen2Config(**SIZES, num_key_value_heads=2),
    "gemma": hf.GemmaConfig(**SIZES, num_key_value_heads=1, head_dim=16),
    "gpt_neox": hf.GPTNeoXConfig(**SIZES, rotary_pct=0.5),
    "phi": hf.PhiConfig(**SIZES, attn_implementation="eager"),
    "gptj": hf.GPTJConfig(**COMMON, rotary_dim=8, n_positions=128),
    "gpt2": hf.GPT2Config(**COMMON, n_positions=128, attn_implementation="eager"),
    "gpt_neo": hf.GPTNeoConfig(
        **COMMON, num_layers=2, attention_types=[[["global", "local"], 1]], window_size=4
    ),
}


class FirstOutput(torch.nn.Module):
    def __init__(self, model: hf.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask)[0]


def seeded(kind: type, config: hf.PretrainedConfig) -> hf.PreTrainedModel:
    torch.manual_seed(0)
    # With the usual small weights, every key would get nearly the same attention.
    config.initializer_range = 0.2
    return kind.from_config(config).eval()


def by_optimum(folder: Path, config: hf.PretrainedConfig) -> None:
    model = seeded(hf.AutoModelForCausalLM, config)
    onnx_export_from_model(model, folder, task="text-generation-with-past", do_validation=False)


def by_torch(folder: Path, config: hf.PretrainedConfig, *, dynamo: bool) -> None:
    config.use_cache = False
    names, free = ["input_ids", "attention_mask"], {0: "batch", 1: "length"}
    sizes = {"dynamic_shapes" if dynamo else "dynamic_axes": dict.fromkeys(names, free)}
    folder.mkdir()
    torch.onnx.export(
        FirstOutput(seeded(hf.AutoModel, config)).eval(),
        tuple(torch.ones(BATCH, LENGTH, dtype=torch.int64) for _ in names),
        folder / "model.onnx",
        input_names=names,
        dynamo=dynamo,
        external_data=False,
        **sizes,
    )


def encode(array: np.ndarray) -> dict[str, object]:
    data = base64.b64encode(array.tobytes()).decode()
    return {"dtype": array.dtype.name, "shape": array.shape, "base64": data}


def record(folder: Path) -> None:
    """A padded batch, with positions for each sequence and then with one row for all of them."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = ort.InferenceSession(folder / "model.onnx", options)
    random = np.random.default_rng(0)
    shapes = {each.name: each.shape for each in session.get_inputs()}
    feeds = {
        name: random.normal(size=(BATCH, shape[1], PAST, shape[3])).astype(np.float32)
        for name, shape in shapes.items()
        if name.startswith("past")
    }
    feeds["attention_mask"] = np.ones((BATCH, LENGTH + (PAST if feeds else 0)), np.int64)
    feeds["attention_mask"][1, -2:] = 0
    feeds["input_ids"] = random.integers(0, 64, (BATCH, LENGTH))
    runs = [feeds]
    if "position_ids" in shapes:
        # Where positions are embedded, ONNX Runtime's plan for memory fails on a single row.
        rows = [BATCH] if folder.name in ("gpt2", "gpt_neo") else [BATCH, 1]
        runs = [feeds | {"position_ids": random.integers(0, 99, (n, LENGTH))} for n in rows]
    names = [output.name for output in session.get_outputs()]
    recorded = [
        {"feeds": each, "outputs": dict(zip(names, session.run(names, each), strict=True))}
        for each in runs
    ]
    (folder / "recording.json").write_text(json.dumps({"runs": recorded}, default=encode))


if __name__ == "__main__":
    for name, decoder in DECODERS.items():
        by_optimum(Path(name), decoder)
    for name in ("llama", "gptj"):
        by_torch(Path(f"{name}_dynamo"), DECODERS[name], dynamo=True)
    by_torch(Path("cohere_dynamo"), hf.CohereConfig(**SIZES), dynamo=True)
    encoder = hf.DistilBertConfig(**COMMON, hidden_dim=96, attn_implementation="eager")
    by_torch(Path("distilbert"), encoder, dynamo=False)
    for file in Path().glob("*/model.onnx"):
        record(file.parent)
