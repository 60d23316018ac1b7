"""``EntailmentLoss``: cross-entropy of the softmax over the five scores."""

from __future__ import annotations

import functools
import logging
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import torch
from accelerate.utils import extract_model_from_parallel
from sentence_transformers import SentenceTransformer
from torch import Tensor, nn

from sbert_entail.core.errors import DataError, ModelError
from sbert_entail.core.labels import LABELS, TARGETS, UNLABELLED, target_of
from sbert_entail.core.scoring import choose_scores
from sbert_entail.data.labelling import parse_meanings
from sbert_entail.model.card import CITATION
from sbert_entail.model.entailment_model import EntailmentModel, attach_head, find_head
from sbert_entail.model.head import PARAMETERS_KEY, EntailmentHead
from sbert_entail.model.packing import Features, embed_together
from sbert_entail.scores import pair_scores
from sbert_entail.training.head_rate import hook_optimizers, unhook_optimizers
from sbert_entail.training.in_batch import InBatchLoss
from sbert_entail.training.targets import cross_entropy, from_matrix

logger = logging.getLogger(__name__)


class EntailmentLoss(nn.Module):
    """Trains embeddings from which entailment and contradiction can be read, on labelled (premise, hypothesis) pairs.

    It turns ``model`` into an ``EntailmentModel`` in place and gives it a head, which is then trained, clipped,
    checkpointed and saved with the rest of it. A model that has a head keeps it.

    ``fit`` and the stock trainer pass columns by position: the premise must come first.

    Args:
        model: any ``SentenceTransformer`` of even width. It may be wrapped by ``torch.compile``.
        head_learning_rate: the head's peak rate. It follows the optimizer's schedule. If the optimizer already has
            the head in a group of its own, that group's rate holds.
        scores: the scores to use, by name or as the paper's letters (``"E,C,N"``). All five by default.
        scale: the paper's ``s``, the standard deviation of a normalised embedding. 6 by default.
        init: ``"standardised"`` (the default), ``"paper"`` or ``"paper+1"``.
        labels: the names of the integer labels, in order. Two-class data has ``["entailment", "not_entailment"]``.
            A pair labelled -1 is skipped.
        unrelated_weight: how much to teach that a premise and another pair's hypothesis are neutral.
        ranking_weight: how much to teach that a premise's own entailment or contradiction outranks those others.
        ranking_scale: multiplies the log odds that are ranked. Above 1, a smaller lead is enough, which costs less
            accuracy.
        ranking_margin: added to the others' log odds, as if there were ``exp(ranking_margin)`` times as many.
        self_weight: how much to teach that a sentence entails itself.
    """

    def __init__(
        self,
        model: SentenceTransformer,
        *,
        head_learning_rate: float = 0.02,
        scores: str | Iterable[str] | None = None,
        scale: float | None = None,
        init: str | None = None,
        labels: Sequence[str] | None = None,
        unrelated_weight: float = 0.0,
        ranking_weight: float = 0.0,
        ranking_scale: float = 1.0,
        ranking_margin: float = 0.0,
        self_weight: float = 0.0,
    ) -> None:
        super().__init__()
        if not isinstance(_unwrapped(model), SentenceTransformer):
            raise TypeError(f"EntailmentLoss needs a SentenceTransformer, not {type(model).__name__}.")
        if not (math.isfinite(head_learning_rate) and head_learning_rate >= 0):
            raise ValueError(f"head_learning_rate must be 0 or more, not {head_learning_rate!r}. The paper uses 0.006.")
        self.head_learning_rate = head_learning_rate
        self._in_batch = InBatchLoss(unrelated_weight, ranking_weight, ranking_scale, ranking_margin, self_weight)
        self.labels = None if labels is None else tuple(parse_meanings(labels).values())
        given = {"scores": None if scores is None else choose_scores(scores), "scale": scale, "init": init}
        self._head_options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        self._seen: Counter[str] = Counter()
        self._needs_hooks = True
        self.model: nn.Module = model  # See __setattr__.

    @property
    def head(self) -> EntailmentHead:
        return self._encoder.head

    @property
    def citation(self) -> str:
        return CITATION

    def get_config_dict(self) -> dict[str, Any]:
        head = self.head
        return {
            "head_learning_rate": self.head_learning_rate,
            "scores": list(head.scores),
            "scale": head.scale,
            "init": head.init,
            **asdict(self._in_batch),
        }

    def forward(self, sentence_features: Iterable[Features], labels: Tensor | None) -> Tensor:
        """The mean loss of a batch. ``labels`` holds an id for each pair, or a row.

        A row with a number for each id is a soft label, and its sum is the pair's weight. A row of booleans marks
        which of ``LABELS`` the pair admits.
        """
        columns = list(sentence_features)
        if len(columns) != 2:
            raise DataError(
                f"EntailmentLoss needs two columns of text, premise and then hypothesis, and got {len(columns)}. "
                "Use EntailmentTrainer or load_pairs, which take columns by name."
            )
        for column in columns:
            self._check_texts(column)
        output, premises, hypotheses, texts = embed_together(self.model, self._encoder, *columns)
        if premises.shape[-1] < (self._encoder.get_embedding_dimension() or 0):
            raise ModelError(
                "EntailmentLoss got shortened embeddings, as from MatryoshkaLoss. The scores pair the two halves of "
                "the whole embedding, so a part of it cannot predict. For a narrower one, use model.add_projection."
            )
        head = self.head
        logits = functools.partial(head.logits, parameters=output.get(PARAMETERS_KEY))
        scores = pair_scores(premises, hypotheses, head.scale)
        targets = self._targets(labels, len(scores)).to(scores)
        labelled = targets.any(dim=1)
        self._count("Skipped %d unlabelled pairs so far.", int((~labelled).sum()))
        if torch.is_grad_enabled():
            head.observe(scores[labelled])
            self._hook_optimizers()  # A copy of this loss has a new head, which has no hooks yet.
        losses = cross_entropy(logits(scores[labelled]), targets[labelled])
        in_batch = self._in_batch(premises, hypotheses, texts, targets, head.scale, logits)
        return losses.sum() / max(1, len(losses)) + in_batch

    @contextmanager
    def _without_optimizer_hooks(self) -> Iterator[None]:
        """For a trainer that itself gives the head an optimizer group, and calls ``head.finish_step``."""
        self._needs_hooks = False
        unhook_optimizers(self.head)
        try:
            yield
        finally:
            self._needs_hooks = True

    def __setattr__(self, name: str, value: Any) -> None:
        """The trainer sets ``model`` to its DDP wrapper, or, under ``model_init``, to a new model that needs a head."""
        super().__setattr__(name, value)
        if name == "model" and isinstance(encoder := _unwrapped(value), SentenceTransformer):
            self._use_encoder(encoder)

    def _use_encoder(self, model: SentenceTransformer) -> None:
        head = find_head(model)
        if head is None:
            head = EntailmentHead(**self._head_options)
            attach_head(model, head)
        for option, wanted in self._head_options.items():
            if getattr(head, option) != wanted:
                raise ModelError(
                    f"The model already has a head with {option}={getattr(head, option)!r}, not {wanted!r}. "
                    f"Leave out {option} to go on training it, or call model.remove_head() to start a new one."
                )
        self._encoder: EntailmentModel
        self.__dict__["_encoder"] = model  # Not as a child, or the trainer would wrap this reference too.
        self._hook_optimizers()

    def _hook_optimizers(self) -> None:
        if self._needs_hooks:
            hook_optimizers(self.head, self.head_learning_rate)

    def _targets(self, labels: Tensor | None, count: int) -> Tensor:
        if labels is None:
            self._say_once("The batch has no labels, so all are taken to be 0. fit() drops labels that are all 0.")
            labels = torch.zeros(count, dtype=torch.long)
        names = self.labels or LABELS
        widths = (len(LABELS),) if labels.dtype == torch.bool else (len(names), len(TARGETS))
        if labels.ndim == 2 and len(labels) == count and labels.shape[1] in widths and labels.shape[1] > 1:
            return from_matrix(labels, names)
        if self.labels is None:
            self._say_once(
                "Reading labels as 0 entailment, 1 neutral, 2 contradiction. To say otherwise, pass labels=."
            )
        if labels.numel() != count:
            raise DataError(f"Got labels of shape {tuple(labels.shape)} for {count} pairs. Give one id for each pair.")
        ids = labels.flatten().tolist()
        for row, label in enumerate(ids):
            if label not in range(-1, len(names)):
                meanings = ", ".join(f"{number} {name}" for number, name in enumerate(names))
                raise DataError(
                    f"Row {row} of the batch has the label {label}. Labels are {meanings}, or -1 for none. "
                    "load_pairs names the row of the data."
                )
        return torch.tensor([target_of((*names, UNLABELLED)[int(label)]) for label in ids])

    def _check_texts(self, column: Features) -> None:
        if "input_ids" not in column or "attention_mask" not in column:
            return
        model = self._encoder
        if limit := model.max_seq_length:
            filled = int((column["attention_mask"].sum(dim=-1) >= limit).sum())
            self._count(f"%d texts so far reached the limit of {limit} tokens, past which text is cut.", filled)
        if length := column.get("prompt_length"):
            usual = model.preprocess(["a"])
            starts = [
                batch["input_ids"][0][batch["attention_mask"][0].bool()][:length].tolist() for batch in (column, usual)
            ]
            if usual.get("prompt_length") != length or starts[0] != starts[1]:
                raise ModelError(
                    "Training uses a prompt that prediction would not. Remove `prompts` from the training arguments "
                    "and set the model's `prompts` and `default_prompt_name`, which then serve both."
                )

    def _say_once(self, message: str) -> None:
        if not self._seen[message]:
            self._seen[message] = 1
            logger.warning(message)

    def _count(self, message: str, more: int) -> None:
        """Keep a running count, and log it each time that it gains a digit."""
        before = self._seen[message]
        self._seen[message] += more
        if more and (not before or len(str(before + more)) > len(str(before))):
            logger.warning(message, before + more)


def _unwrapped(model: nn.Module) -> nn.Module:
    """The model inside the wrappers of ``torch.compile`` and of data parallelism."""
    return extract_model_from_parallel(model, keep_torch_compile=False) if isinstance(model, nn.Module) else model
