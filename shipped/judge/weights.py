"""Opens a public base with shipped weights added to it, and writes such weights."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import save_file
from torch import Tensor
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from sbert_entail.core.labels import LABELS
from shipped.judge.network import Network
from shipped.judge.training import Reader

# What training added to a base: the product of ``up/NAME`` and ``down/NAME``, and ``add/NAME`` as it is.
Weights = dict[str, Tensor]


def open_reader(base: Mapping[str, str], weights: Weights, rank: int, dtype: torch.dtype) -> Reader:
    """``base`` names a ``model`` and its ``revision``. The network has a new adapter, which changes nothing yet."""
    model = _with_weights(base, weights)
    names = [name.lower() for _, name in sorted(model.config.id2label.items())]
    tokenizer = AutoTokenizer.from_pretrained(base["model"], revision=base["revision"])
    network = Network(model, rank, torch.float32 if dtype == torch.int8 else dtype)
    if dtype == torch.int8:
        network.use_int8()
    return Reader(network, tokenizer, [names.index(label) for label in LABELS])


def joined(first: Weights, second: Weights) -> Weights:
    """One adapter that changes a base as both do. ``second`` has only thin factors."""
    return first | {
        name: torch.cat([first[name].float(), factor], dim=int(name.startswith("up/"))) if name in first else factor
        for name, factor in second.items()
    }


def write_weights(base: Mapping[str, str], weights: Weights, temperature: float, file: Path) -> None:
    """The classifier's change is written whole, with the temperature folded in."""
    tensors = {name: value for name, value in weights.items() if "/classifier." not in name}
    trained = _with_weights(base, weights).classifier
    for name, stock in _with_weights(base, {}).classifier.named_parameters():
        tensors[f"add/classifier.{name}"] = trained.get_parameter(name) / temperature - stock
    file.parent.mkdir(parents=True, exist_ok=True)
    save_file({name: value.detach().half().contiguous() for name, value in tensors.items()}, file, dict(base))
    file.chmod(0o644)


@torch.no_grad()
def _with_weights(base: Mapping[str, str], weights: Weights) -> Any:
    model = AutoModelForSequenceClassification.from_pretrained(
        base["model"], revision=base["revision"], dtype=torch.float32
    )
    for key, value in weights.items():
        kind, name = key.split("/")
        if kind != "down":
            model.get_parameter(name).add_(value.float() @ weights[f"down/{name}"].float() if kind == "up" else value)
    return model
