"""Each text's nearest others by the cosine of their topic vectors."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from sbert_entail.core.progress import progress
from sbert_entail.core.scoring import spans
from sbert_entail.core.topic_map import unit_length

# From this many texts, each is compared only with those in the clusters nearest to it.
APPROXIMATE_FROM = 10_000
_CLUSTERS_SEARCHED = 12
_ROUNDS_OF_CLUSTERING, _SAMPLE_FOR_A_CLUSTER = 4, 64
_ROWS_AT_ONCE = 256


def largest(values: np.ndarray, count: int) -> np.ndarray:
    """The places of the ``count`` largest values along the last axis, or all if there are no more, in no order."""
    count = min(count, values.shape[-1])
    return np.argpartition(values, -count, axis=-1)[..., -count:].copy()


def nearest_pairs(topics: np.ndarray, count: int) -> np.ndarray:
    """``(m, 2)``: each row with itself and with its ``count`` nearest others."""
    vectors, everything, pairs = unit_length(topics.astype(np.float32)), np.arange(len(topics)), []
    with progress("Finding neighbours", len(vectors), "texts") as bar:
        for own, others in [(everything, everything)] if len(vectors) < APPROXIMATE_FROM else _clusters(vectors):
            candidates = vectors[others]
            for span in spans(len(own), _ROWS_AT_ONCE):
                nearest = others[largest(vectors[own[span]] @ candidates.T, count + 1)]
                pairs.append(np.column_stack([np.repeat(own[span], nearest.shape[1]), nearest.ravel()]))
                bar.update(len(nearest))
    return np.vstack(pairs)


def _clusters(vectors: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each k-means cluster: the rows that lie in it, and all the rows that have it among their nearest."""
    count = math.isqrt(len(vectors))
    sample = vectors[np.random.default_rng(0).permutation(len(vectors))[: _SAMPLE_FOR_A_CLUSTER * count]]
    centres = sample[:count]
    for _ in range(_ROUNDS_OF_CLUSTERING):
        sums = np.zeros_like(centres)
        np.add.at(sums, (sample @ centres.T).argmax(axis=1), sample)
        centres = unit_length(sums)
    cosines = vectors @ centres.T
    home, near = cosines.argmax(axis=1), largest(cosines, _CLUSTERS_SEARCHED)
    for cluster in np.unique(home):
        yield np.flatnonzero(home == cluster), np.flatnonzero((near == cluster).any(axis=1) | (home == cluster))
