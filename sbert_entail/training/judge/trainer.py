"""One run of ``CrossEncoderTrainer`` that learns a LoRA adapter, and can be stopped and resumed."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from sentence_transformers import CrossEncoder, CrossEncoderTrainer
from sentence_transformers.util import batch_to_device
from torch import Tensor, nn
from transformers import set_seed

from sbert_entail.core.labels import LABELS
from sbert_entail.runtime.judge import label_columns
from sbert_entail.training.adapter import Adapter, add_adapter, remove_adapter
from sbert_entail.training.arguments import build_arguments
from sbert_entail.training.checkpoints import ResumableTrainer
from sbert_entail.training.columns import as_dataset
from sbert_entail.training.judge.attention import speed_up_attention
from sbert_entail.training.loop import run_trainer
from sbert_entail.training.recipe import Recipe
from sbert_entail.training.targets import cross_entropy


class Example(NamedTuple):
    """A pair, with the mass on each set of classes that it is trained towards."""

    premise: str
    hypothesis: str
    target: list[float]


def train_adapter(
    model: CrossEncoder, examples: Sequence[Example], recipe: Recipe, checkpoints: Path, report_to: Sequence[str] = ()
) -> tuple[Adapter, dict[str, Any]]:
    """Learn an adapter for ``model``, and return it with a summary. It goes on from the last of the ``checkpoints``.

    ``model`` is changed for the sake of speed, and should be thrown away afterwards.
    """
    from peft.helpers import disable_input_dtype_casting  # Late, since it is slow to import.

    arguments = build_arguments(recipe, checkpoints, report_to)
    set_seed(recipe.seed)
    speed_up_attention(model)
    # The lower third stays as it is, and so needs no backward pass.
    add_adapter(model, recipe.lora_rank, first_layer=model.config.num_hidden_layers // 3)
    if arguments.bf16:  # Otherwise the frozen weights would be rounded again at every step.
        for module in model.modules():
            if isinstance(module, nn.Linear) and not module.weight.requires_grad:
                module.bfloat16()
    dataset = as_dataset(*map(list, zip(*examples, strict=True)))
    trainer = _AdapterTrainer(model=model, args=arguments, train_dataset=dataset, loss=JudgeLoss(model))
    # Under autocast, widening each input for the adapter would only be undone again.
    with disable_input_dtype_casting(model, active=arguments.bf16 or arguments.fp16):
        summary = run_trainer(trainer, recipe)
    return remove_adapter(model), summary


class JudgeLoss(nn.Module):
    """Cross-entropy in the model's own order of labels. It also takes soft labels, and "not entailment"."""

    def __init__(self, model: CrossEncoder) -> None:
        super().__init__()
        self.model: nn.Module = model  # On several GPUs, the trainer replaces this with a wrapper that only runs it.
        self._preprocess = model.preprocess
        places = label_columns([label for _, label in sorted(model.config.id2label.items())])
        self._columns = [places.index(place) for place in range(len(LABELS))]

    def forward(self, inputs: list[list[str]], labels: Sequence[Tensor], **options: Any) -> Tensor:
        tokens = dict(self._preprocess(list(zip(*inputs, strict=True)), **options))  # nn.DataParallel splits a dict.
        logits = self.model(batch_to_device(tokens, next(self.model.parameters()).device))["scores"].float()
        return cross_entropy(logits[:, self._columns], torch.stack(list(labels)).to(logits)).mean()


class _AdapterTrainer(ResumableTrainer, CrossEncoderTrainer):
    def _load_from_checkpoint(self, checkpoint_path: str) -> None:
        """The stock method would also load the base model again, and so undo an adapter that was merged into it."""
        from peft import set_peft_model_state_dict

        weights = load_file(Path(checkpoint_path, "adapter_model.safetensors"))
        set_peft_model_state_dict(self.model.transformers_model, weights)
