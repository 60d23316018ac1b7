"""The two vectors that a search has of each text: its embedding and its topic vector."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sbert_entail.core.inputs import encode_texts
from sbert_entail.core.progress import progress
from sbert_entail.core.protocols import Encoder
from sbert_entail.core.scoring import spans
from sbert_entail.core.topic_map import TopicMap, unit_length

_TEXTS_AT_ONCE = 1024


@dataclass(frozen=True)
class Vectors:
    """Embeddings and topic vectors, with a row for each text.

    A row's length makes no difference, since the five scores standardise an embedding and topics meet in a cosine.
    """

    embeddings: np.ndarray
    topics: np.ndarray

    @classmethod
    def rounded(cls, embeddings: np.ndarray, topics: np.ndarray) -> Vectors:
        """With one byte for each value."""
        return cls(_to_bytes(embeddings), _to_bytes(topics))

    @classmethod
    def joined(cls, parts: Sequence[Vectors]) -> Vectors:
        if not parts:
            return cls(np.zeros((0, 0), np.int8), np.zeros((0, 0), np.int8))
        return cls(np.vstack([part.embeddings for part in parts]), np.vstack([part.topics for part in parts]))

    def __len__(self) -> int:
        return len(self.topics)

    def __getitem__(self, rows: slice | np.ndarray | list[int]) -> Vectors:
        return Vectors(self.embeddings[rows], self.topics[rows])

    def cosines(self, others: Vectors) -> np.ndarray:
        """The cosine of each row's topic vector with the same row of ``others``. A single row is broadcast."""
        return np.vecdot(*(unit_length(side.topics.astype(np.float32)) for side in (self, others)))


def encode(
    model: Encoder,
    topic_map: TopicMap,
    texts: Sequence[str],
    *,
    batch_size: int = 32,
    show_progress_bar: bool | None = None,
) -> Vectors:
    """The rounded vectors of clean texts. By default a progress bar appears only for long work."""
    parts = []
    with progress("Encoding", len(texts), "texts", show_progress_bar) as bar:
        for span in spans(len(texts), _TEXTS_AT_ONCE):
            embeddings = encode_texts(model, list(texts[span]), batch_size=batch_size, show_progress_bar=False)
            parts.append(Vectors.rounded(embeddings, topic_map(embeddings)))
            bar.update(len(embeddings))
    return Vectors.joined(parts)


def _to_bytes(rows: np.ndarray) -> np.ndarray:
    peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-12)
    return np.rint(rows / peaks * 127).astype(np.int8)
