"""The peer: the stock trainer and ``SoftmaxLoss`` on [p; h; |p - h|; p * h], at the default recipe's settings."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.losses import SoftmaxLoss
from transformers import set_seed

from benchmarks.common import sample
from sbert_entail.model.packing import embed_together
from sbert_entail.training.arguments import choose_precision
from sbert_entail.training.recipe import load_recipe


def matching(p: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
    return torch.cat([p, h, (p - h).abs(), p * h], dim=1)


class PackedSoftmaxLoss(SoftmaxLoss):
    """The same loss and gradients with less padding. It shortens the accuracy runs, and is never what is timed."""

    def forward(self, sentence_features: Iterable[dict[str, Any]], labels: torch.Tensor) -> torch.Tensor:
        embedded = embed_together(self.model, self.model, *sentence_features)
        return self.loss_fct(self.classifier(matching(embedded.premises, embedded.hypotheses)), labels)


def build(pairs: Dataset, folder: Path, *, packed: bool) -> SentenceTransformerTrainer:
    recipe = load_recipe()
    set_seed(recipe.seed)
    # Without the final Normalize, whose tiny outputs would hold the classifier back.
    model = SentenceTransformer(modules=list(SentenceTransformer(recipe.model))[:2])
    for module in model.modules():
        if isinstance(module, torch.nn.Dropout) and not recipe.dropout:
            module.p = 0.0
    kind = PackedSoftmaxLoss if packed else SoftmaxLoss
    loss = kind(model, model.get_embedding_dimension(), 3, concatenation_sent_multiplication=True)
    arguments = SentenceTransformerTrainingArguments(
        output_dir=str(folder),
        num_train_epochs=recipe.epochs,
        per_device_train_batch_size=recipe.batch_size,
        learning_rate=recipe.learning_rate,
        learning_rate_mapping={"classifier": 1e-3},
        warmup_steps=recipe.warmup,
        weight_decay=recipe.weight_decay,
        bf16=choose_precision(recipe.precision) == "bf16",
        use_cpu=not torch.cuda.is_available(),
        dataloader_pin_memory=torch.cuda.is_available(),
        seed=recipe.seed,
        save_strategy="no",
        logging_steps=recipe.log_steps,
    )
    return SentenceTransformerTrainer(model=model, args=arguments, train_dataset=pairs, loss=loss)


@torch.no_grad()
def predict(trainer: SentenceTransformerTrainer, pairs: Dataset) -> list[int]:
    model = trainer.accelerator.unwrap_model(trainer.model, keep_fp32_wrapper=False)
    texts = list(dict.fromkeys([*pairs["premise"], *pairs["hypothesis"]]))
    embedding = dict(zip(texts, model.encode(texts, batch_size=64, convert_to_tensor=True), strict=True))
    p, h = (torch.stack([embedding[text] for text in pairs[role]]) for role in ("premise", "hypothesis"))
    return trainer.loss.classifier(matching(p, h)).argmax(dim=1).tolist()


if __name__ == "__main__":
    snli, count, folder = sys.argv[1:]
    print("\n", build(sample(snli, int(count)), Path(folder), packed=False).train().metrics["train_samples_per_second"])
