"""Accuracy and its companions, for any model with ``predict_proba``. The light install can run it."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, Protocol

import numpy as np

from sbert_entail.core.errors import DataError
from sbert_entail.data.pairs import LabelledPairs, NamedPairs


class PairClassifier(Protocol):
    """An embedding model, a judge, or one of the paper's rival models."""

    def predict_proba(
        self, pairs: list[tuple[str, str]], /, *, batch_size: int = ..., show_progress_bar: bool | None = ...
    ) -> np.ndarray: ...


def evaluate_pairs(model: PairClassifier, data: NamedPairs, batch_size: int = 32) -> dict[str, Any]:
    """The ``classification_report`` of a model on labelled pairs, with a progress bar."""
    return report_on(data.pairs, predict_pairs(model, data.pairs, batch_size))


def predict_pairs(
    model: PairClassifier, pairs: LabelledPairs, batch_size: int = 32, show_progress_bar: bool | None = True
) -> np.ndarray:
    texts = list(zip(pairs.premises, pairs.hypotheses, strict=True))
    return model.predict_proba(texts, batch_size=batch_size, show_progress_bar=show_progress_bar)


def report_on(pairs: LabelledPairs, probabilities: np.ndarray) -> dict[str, Any]:
    """The ``classification_report`` of ``(n, 3)`` probabilities."""
    return classification_report(decide(pairs, probabilities).tolist(), pairs.labels, pairs.label_names)


def decide(pairs: LabelledPairs, probabilities: np.ndarray) -> np.ndarray:
    """Each prediction among the pairs' own labels. With two classes, neutral and contradiction are not entailed."""
    return np.minimum(probabilities.argmax(axis=1), len(pairs.label_names) - 1)


def classification_report(
    predictions: Sequence[int], references: Sequence[int], labels: Sequence[str]
) -> dict[str, Any]:
    """Accuracy with its 95% Wilson interval, F1, the majority baseline and the confusion matrix.

    ``predictions`` and ``references`` are positions in ``labels``. A row of the matrix is a true label.
    """
    classes = range(len(labels))
    if not len(references) or not {*predictions, *references} <= set(classes):
        raise DataError(f"The metric needs at least one pair, and labels from 0 to {len(labels) - 1}.")
    confusion, count = np.zeros((len(labels), len(labels)), dtype=int), len(references)
    np.add.at(confusion, (references, predictions), 1)
    mentions = confusion.sum(axis=0) + confusion.sum(axis=1)
    f1 = 2 * confusion.diagonal() / np.maximum(mentions, 1)
    low, high = _wilson_interval(int(confusion.trace()), count)
    return {
        "accuracy": float(confusion.trace() / count),
        "accuracy_low": low,
        "accuracy_high": high,
        "macro_f1": float(f1[mentions > 0].mean()),
        "f1": dict(zip(labels, f1.tolist(), strict=True)),
        "majority_baseline": float(confusion.sum(axis=1).max() / count),
        "pairs": count,
        "labels": list(labels),
        "confusion_matrix": confusion.tolist(),
    }


def _wilson_interval(right: int, count: int) -> tuple[float, float]:
    z = NormalDist().inv_cdf(0.975)
    centre, margin = right + z**2 / 2, z * (right * (count - right) / count + z**2 / 4) ** 0.5
    return max(0.0, (centre - margin) / (count + z**2)), min(1.0, (centre + margin) / (count + z**2))
