"""What people build today to find conflicts: cosine's top 10 above a floor, then a stock cross-encoder."""

from __future__ import annotations

import numpy as np

CROSS_ENCODER = "cross-encoder/nli-deberta-v3-base"
# It was tuned on data/dev-store.json, with the extra-small model of the same family.
FLOOR = 0.65
_NEAREST = 10

Rows = tuple[int, int]


class Peer:
    """Like ours, it needs 0.5 in both directions, and reads the second direction only if the first has passed."""

    def __init__(self, floor: float = FLOOR) -> None:
        from sentence_transformers import CrossEncoder, SentenceTransformer

        self._encoder = SentenceTransformer("sentence-transformers/all-MiniLM-L6-v2", device="cpu")
        self._cross_encoder = CrossEncoder(CROSS_ENCODER, device="cpu")
        self._known: dict[tuple[str, str], np.ndarray] = {}
        self.floor = floor

    def encode(self, texts: list[str]) -> np.ndarray:
        return self._encoder.encode(texts, normalize_embeddings=True, show_progress_bar=False)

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
        if new := [pair for pair in dict.fromkeys(pairs) if pair not in self._known]:
            answers = self._cross_encoder.predict(new, apply_softmax=True, batch_size=8, show_progress_bar=False)
            self._known.update(zip(new, answers, strict=True))
        return [float(self._known[pair][self._cross_encoder.config.label2id[label]]) for pair in pairs]

    def forget(self) -> None:
        """Before it is timed, so that it reads every pair."""
        self._known.clear()
