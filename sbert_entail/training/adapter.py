"""LoRA, for embeddings and judges alike. Checkpoints hold the adapter, and the final model has it merged in."""

from __future__ import annotations

import re
from typing import TypeAlias

import torch
from sentence_transformers import CrossEncoder, SentenceTransformer
from torch import Tensor, nn

from sbert_entail.core.errors import ModelError

# For each adapted weight, the two thin matrices whose product is added to it.
Adapter = dict[str, tuple[Tensor, Tensor]]
Model: TypeAlias = SentenceTransformer | CrossEncoder


def add_adapter(model: Model, rank: int, *, first_layer: int = 0, revision: str | None = None) -> None:
    """Freeze the transformer, and give each linear layer from ``first_layer`` on a trainable update of this rank.

    A checkpoint loads its base model again, so it needs the ``revision`` that ``model`` was loaded from.
    """
    from peft import LoraConfig  # Late, since most runs do not need it and it is slow to import.

    def is_adapted(name: str) -> bool:
        if layer := re.search(r"\.(\d+)\.", name):
            return int(layer[1]) >= first_layer
        return isinstance(model, CrossEncoder) or not name.startswith("pooler.")  # An embedding skips the pooler.

    if model.transformers_model is None:
        raise ModelError("--lora-rank needs a transformer, and this encoder has none. Leave it out.")
    modules = model.transformers_model.named_modules()
    layers = [name for name, module in modules if isinstance(module, nn.Linear) and is_adapted(name)]
    model.add_adapter(LoraConfig(r=rank, lora_alpha=rank, target_modules=layers, revision=revision and str(revision)))


def remove_adapter(model: Model) -> Adapter:
    """Take the adapter out. That leaves an ordinary transformer, with the weights that it had before training."""
    from peft.tuners.lora import LoraLayer

    transformer, names, adapter = model.transformers_model, model.active_adapters(), {}
    for name, layer in list(transformer.named_modules()):
        if isinstance(layer, LoraLayer) and isinstance(layer, nn.Module):
            up, down = (layer.get_parameter(f"lora_{side}.default.weight").detach().cpu() for side in "BA")
            adapter[f"{name}.weight"] = up, down
            transformer.set_submodule(name, layer.get_base_layer())
    model.delete_adapter(names)
    transformer.requires_grad_(True)
    return adapter


@torch.no_grad()
def apply_adapter(model: Model, adapter: Adapter) -> None:
    """Merge the adapter into the model that it was trained on, or into another copy of that model."""
    for name, (up, down) in adapter.items():
        weight = model.transformers_model.get_parameter(name)
        weight.add_((up @ down).to(weight))
