"""How a judge's readings and a few counts of words become a claim's support, and an answer's risk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from sbert_entail.core.protocols import PairJudge
from sbert_entail.search.relations import to_log_odds, to_probability

_SUREST = 1e-4


@dataclass(frozen=True)
class Weights:
    """The section ``"claims"`` of a judge's settings. The defaults take a judge that has none at its word.

    Attributes:
        support: the weight of each of a claim's features in the log odds of its support.
        risk: the weight of each of an answer's features in the log odds of its risk.
        threshold: the support that a claim needs.
        unsure: the range of support in which this judge, if it is the first of two, leaves a claim to the second.
    """

    support: Mapping[str, float] = field(default_factory=lambda: {"wide": 0.3, "better": 0.7})
    risk: Mapping[str, float] = field(default_factory=lambda: {"weakest": 1.0})
    threshold: float = 0.5
    unsure: Sequence[float] = (0.02, 0.98)

    @classmethod
    def of(cls, judge: PairJudge) -> Weights:
        return cls(**getattr(judge, "settings", {}).get("claims", {}))


def reading_features(narrow: np.ndarray, wide: np.ndarray) -> dict[str, float]:
    """From a judge's three probabilities given the narrow passage, and given the wide one."""
    odds = {"narrow": _odds(narrow[0]), "wide": _odds(wide[0]), "wide against": _odds(wide[2])}
    return odds | {"better": max(odds["narrow"], odds["wide"]), "narrow against": _odds(narrow[2])}


def answer_features(supports: Sequence[float]) -> dict[str, float]:
    """The log odds that the weakest claim lacks support, and that any does if they were independent."""
    return {"weakest": -_odds(min(supports)), "any": -_odds(float(np.prod(supports)))}


def weighed(features: Mapping[str, float], weights: Mapping[str, float]) -> float:
    """A logistic regression's probability. The weight ``"bias"`` has no feature."""
    odds = sum(weight * (1 if name == "bias" else features[name]) for name, weight in weights.items())
    return float(to_probability(np.array(odds)))


def _odds(probability: float) -> float:
    return float(to_log_odds(np.clip(probability, _SUREST, 1 - _SUREST)))
