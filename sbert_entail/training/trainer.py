"""``EntailmentTrainer``: the stock trainer, with columns and labels taken by name, and a rate for the head."""

from __future__ import annotations

import copy
import logging
from contextlib import ExitStack
from typing import Any

from datasets import Dataset, DatasetDict, IterableDataset
from sentence_transformers import SentenceTransformer, SentenceTransformerTrainer, SentenceTransformerTrainingArguments
from sentence_transformers.sentence_transformer.data_collator import SentenceTransformerDataCollator
from sentence_transformers.sentence_transformer.losses import AdaptiveLayerLoss, MatryoshkaLoss
from torch import nn
from torch.optim import Optimizer
from transformers import TrainerCallback
from transformers.trainer_utils import TrainOutput

from sbert_entail.data.columns import ROLES
from sbert_entail.model.entailment_model import HEAD_NAME, PROJECTION_NAME, projection_of
from sbert_entail.model.head import EntailmentHead
from sbert_entail.training.checkpoints import ResumableTrainer
from sbert_entail.training.columns import read_by_name
from sbert_entail.training.head_rate import last_hooked_rate
from sbert_entail.training.loss import EntailmentLoss

logger = logging.getLogger(__name__)


class _Collator(SentenceTransformerDataCollator):
    def maybe_warn_about_column_order(self, column_names: list[str]) -> None:
        """The stock advice is to put "hypothesis" first, which would reverse entailment."""
        if column_names != list(ROLES):
            super().maybe_warn_about_column_order(column_names)


class _HeadStep(TrainerCallback):
    """After each optimizer step, updates the head's statistics and notes the rate that the head got."""

    rate: float | None = None

    def on_optimizer_step(self, *_: object, model: nn.Module, optimizer: Optimizer, **__: object) -> None:
        for head in (module for module in model.modules() if isinstance(module, EntailmentHead)):
            head.finish_step()
            groups = (group for group in optimizer.param_groups if any(p is head.intercept for p in group["params"]))
            self.rate = last_hooked_rate(head) or next((group["lr"] for group in groups), None)


class EntailmentTrainer(ResumableTrainer, SentenceTransformerTrainer):
    """A ``SentenceTransformerTrainer`` whose default loss is ``EntailmentLoss``. It takes the same arguments.

    It reads data as ``load_pairs`` does, gives the head and the projection optimizer groups of their own, and logs
    the head's rate. If checkpoints are on, Ctrl-C or SIGTERM leaves one, and ``resume_from_checkpoint=True`` takes the
    last that was written whole. It never overwrites or deletes a checkpoint that another program wrote.

    Args:
        projection_learning_rate: the peak rate of the layers from ``EntailmentModel.add_projection``.
    """

    data_collator_class = _Collator

    def __init__(self, *args: Any, projection_learning_rate: float = 3e-3, **kwargs: Any) -> None:
        self.projection_learning_rate = projection_learning_rate
        super().__init__(*args, **kwargs)
        self._builds_optimizer = self.optimizer is None and self.optimizer_cls_and_kwargs is None
        self._head_step = _HeadStep()
        self.add_callback(self._head_step)
        trains_head = any(isinstance(loss, EntailmentLoss) for loss in self._losses())
        if isinstance(self.args.prompts, str) and trains_head:  # Prediction must use it too.
            self.model.prompts["entailment"] = self.args.prompts
            self.model.default_prompt_name = "entailment"
        if isinstance(self.data_collator, _Collator):  # It was bound before the loss changed the model's class.
            self.data_collator.preprocess_fn = self.model.preprocess

    def get_default_loss(self, model: SentenceTransformer) -> nn.Module:
        return EntailmentLoss(model)

    def preprocess_dataset(
        self, dataset: Dataset | DatasetDict | IterableDataset | None = None, dataset_name: str | None = None
    ) -> Dataset | DatasetDict | IterableDataset | None:
        if isinstance(dataset, dict):
            dataset = DatasetDict({name: self._read(part, name) for name, part in dataset.items()})
        elif dataset is not None:
            dataset = self._read(dataset, "")
        return super().preprocess_dataset(dataset, dataset_name)

    def get_decay_parameter_names(self, model: nn.Module) -> list[str]:
        return [name for name in super().get_decay_parameter_names(model) if HEAD_NAME not in name]

    def get_optimizer_cls_and_kwargs(
        self, args: SentenceTransformerTrainingArguments, model: SentenceTransformer | None = None
    ) -> tuple[type[Optimizer], dict[str, Any]]:
        rates = {PROJECTION_NAME: self.projection_learning_rate} if projection_of(self.model) else {}
        for loss in self._losses():
            if (rate := getattr(loss, "head_learning_rate", None)) is not None:
                rates[HEAD_NAME] = rate
        args = copy.copy(args)
        args.learning_rate_mapping = rates | args.learning_rate_mapping
        logger.info(
            "%s rates are %g for the encoder%s.",
            f"Rank {args.process_index} of {args.world_size}: peak" if args.world_size > 1 else "The peak",
            args.learning_rate,
            "".join(f", {rate:g} for {name}" for name, rate in args.learning_rate_mapping.items()),
        )
        return super().get_optimizer_cls_and_kwargs(args, model)

    def log(self, logs: dict[str, float], start_time: float | None = None) -> None:
        if "learning_rate" in logs and self._head_step.rate is not None:
            logs = logs | {"head_learning_rate": self._head_step.rate}
        super().log(logs, start_time)

    def train(self, resume_from_checkpoint: str | bool | None = None, *args: Any, **kwargs: Any) -> TrainOutput:
        with ExitStack() as stack:
            for loss in self._losses():
                # An optimizer that the user gave has no group for the head, so there the hooks stay.
                if isinstance(loss, EntailmentLoss) and self._builds_optimizer:
                    stack.enter_context(loss._without_optimizer_hooks())
            return super().train(resume_from_checkpoint, *args, **kwargs)

    def _load_best_model(self) -> None:
        """The stock method only logs a failure, and leaves the last model to pass for the best."""
        self._load_from_checkpoint(str(self.state.best_model_checkpoint))

    def _losses(self) -> list[nn.Module]:
        """Each loss, and all that it wraps."""
        losses = self.loss.values() if isinstance(self.loss, dict) else [self.loss]
        return [part for loss in losses for part in loss.modules()]

    def _read(self, dataset: Dataset | IterableDataset, name: str) -> Dataset | IterableDataset:
        loss = self.loss.get(name) if isinstance(self.loss, dict) else self.loss
        while isinstance(loss, (AdaptiveLayerLoss, MatryoshkaLoss)):
            loss = loss.loss
        return read_by_name(dataset, loss.labels, self.model) if isinstance(loss, EntailmentLoss) else dataset
