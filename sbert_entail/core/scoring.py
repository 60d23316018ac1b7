"""The five scores for inference, in NumPy. ``sbert_entail.scores`` has the same equations in torch, for training."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

SCORE_NAMES = ("entailment", "neutral", "contradiction", "sim_mul", "sim_diff")
DEFAULT_SCALE = 6.0

# Work is cut into pieces of about this many values, which stay in the processor's cache.
CACHED_VALUES = 1 << 16

# The letters of the paper's ablation table.
_LETTERS = {"e": ("entailment",), "n": ("neutral",), "c": ("contradiction",), "s": ("sim_mul", "sim_diff")}
# Up to this many factors are multiplied before a logarithm is taken, since logarithms are slow.
_FACTORS_PER_LOGARITHM = 8
_SMALLEST_PRODUCT = 1e-28
_LARGEST_EXPONENT = 80


@dataclass(frozen=True)
class Features:
    """How sure an embedding is of each feature. ``known`` is ``sigmoid(values)``, and ``unknown`` is the rest of 1."""

    values: np.ndarray
    known: np.ndarray
    unknown: np.ndarray

    @classmethod
    def of(cls, standardised: np.ndarray, scale: float) -> Features:
        """From embeddings that ``standardise`` has returned."""
        values = standardised * np.float32(scale)
        odds = values.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)
        np.exp(odds, out=odds)
        unknown = odds + 1
        np.divide(1, unknown, out=unknown)
        return cls(values, np.multiply(odds, unknown, out=odds), unknown)

    def __getitem__(self, index: Any) -> Features:
        return Features(self.values[index], self.known[index], self.unknown[index])


def standardise(embeddings: np.ndarray) -> np.ndarray:
    """Each embedding at a mean of 0 and a standard deviation of 1, in float32. Its length makes no difference."""
    values = np.asarray(embeddings, dtype=np.float32)
    peak = np.abs(values).max(axis=-1, keepdims=True)
    values = np.divide(values, np.where(peak > 0, peak, 1), order="C")
    values -= values.mean(axis=-1, keepdims=True)
    values /= np.sqrt(np.vecdot(values, values)[..., None] / values.shape[-1] + 1e-12)
    return values


def pair_scores(premises: np.ndarray, hypotheses: np.ndarray, scale: float) -> np.ndarray:
    """``(..., 5)`` from raw embeddings whose leading axes broadcast, in the order of ``SCORE_NAMES``."""
    return feature_scores(Features.of(standardise(premises), scale), Features.of(standardise(hypotheses), scale))


def feature_scores(premise: Features, hypothesis: Features) -> np.ndarray:
    """``pair_scores`` for embeddings whose features have been computed already."""
    width = premise.values.shape[-1]
    included = _mean_log_included(premise, hypothesis)
    # The two agree if the premise's opposite, with its halves swapped, includes what the hypothesis knows.
    # That is symmetric, so the smaller side is the one to be rearranged.
    smaller, larger = sorted((premise, hypothesis), key=lambda side: side.values.size)
    compatible = _mean_log_included(_opposite(smaller), larger)
    product = np.vecdot(premise.known, hypothesis.known) / width
    difference = premise.known - hypothesis.known
    return scores_from_means(included, compatible, product, _mean(np.abs(difference, out=difference)))


def reversed_scores(scores: np.ndarray, premise: Features, hypothesis: Features) -> np.ndarray:
    """The scores of the same pairs in the other direction. Only entailment and neutral differ."""
    scores = scores.copy(order="K")
    scores[..., 0] = np.exp(_mean_log_included(hypothesis, premise))
    scores[..., 1] = np.maximum(1 - scores[..., 0] - scores[..., 2], 0)
    return scores


def scores_from_means(
    included: np.ndarray, compatible: np.ndarray, product: np.ndarray, difference: np.ndarray
) -> np.ndarray:
    """The five scores from four means over the features. The first two are means of logarithms."""
    entailed, contradicted = np.exp(included), -np.expm1(compatible)
    scores = np.stack([entailed, np.maximum(1 - entailed - contradicted, 0), contradicted, product, difference])
    return np.moveaxis(scores, 0, -1)  # Each score stays contiguous, which makes later arithmetic faster.


def softmax(logits: np.ndarray) -> np.ndarray:
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def log_odds(logits: np.ndarray, label: int) -> np.ndarray:
    """``log(p / (1 - p))`` of one class. It orders pairs as ``p`` does, and does not round to a tie near 1."""
    first, second = (logits[..., other] for other in range(3) if other != label)
    return logits[..., label] - np.logaddexp(first, second)


def log_sigmoid(values: np.ndarray) -> np.ndarray:
    return -np.logaddexp(0, -values)


def log_included(premise: np.ndarray, hypothesis: np.ndarray) -> np.ndarray:
    """``log(1 - sigmoid(-premise) sigmoid(hypothesis))`` for each feature's value. It is slow, and cannot underflow."""
    return np.logaddexp(log_sigmoid(-hypothesis), log_sigmoid(hypothesis) + log_sigmoid(premise))


def spans(count: int, size: int) -> Iterator[slice]:
    """Slices of at most ``size`` rows, and at least one, that cover ``count`` rows."""
    size = max(1, size)
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def choose_scores(names: str | Iterable[str]) -> tuple[str, ...]:
    """A subset of the scores in column order, from their names or from the paper's letters E, N, C and S.

    >>> choose_scores("C,E")
    ('entailment', 'contradiction')
    """
    chosen: set[str] = set()
    for name in names.replace(",", " ").split() if isinstance(names, str) else names:
        key = str(name).lower()
        if key not in SCORE_NAMES and key not in _LETTERS:
            raise ValueError(f"Unknown score {name!r}. Choose from {', '.join(SCORE_NAMES)}, or E, N, C and S.")
        chosen.update(_LETTERS.get(key, (key,)))
    if not chosen:
        raise ValueError(f"No score was chosen. Choose at least one of {', '.join(SCORE_NAMES)}.")
    return tuple(name for name in SCORE_NAMES if name in chosen)


def check_scale(scale: float) -> None:
    if not (math.isfinite(scale) and scale > 0):
        raise ValueError(f"The scale must be a positive number, not {scale!r}. The paper uses 6.")


def check_width(width: int) -> None:
    if width < 2 or width % 2:
        raise ValueError(
            f"The embeddings have width {width}, but the scores pair their two halves, so the width must be even. "
            "Use another encoder, or add a projection of even width."
        )


def _mean_log_included(premise: Features, hypothesis: Features) -> np.ndarray:
    """The mean of ``log_included`` over the features."""
    factors = hypothesis.known * premise.known
    factors += hypothesis.unknown
    *pairs, width = factors.shape
    run = math.gcd(width, _FACTORS_PER_LOGARITHM)
    products = factors.reshape(*pairs, run, width // run).prod(axis=-2)
    if products.min(initial=1) < _SMALLEST_PRODUCT:
        return _mean(log_included(premise.values, hypothesis.values))
    return _mean(np.log(products, out=products)) / run


def _opposite(features: Features) -> Features:
    half = features.values.shape[-1] // 2
    parts = (-features.values, features.unknown, features.known)
    return Features(*(np.concatenate([part[..., half:], part[..., :half]], axis=-1) for part in parts))


def _mean(values: np.ndarray) -> np.ndarray:
    """Over the last axis. A dot product is several times as fast as ``mean``."""
    return np.vecdot(values, np.ones(values.shape[-1], dtype=values.dtype)) / values.shape[-1]
