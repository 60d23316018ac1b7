"""What people build today to find conflicts: cosine's top 10 above a floor, then a stock cross-encoder."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from sbert_entail.search.cache import Cache

ENCODER, CROSS_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "cross-encoder/nli-deberta-v3-base"
_CLASSES = ("contradiction", "entailment", "neutral")
# It was tuned on data/dev-store.json, with the extra-small model of the same family.
FLOOR = 0.65
_NEAREST = 10

Rows = tuple[int, int]


@functools.cache
def models() -> tuple[Any, Any]:
    from sentence_transformers import CrossEncoder, SentenceTransformer

    cross_encoder = CrossEncoder(CROSS_ENCODER, device="cpu")
    assert tuple(cross_encoder.config.id2label[column] for column in range(3)) == _CLASSES
    return SentenceTransformer(ENCODER, device="cpu"), cross_encoder


class Peer:
    """Like ours, it needs 0.5 in both directions, and reads the second direction only if the first has passed.

    It reads no pair twice. To time it, give it an empty ``cache``, and load its ``models`` first.
    """

    def __init__(self, cache: Cache, floor: float) -> None:
        self._cache, self.floor = cache, floor

    def encode(self, texts: list[str]) -> np.ndarray:
        return self._cache.answers(ENCODER, texts, lambda new: models()[0].encode(new, normalize_embeddings=True))

    def nearest(self, vector: np.ndarray, stored: np.ndarray, count: int = _NEAREST) -> list[int]:
        cosines, count = stored @ vector, min(count, len(stored))
        return [row for row in np.argpartition(cosines, -count)[-count:].tolist() if cosines[row] >= self.floor]

    def candidates(self, texts: list[str]) -> list[Rows]:
        vectors = self.encode(texts)
        pairs = {(row, other) for row, one in enumerate(vectors) for other in self.nearest(one, vectors, _NEAREST + 1)}
        return sorted({(min(pair), max(pair)) for pair in pairs if texts[pair[0]] != texts[pair[1]]})

    def decide(self, texts: list[str], candidates: list[Rows], label: str = "contradiction") -> dict[Rows, float]:
        """The candidates that pass, with the lesser of their two probabilities."""
        found = dict.fromkeys(candidates, 1.0)
        for step in (1, -1):
            answers = self.read([(texts[first], texts[second])[::step] for first, second in found], label)
            lesser = zip(found, map(min, found.values(), answers), strict=True)
            found = {rows: probability for rows, probability in lesser if probability >= 0.5}
        return found

    def read(self, pairs: list[tuple[str, str]], label: str) -> list[float]:
        answers = self._cache.answers(
            CROSS_ENCODER, pairs, lambda new: models()[1].predict(new, apply_softmax=True, batch_size=8)
        )
        return [float(answer[_CLASSES.index(label)]) for answer in answers]
