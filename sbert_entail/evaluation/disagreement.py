"""Scores a model on pairs that several people judged."""

from __future__ import annotations

from typing import Any

import numpy as np

from sbert_entail.annotation.agreement import mean_of
from sbert_entail.annotation.judgements import Judgements
from sbert_entail.annotation.report import by_direction, by_phenomenon, by_range
from sbert_entail.core.errors import DataError
from sbert_entail.core.labels import CONTRADICTION, LABELS
from sbert_entail.evaluation.report import PairClassifier, classification_report


def evaluate_judgements(model: PairClassifier, judgements: Judgements, **predict_options: Any) -> dict[str, Any]:
    """Score a model against the majority's label, and then by agreement, phenomenon and direction.

    A pair with no majority and no gold label counts only in the distances to the human distribution.

    Args:
        model: an embedding model or a judge.
        judgements: from ``load_judgements``.
        predict_options: passed to ``model.predict_proba``, such as ``batch_size``.

    Returns:
        What ``sbert-entail evaluate --judgements --json`` prints.
    """
    pairs, labels = judgements.pairs, judgements.labels
    scored = [row for row, pair in enumerate(pairs) if pair.label]
    if not scored:
        raise DataError(f"No pair in {judgements.name} has a majority or a gold label. Give judged pairs.")
    probabilities = model.predict_proba([(pair.premise, pair.hypothesis) for pair in pairs], **predict_options)
    classes = probabilities.argmax(axis=1)
    predicted = np.minimum(classes, len(labels) - 1).tolist()
    right = {row: labels[predicted[row]] == pairs[row].label for row in scored}

    def accuracy(rows: list[int]) -> dict[str, Any]:
        return {"pairs": sum(row in right for row in rows), "accuracy": mean_of(right.get(row) for row in rows)}

    both = [(right[first], right[second]) for first, second in judgements.both_ways if {first, second} <= right.keys()]
    conflicts = [sum(classes[row] == LABELS.index(CONTRADICTION) for row in rows) for rows in judgements.both_ways]
    report = classification_report(
        predictions=[predicted[row] for row in scored],
        references=[labels.index(str(pairs[row].label)) for row in scored],
        labels=labels,
    )
    return report | {
        "no_majority": len(pairs) - len(scored),
        "by_agreement": by_range(pairs, accuracy),
        "by_phenomenon": by_phenomenon(pairs, accuracy),
        "by_direction": by_direction(judgements.directions(), accuracy),
        "distance": _distances(judgements, probabilities),
        "both_ways": {
            "pairs": len(both),
            "both_right": mean_of(map(all, both)),
            "one_right": mean_of(sum(outcomes) == 1 for outcomes in both),
            "contradiction_is_mutual": mean_of(count == 2 for count in conflicts if count),
        },
        "feasibility": {
            name: mean_of(pairs[row].feasibility for row in scored if right[row] == outcome)
            for name, outcome in (("right", True), ("wrong", False))
        },
    }


def _distances(judgements: Judgements, probabilities: np.ndarray) -> dict[str, Any] | None:
    """Means over the pairs with several votes, in natural logarithms as ChaosNLI reports them."""
    shares = {row: pair.shares() for row, pair in enumerate(judgements.pairs) if pair.agreement is not None}
    rows = [row for row, some in shares.items() if some]
    if not rows:
        return None
    people = np.array([[shares[row].get(label, 0) for label in judgements.labels] for row in rows], dtype=np.float64)
    model = np.add.reduceat(probabilities[rows].astype(np.float64), range(len(judgements.labels)), axis=1).clip(1e-12)
    model /= model.sum(axis=1, keepdims=True)
    middle = (people + model) / 2
    return {
        "pairs": len(rows),
        "jensen_shannon": float(np.sqrt((_kl(people, middle) + _kl(model, middle)).clip(0) / 2).mean()),
        "kl": float(_kl(people, model).mean()),
        "total_variation": float(np.abs(people - model).sum(axis=1).mean() / 2),
    }


def _kl(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Kullback-Leibler divergence of each row of ``first`` from that of ``second``."""
    return (first * np.log(np.where(first > 0, first / second, 1))).sum(axis=1)
