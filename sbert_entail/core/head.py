"""The head as inference sees it: a softmax on the five raw scores. ``entailment_head.json`` stores it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from sbert_entail.core.errors import ModelError
from sbert_entail.core.labels import LABELS
from sbert_entail.core.scoring import SCORE_NAMES, check_scale, choose_scores, softmax
from sbert_entail.core.versions import Format

FORMAT = Format("head", "Copy or download the model again, or retrain it.", error=ModelError)
HEAD_FILE = "entailment_head.json"
# The key under which the encoder's config holds a copy of that file.
CONFIG_KEY = "entailment_head"
INITS = ("standardised", "paper", "paper+1")
HOW_TO_TRAIN = "Train one with EntailmentLoss or `sbert-entail train`, or load a model that was trained so."


@dataclass(frozen=True, eq=False)
class FoldedHead:
    """A head whose running statistics are folded into its weights.

    Attributes:
        weight: ``(3, 5)``, with a row for each label and a column for each raw score.
        bias: ``(3,)``.
        scale: the standard deviation to which embeddings are normalised.
        scores: the names of the scores in use.
        init, steps, mean, deviation: the state that further training needs.
        encoder_fingerprint: a sample of the encoder's weights when the head was saved.
    """

    weight: np.ndarray
    bias: np.ndarray
    scale: float
    scores: tuple[str, ...]
    init: str
    steps: int
    mean: np.ndarray
    deviation: np.ndarray
    encoder_fingerprint: tuple[float, ...] = ()

    def logits(self, scores: np.ndarray) -> np.ndarray:
        """``(..., 5)`` raw scores to ``(..., 3)`` logits."""
        # Centring first keeps float32 accurate, since the weights are large and the scores vary little.
        centred = scores - self.mean.astype(np.float32)
        logits = np.moveaxis(np.tensordot(self.weight.astype(np.float32), centred, axes=(1, -1)), 0, -1)
        return logits + (self.bias + self.weight @ self.mean).astype(np.float32)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """``(..., 5)`` raw scores to ``(..., 3)`` probabilities."""
        return softmax(self.logits(scores))

    def to_json(self) -> dict[str, Any]:
        statistics = {"mean": self.mean.tolist(), "deviation": self.deviation.tolist()}
        return {
            "format_version": FORMAT.version,
            "labels": list(LABELS),
            "columns": list(SCORE_NAMES),
            "scores": list(self.scores),
            "scale": self.scale,
            "weight": self.weight.tolist(),
            "bias": self.bias.tolist(),
            "training": {"init": self.init, "steps": self.steps} | statistics,
            "encoder_fingerprint": list(self.encoder_fingerprint),
        }

    def to_bytes(self) -> bytes:
        """The content of ``HEAD_FILE``."""
        return FORMAT.to_bytes(self.to_json())

    @classmethod
    def from_json(cls, content: bytes | Mapping[str, Any], source: str) -> FoldedHead:
        """Read the content of ``HEAD_FILE``, or its copy in a config. ``source`` names the model in errors."""
        with FORMAT.reading(content, source) as saved:
            if (tuple(saved["labels"]), tuple(saved["columns"])) != (LABELS, SCORE_NAMES):
                raise ValueError("its labels or columns are in another order")
            training, rows, columns = saved["training"], len(LABELS), len(SCORE_NAMES)
            check_scale(saved["scale"])
            if training["init"] not in INITS:
                raise ValueError(f"its init {training['init']!r} is unknown")
            if ((deviation := _numbers(training, "deviation", columns)) <= 0).any():
                raise ValueError("a deviation is not positive")
            return cls(
                weight=_numbers(saved, "weight", rows, columns),
                bias=_numbers(saved, "bias", rows),
                scale=float(saved["scale"]),
                scores=choose_scores(saved["scores"]),
                init=training["init"],
                steps=int(np.int64(training["steps"])),
                mean=_numbers(training, "mean", columns),
                deviation=deviation,
                encoder_fingerprint=tuple(
                    _numbers(saved, "encoder_fingerprint", len(saved["encoder_fingerprint"])).tolist()
                ),
            )


def require_trained(head: FoldedHead | None) -> FoldedHead:
    if head is None or head.steps <= 0:
        raise ModelError(f"This model has no trained entailment head, so it cannot predict. {HOW_TO_TRAIN}")
    return head


def _numbers(saved: Mapping[str, Any], key: str, *shape: int) -> np.ndarray:
    numbers = np.array(saved[key], dtype=np.float64)
    if numbers.shape != shape or not (np.abs(numbers) <= np.finfo(np.float32).max).all():
        raise ValueError(f"{key!r} is not {' x '.join(map(str, shape))} finite numbers")
    return numbers
